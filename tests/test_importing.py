"""Outside reconstructions, as the published pipelines and other people save them."""

import numpy as np
import pytest
from helpers import blobs, reported, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from voxelsight.core.copies import find_copies
from voxelsight.core.errors import InputError
from voxelsight.core.picture_sets import read_picture_set
from voxelsight.core.pictures import read_picture, resize
from voxelsight.core.pipeline import add_project
from voxelsight.core.pipeline.result_sets import analyses_run, result_sets
from voxelsight.core.reconstruction import pair_folder, result_folders
from voxelsight.core.workspace import Workspace

NAMES = [f"n{1443537 + 997 * n:08}_{22563 - n}" for n in range(50)]


@pytest.fixture
def truths(rng):
    return [blobs(rng, 48, 6) for _ in NAMES]


@pytest.fixture
def made(rng, truths):
    return [blobs(rng, 48, 3) for _ in NAMES]


@pytest.fixture
def stimuli(tmp_path, truths):
    return {
        name: (save(tmp_path / "stimuli" / f"{name}.JPEG", resize(truth, 100)),)
        for name, truth in zip(NAMES, truths, strict=True)
    }


def errors(pairing, made):
    files = pairing.pictures.files
    return [np.abs(read_picture(files[n]) - made[NAMES.index(n)].astype(int)).mean() for n in files]


@pytest.mark.parametrize("has_pictures", [True, False])
@pytest.mark.parametrize(
    ("pattern", "is_pair", "decoy"),
    [
        (
            "S1/VC/recon_img_normalized-Img{one:04}.jpg",
            False,
            "S1/VC/snapshots/image-Img0001/1.jpg",
        ),
        ("sub-01/image-{name}.tif", False, "sub-01/._image-{name}.tif"),
        ("sub-01/VC/recon_image-{name}.tiff", False, "sub-01/snapshots/recon_image-{name}.tiff"),
        ("test/img_{zero}.jpg", True, "train/img_{zero}.jpg"),
        ("test_avg/{zero}.png", True, "test/{zero}.png"),
    ],
)
def test_each_published_scheme_gives_the_reconstruction_alone(
    tmp_path, workspace, stimuli, truths, made, pattern, is_pair, decoy, has_pictures
):
    for n, name in enumerate(NAMES):
        picture = np.hstack([truths[n], made[n]]) if is_pair else made[n]
        save(tmp_path / "out" / pattern.format(name=name, zero=n, one=n + 1), picture)
    save(tmp_path / "out" / decoy.format(name=NAMES[0], zero=0), truths[0])
    known = stimuli if has_pictures else dict.fromkeys(reversed(NAMES), ())
    pairing = pair_folder(tmp_path / "out", known, workspace.store)
    assert list(pairing.pictures.files) == NAMES
    assert max(errors(pairing, made)) < 6
    assert any("right half" in note for note in pairing.notes()) == is_pair


@pytest.mark.parametrize("pattern", ["img_{number}.png", "{other}.png", "any{number}x.png"])
def test_left_halves_overrule_numbers_and_names(
    tmp_path, workspace, stimuli, truths, made, rng, pattern
):
    for number, n in enumerate(rng.permutation(50)):
        file = tmp_path / "out" / pattern.format(number=number, other=NAMES[number])
        save(file, np.hstack([truths[n], made[n]]))
    assert errors(pair_folder(tmp_path / "out", stimuli, workspace.store), made) == [0] * 50


def test_a_stimulus_that_was_cropped_differently_is_still_cut_off(
    tmp_path, workspace, stimuli, truths, made
):
    for name, truth, picture in zip(NAMES, truths, made, strict=True):
        save(tmp_path / "out" / f"{name}.png", np.hstack([resize(truth[4:, 4:], 48), picture]))
    assert errors(pair_folder(tmp_path / "out", stimuli, workspace.store), made) == [0] * 50


def test_a_wide_picture_that_is_not_a_pair_is_kept_whole(tmp_path, workspace, stimuli, truths):
    for name, truth in zip(NAMES[:5], truths, strict=False):
        save(tmp_path / "out" / f"{name}.png", np.repeat(truth, 2, axis=1))
    pairing = pair_folder(tmp_path / "out", stimuli, workspace.store)
    assert pairing.pictures.files == pairing.sources


def test_what_cannot_be_told_is_refused(tmp_path, workspace, stimuli, truths, made):
    def refusal(file, panels, known):
        folder = save(
            tmp_path / str(len(list(tmp_path.iterdir()))) / file, np.hstack(panels)
        ).parent
        with pytest.raises(InputError) as caught:
            pair_folder(folder, known, workspace.store)
        return str(caught.value)

    named, pair = f"{NAMES[0]}.png", [truths[0], made[0]]
    assert "no stimulus picture to tell" in refusal(named, pair, dict.fromkeys(NAMES, ()))
    assert "is the stimulus" in refusal(named, pair[::-1], stimuli)
    assert "more than two" in refusal(named, [*pair, made[1]], stimuli)
    assert "exactly these 50" in refusal("img_3.png", pair, dict.fromkeys(NAMES, ()))
    assert "exactly these 51" in refusal("recon-Img0003.png", made[:1], {**stimuli, "train": ()})
    with pytest.raises(InputError, match="stimulus beside its reconstruction"):
        read_picture_set(save(tmp_path / "study" / named, np.hstack(pair)).parent)


def test_several_result_folders_are_listed(tmp_path, workspace, rng):
    for place in ("S10/VC", "S2/VC", "S2/V1"):
        save(tmp_path / "out" / place / "a.png", blobs(rng))
    assert len(result_folders(tmp_path / "out")) == 3
    with pytest.raises(InputError, match="S2/V1, S2/VC, S10/VC"):
        pair_folder(tmp_path / "out", {"a": ()}, workspace.store)


@pytest.mark.parametrize("prefix", ["", "recon_image-"])
def test_names_match_in_any_case_and_what_is_left_is_listed(tmp_path, workspace, rng, prefix):
    for name in ("N01_1.tiff", "n01_11.png", "swivel_chair.png"):
        save(tmp_path / "out" / f"{prefix}{name}", blobs(rng))
    known = dict.fromkeys(["n01_1", "n01_11", "chair"], ())
    pairing = pair_folder(tmp_path / "out", known, workspace.store)
    paired = {name: file.name for name, file in pairing.sources.items()}
    assert paired == {"n01_1": f"{prefix}N01_1.tiff", "n01_11": f"{prefix}n01_11.png"}
    assert pairing.unmatched_files == [f"{prefix}swivel_chair.png"]
    assert pairing.missing_stimuli == ["chair"]


@given(numbers=st.sets(st.integers(1, 50), min_size=1, max_size=4))
def test_any_subset_of_shens_numbers_counts_from_one(tmp_path_factory, numbers):
    folder = tmp_path_factory.mktemp("shen")
    for number in numbers:
        save(folder / "out" / f"recon_img_normalized-Img{number:04}.png", np.zeros((4, 4), "u1"))
    pairing = pair_folder(folder / "out", dict.fromkeys(NAMES, ()), Workspace(folder).store)
    assert list(pairing.sources) == [NAMES[number - 1] for number in sorted(numbers)]


def test_beliys_real_pairs_score_as_their_right_halves_do(tmp_path, shared_data):
    beliy = shared_data / "god-beliy"
    for number, file in enumerate(sorted((beliy / "stimuli").iterdir())):
        halves = [read_picture(file), read_picture(beliy / "reconstructions" / file.name)]
        save(tmp_path / "results" / "test" / f"img_{number}.jpg", np.hstack(halves))
    facts = reported("evaluate", beliy / "stimuli", tmp_path / "results")
    assert facts["n_way"]["pearson"]["2"] == pytest.approx(0.837, abs=0.003)
    assert facts["rmse"] == pytest.approx(0.294, abs=0.002)


def test_pairs_may_be_grey_16_bit_transparent_or_webp(tmp_path, workspace, stimuli, truths, made):
    pairs = [Image.fromarray(np.hstack(pair)) for pair in zip(truths, made, strict=True)]
    (folder := tmp_path / "out").mkdir()
    Image.fromarray(np.asarray(pairs[0].convert("L")).astype("u2") * 257).save(folder / "0.tif")
    pairs[1].convert("RGBA").save(folder / "1.png")
    pairs[2].resize((601, 300)).save(folder / "2.webp")
    pairing = pair_folder(folder, stimuli, workspace.store)
    cut = [read_picture(file, 48) for file in pairing.pictures.files.values()]
    assert list(pairing.sources) == NAMES[:3]
    assert np.array_equal(cut[0][..., 0], Image.fromarray(made[0]).convert("L"))
    assert np.abs(np.array(cut[1:], int) - made[1:3]).mean() < 3


def test_one_shape_in_several_colours_keeps_its_names(tmp_path, workspace, made):
    stimuli = {}
    for name, colour, picture in zip("rgb", 200 * np.eye(3), made, strict=False):
        shape = np.full((48, 48, 3), 128, np.uint8)
        shape[10:38, 10:38] = colour
        stimuli[name] = (save(tmp_path / "stimuli" / f"{name}.png", shape),)
        save(tmp_path / "out" / f"{name}.jpg", np.hstack([shape, picture]))
    pairing = pair_folder(tmp_path / "out", stimuli, workspace.store)
    assert {name: file.stem for name, file in pairing.sources.items()} == {n: n for n in "rgb"}


@pytest.mark.parametrize("layout", ["middle", "mirrored", "stacked", "titled"])
def test_a_stimulus_in_any_other_panel_is_cut_off_or_refused(
    tmp_path, workspace, stimuli, truths, made, layout
):
    truth, picture = truths[0], made[0]
    pair = np.hstack([truth, picture])
    save(
        tmp_path / "out" / f"{NAMES[0]}.png",
        {
            "middle": np.hstack([picture, truth, picture]),
            "mirrored": np.hstack([truth[:, ::-1], picture]),
            "stacked": np.vstack([truth, picture]),
            "titled": np.vstack([np.full_like(pair[:4], 128), pair]),
        }[layout],
    )
    try:
        assert errors(pair_folder(tmp_path / "out", stimuli, workspace.store), made) == [0]
    except InputError as error:
        assert "Crop it" in str(error)


def test_numbers_are_not_guessed_for_names_with_two_orders(tmp_path, workspace, made):
    for number in range(1, 13):
        save(tmp_path / "out" / f"recon_img_normalized-Img{number:04}.png", made[number])
    with pytest.raises(InputError, match="two orders"):
        pair_folder(tmp_path / "out", {f"img{n}": () for n in range(1, 13)}, workspace.store)


def test_a_data_sets_own_folder_may_be_empty_change_or_be_removed(plain, workspace, made):
    (own := plain / "reconstructions").mkdir()
    assert add_project(workspace, plain).record.imports == {}
    for picture in made[:2]:
        save(own / "Item00.png", picture)
        project = add_project(workspace, plain)
        (only,) = result_sets(analyses_run(project, "sub-1"))
        assert np.array_equal(read_picture(only.pictures.files["Item00"]), picture)
    assert [known.name for known in project.record.imports.values()] == ["reconstructions"]
    project.remove_reconstructions(project.record.own_import)
    assert result_sets(analyses_run(add_project(workspace, plain), "sub-1")) == []


def test_a_picture_with_a_flat_middle_is_a_copy_of_itself(tmp_path, workspace):
    frames = np.full((2, 64, 64, 3), 128, np.uint8)
    frames[0, 4:60, 4:60], frames[1, :, :6] = 250, 0
    files = [save(tmp_path / f"{number}.png", frame) for number, frame in enumerate(frames)]
    assert find_copies(files, files[:1], workspace.store) == files[:1]
