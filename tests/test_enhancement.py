import numpy as np
import pytest
import torch
from helpers import blobs, save
from PIL import Image
from pytorch_pretrained_biggan import truncated_noise_sample
from references import plain_style_loss
from skimage import data

from voxelsight.core.enhancement import (
    EnhancementSettings,
    Enhancer,
    Request,
    Task,
    biggan_network,
    style_transfer,
)
from voxelsight.core.enhancement.biggan import BigGanGenerator
from voxelsight.core.enhancement.biggan_network import generate, load_strictly, statistics_at
from voxelsight.core.enhancement.blends import LayoutBlend, PaperBlend
from voxelsight.core.enhancement.exemplars import open_exemplars
from voxelsight.core.enhancement.layout import best_framing, recolour
from voxelsight.core.enhancement.lbfgs import minimise
from voxelsight.core.errors import ComputationError, InputError, MissingWeightsError
from voxelsight.core.networks import from_batch, load_network, to_batch
from voxelsight.core.pictures import read_picture, resize, square
from voxelsight.core.workspace import Workspace

CAT, DOG = "n02121620", "n02084071"


def photograph(load, side=112):
    return square(Image.fromarray(load()), side)


def blurred(picture):
    return resize(resize(np.ascontiguousarray(picture), 14), len(picture))


@pytest.mark.parametrize(
    ("truncation", "bfloat16", "levels"), [(0.4, False, 1), (1.0, False, 1), (0.4, True, 4)]
)
def test_biggan_gives_the_packages_own_pictures(
    small_biggan, monkeypatch, truncation, bfloat16, levels
):
    monkeypatch.setattr(biggan_network, "has_fast_bfloat16", lambda device: bfloat16)
    path, model = small_biggan
    noise = torch.from_numpy(truncated_noise_sample(2, 128, truncation, 5))
    with torch.no_grad():
        expected = from_batch((model(noise, torch.eye(1000)[[100, 100]], truncation) + 1) / 2)
    pictures = BigGanGenerator(path, truncation).draw("n01860187", 5, 2, 128)
    assert np.abs(np.array(pictures, dtype=int) - expected).max() <= levels
    with torch.no_grad():  # in one batch, as on an accelerator
        output = biggan_network.load_for_sampling(path, truncation)(
            noise, torch.eye(1000)[[100, 100]], truncation
        )
    assert np.abs(np.array(from_batch((output + 1) / 2), dtype=int) - expected).max() <= levels
    assert pictures[0].std() > 5
    assert not np.array_equal(pictures[0], generate(path, truncation, 101, 5, 1)[0])


@pytest.mark.parametrize("truncation", [0.005, 0.14, 0.28, 0.41, 0.56, 0.58, 0.94, 1.0])
def test_batch_norm_statistics_interpolate_the_right_way(truncation):
    rows = torch.rand(51, 1, generator=torch.Generator().manual_seed(0))
    expected = np.interp(truncation, np.linspace(0, 1, 51), rows[:, 0])
    assert statistics_at(rows, truncation).item() == pytest.approx(expected, abs=1e-6)


def test_weights_load_from_a_folder_without_a_config_and_not_in_training_mode(small_biggan):
    path, _ = small_biggan
    assert BigGanGenerator(path.parent).checkpoint() == path
    assert not load_strictly(path).training


def test_a_wrong_checkpoint_is_refused(small_biggan, tmp_path):
    path, model = small_biggan
    wrong = tmp_path / "wrong.bin"
    torch.save({k: v for k, v in model.state_dict().items() if "gen_z.bias" not in k}, wrong)
    with pytest.raises(InputError, match=r"generator\.gen_z\.bias are missing"):
        load_strictly(wrong)
    for content in (path.read_bytes()[:100_000], b"<html>", b""):
        wrong.write_bytes(content)
        with pytest.raises(InputError, match="cut off, or is another kind"):
            load_strictly(wrong)
    torch.save({**model.state_dict(), "generator.bn.bias": torch.full([8], torch.nan)}, wrong)
    with pytest.raises(ComputationError, match="not finite"):
        generate(wrong, 0.4, 0, 0, 1)


def test_without_weights_nothing_else_is_used_in_their_place(workspace, tmp_path, rng):
    task = Task("a", save(tmp_path / "a.png", blobs(rng)), [(CAT, None)])
    with pytest.raises(MissingWeightsError, match=r"about 224 MB.*s3\.amazonaws\.com.*exemplar"):
        Enhancer(workspace, EnhancementSettings()).run([task])


def test_copies_of_test_stimuli_are_left_out_of_the_exemplars(tmp_path, workspace):
    whole, folder = Image.fromarray(data.chelsea()), tmp_path / "exemplars"
    stimulus = save(tmp_path / "stimulus.png", square(whole, 112))
    copies = [
        save(folder / "cat" / "grey.png", np.asarray(whole.convert("L"))),
        save(folder / "cat" / "mirrored.jpg", square(whole, 224)[:, ::-1]),
        save(folder / f"{DOG}_cropped.jpg", square(whole, 256)[16:-16, 16:-16]),
    ]
    other = save(folder / f"{CAT}_1.jpg", photograph(data.coffee))
    generator = open_exemplars(folder, workspace, [stimulus])
    assert set(generator.left_out) == set(copies)
    assert generator.pictures == {CAT: (other,)}


def test_framing_finds_the_flip_and_does_not_crop_a_full_picture():
    cat = photograph(data.chelsea)
    framed, fit = best_framing(cat, blurred(cat[:, ::-1]))
    np.testing.assert_array_equal(framed, cat[:, ::-1])
    assert fit > 0.7
    closer = resize(cat[:100, 6:106], 112)
    np.testing.assert_array_equal(best_framing(cat, blurred(closer))[0], cat)


def test_a_black_object_takes_the_reconstructions_white_without_patches():
    rows, columns = np.mgrid[:224, :224]
    inside = np.hypot(rows - 112, columns - 112) < 60
    generated = np.where(inside[..., None], 20, [60, 140, 200]).astype(np.uint8)
    seen = np.where(inside[..., None], 240, [30, 90, 30]).astype(np.uint8)
    seen[100:124, 100:124] = 0
    enhanced = recolour(generated, blurred(seen), 0.5).astype(float)
    core = enhanced[np.hypot(rows - 112, columns - 112) < 40]
    assert core.mean() > 150
    assert core.std() < blurred(seen)[np.hypot(rows - 112, columns - 112) < 40].std() / 3


def test_the_slider_runs_from_the_generated_picture_to_the_reconstruction():
    cat, reconstruction = photograph(data.chelsea), blurred(photograph(data.coffee))
    blends = [recolour(cat, reconstruction, fidelity) for fidelity in (0, 0.25, 0.5, 0.75, 1)]
    distances = [np.abs(blend / 1.0 - reconstruction).mean() for blend in blends]
    np.testing.assert_array_equal(blends[0], cat)
    assert distances == sorted(distances, reverse=True)


def test_the_layout_blend_chooses_by_layout_and_by_decoded_features(tmp_path, workspace):
    cat, cup = photograph(data.chelsea), photograph(data.coffee)
    save(tmp_path / "e" / f"{CAT}_1.png", cat)
    save(tmp_path / "e" / f"{DOG}_1.png", cup)
    generator, classes = open_exemplars(tmp_path / "e", workspace), {CAT: 1, DOG: 0.9}

    def chosen(reconstruction, feature_fit=None):
        request = Request(reconstruction, classes, 0, feature_fit)
        return LayoutBlend().enhance([request], generator)[0].wnid

    grey = np.full_like(cat, 128)
    assert (chosen(blurred(cup)), chosen(grey)) == (DOG, CAT)
    assert chosen(grey, lambda pictures: np.array([0, 0.3])) == DOG


def test_results_are_seeded_reused_and_name_their_generator(small_biggan, workspace, tmp_path, rng):
    task = Task("a", save(tmp_path / "a.png", blobs(rng)), [("n01858441", None)])
    settings = EnhancementSettings(weights=str(small_biggan[0]))
    assert Enhancer(workspace, settings).find(task) is None
    (made,) = Enhancer(workspace, settings).run([task])
    assert Enhancer(workspace, settings).find(task).result == made.result
    assert made.result.info["by"].startswith("BigGAN-deep (biggan-deep-128")
    assert (made.match.index, read_picture(made.picture).shape) == (100, (112, 112, 3))
    (reseeded,) = Enhancer(workspace, settings.but(seed=1)).run([task])
    assert reseeded.generated.read_bytes() != made.generated.read_bytes()


def test_the_style_loss_and_its_gradient_are_gatyss():
    network = load_network("vgg16.tv_in1k")
    pair = to_batch([photograph(data.chelsea, 64), photograph(data.coffee, 64)])
    levels = pair.mean(dim=0, keepdim=True).requires_grad_()
    losses = [
        style_transfer.style_loss(network, pair[:1], pair[1:]),
        plain_style_loss(pair[:1], pair[1:], network),
    ]
    ours, plain = (loss(levels) for loss in losses)
    assert ours.item() == pytest.approx(plain.item(), rel=1e-4)
    gradients = [torch.autograd.grad(value, levels)[0] for value in (ours, plain)]
    assert torch.dist(*gradients) < 0.01 * gradients[1].norm()


@pytest.mark.parametrize("bfloat16", [False, True])
def test_style_transfer_keeps_the_content_and_takes_the_style(monkeypatch, bfloat16):
    monkeypatch.setattr(style_transfer, "has_fast_bfloat16", lambda device: bfloat16)
    name, content, style = (
        "resnet18.a1_in1k",
        photograph(data.chelsea, 70),
        photograph(data.rocket, 70),
    )
    result = style_transfer.transfer_style([content], [style], name)[0]
    loss = style_transfer.style_loss(load_network(name), to_batch([content]), to_batch([style]))
    assert loss(to_batch([result])) < 0.9 * min(loss(to_batch([p])) for p in (content, style))
    assert np.corrcoef(result.mean(axis=2).ravel(), content.mean(axis=2).ravel())[0, 1] > 0.5


def test_a_loss_that_is_not_finite_stops_with_a_reason(monkeypatch):
    monkeypatch.setattr(style_transfer, "STYLE_WEIGHT", np.nan)
    with pytest.raises(ComputationError, match="not finite"):
        style_transfer.transfer_style(*[[photograph(data.chelsea, 64)]] * 2, "resnet18.a1_in1k")


def test_each_problem_of_a_batch_follows_torchs_own_lbfgs():
    stiffness = torch.rand(3, 30, dtype=torch.float64, generator=torch.Generator().manual_seed(0))

    def losses(points, rows=slice(None)):
        return (stiffness[rows] * (points - 1) ** 2 + 0.01 * points**4).sum(dim=1)

    together = minimise(losses, torch.zeros_like(stiffness), 9)
    for row in range(3):
        point = torch.zeros(1, 30, dtype=torch.float64, requires_grad=True)
        optimiser = torch.optim.LBFGS([point], max_iter=8, max_eval=99)

        def evaluate(point=point, row=row):
            point.grad = None
            (loss := losses(point, [row]).sum()).backward()
            return loss

        optimiser.step(evaluate)
        np.testing.assert_allclose(together[row], point.detach()[0], atol=1e-9)


def test_batches_as_on_an_accelerator_give_the_same_pictures(tmp_path, monkeypatch):
    monkeypatch.setattr(style_transfer, "has_fast_bfloat16", lambda device: False)
    monkeypatch.setattr(style_transfer, "N_STEPS", 5)
    save(tmp_path / "e" / f"{CAT}_1.png", photograph(data.chelsea))
    styles = [photograph(data.coffee), photograph(data.rocket, 120), photograph(data.astronaut)]
    tasks = [
        Task(str(n), save(tmp_path / f"{n}.png", s), [(CAT, None)]) for n, s in enumerate(styles)
    ]
    settings = EnhancementSettings(
        generator="exemplar", exemplars=str(tmp_path / "e"), blend="paper"
    )
    runs = []
    for size in (1, 8):
        monkeypatch.setattr(PaperBlend, "batch_size", lambda self, size=size: size)
        made = Enhancer(Workspace(tmp_path / f"w{size}"), settings).run(tasks)
        runs.append([read_picture(one.picture).astype(int) for one in made])
    assert all(np.abs(alone - batched).mean() < 0.5 for alone, batched in zip(*runs, strict=True))
    assert np.abs(runs[1][0] - runs[1][2]).mean() > 5


def test_unlike_things_with_one_outline_are_not_copies(shared_data, workspace):
    stimuli = sorted((shared_data / "objects" / "stimuli").glob("*/*.jpg"))
    assert open_exemplars(shared_data / "exemplars", workspace, stimuli).left_out == ()
