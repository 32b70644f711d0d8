from itertools import combinations

import numpy as np
import pytest
import torch
from helpers import blobs, save
from hypothesis import given
from hypothesis import strategies as st
from references import plain_ssim
from scipy import stats
from torchvision import models, transforms
from torchvision.models.feature_extraction import create_feature_extractor

from voxelsight.core.errors import InputError
from voxelsight.core.evaluation import metric_networks
from voxelsight.core.evaluation.intervals import bootstrap_mean, paired_p_value
from voxelsight.core.evaluation.network_metrics import NETWORK_METRICS, network_scores
from voxelsight.core.evaluation.nway import Ranks, sampled_n_way
from voxelsight.core.evaluation.scores import pixel_scores, score_pictures
from voxelsight.core.picture_sets import PictureSet
from voxelsight.core.pictures import read_picture


@given(st.lists(st.integers(0, 3), min_size=2, max_size=8), st.data())
def test_exact_n_way_equals_trying_every_draw(values, data):
    n = data.draw(st.integers(2, len(values)))
    truth, *others = values
    wins = [(truth >= max(draw)) / (1 + draw.count(truth)) for draw in combinations(others, n - 1)]
    ranks = Ranks.of(np.array([values], dtype=float), np.array([0]))
    assert ranks.n_way(n)[0] == pytest.approx(np.mean(wins))
    assert ranks.top(1)[0] == pytest.approx(ranks.n_way(len(values))[0])


def test_n_way_holds_for_15372_candidates():
    ranks = Ranks(np.array([15000]), np.array([0]), 15372)
    assert ranks.n_way(30)[0] == pytest.approx(stats.hypergeom.pmf(0, 15371, 371, 29))
    with pytest.raises(InputError, match="from 2 to 15372"):
        ranks.n_way(15373)


def test_sampled_n_way_approaches_the_exact_one(rng):
    similarity, truths = (rng.standard_normal((20, 20)) + np.eye(20)).round(), np.arange(20)
    exact = Ranks.of(similarity, truths).n_way(5)
    np.testing.assert_allclose(sampled_n_way(similarity, truths, 5, 4000, 0), exact, atol=0.03)


@given(st.integers(11, 70), st.integers(0, 100))
def test_pixel_scores_match_scikit_image_and_numpy(side, seed):
    rng = np.random.default_rng(seed)
    truths, levels = (
        np.stack([blobs(rng, side, grain) for grain in (2, 9, 30)]) / 255 for _ in range(2)
    )
    scores = pixel_scores(truths, levels)
    expected = [[plain_ssim(picture, truth) for truth in truths] for picture in levels]
    np.testing.assert_allclose(scores["ssim"], expected, atol=1e-4)
    np.testing.assert_allclose(
        scores["pearson"], np.corrcoef(levels.reshape(3, -1), truths.reshape(3, -1))[:3, 3:]
    )
    assert scores["rmse"][1] == pytest.approx(
        np.linalg.norm(levels[1] - truths[1]) / np.sqrt(3 * side**2)
    )


@pytest.fixture
def stimuli(tmp_path, rng):
    return {f"s{n}": (save(tmp_path / f"s{n}.png", blobs(rng, 256)),) for n in range(5)}


def test_flat_grey_scores_chance_and_the_stimuli_score_perfectly(stimuli, tmp_path, workspace):
    grey = save(tmp_path / "grey.png", np.full((40, 40, 3), 128, np.uint8))
    flat = score_pictures(
        stimuli, PictureSet("g", dict.fromkeys(stimuli, grey), ""), workspace.store
    ).summary()
    assert flat["side"] == 40
    for measure in ("pearson", "ssim"):
        assert flat["n_way"][measure] == pytest.approx({"2": 0.5, "5": 0.2})
    same = PictureSet("s", {name: files[0] for name, files in stimuli.items()}, "")
    perfect = score_pictures(stimuli, same, workspace.store).summary()
    assert (perfect["rmse"], perfect["ssim"], perfect["pixcorr"]) == pytest.approx(
        (0, 1, 1), abs=1e-5
    )


def test_intervals_and_paired_tests_agree_with_scipy(rng):
    values = rng.standard_normal(50) + 0.25
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=rng).confidence_interval
    assert bootstrap_mean(values)[1:] == pytest.approx(expected, abs=0.02)
    exact = stats.permutation_test([values[:12]], np.mean, permutation_type="samples").pvalue
    assert paired_p_value(values[:12]) == pytest.approx(exact, abs=0.015)
    assert paired_p_value(np.zeros(9)) == 1


@pytest.mark.filterwarnings("ignore:NOTE. The nodes obtained")
@pytest.mark.parametrize("name", ["AlexNet(2)", "AlexNet(5)", "Inception", "EffNet", "SwAV"])
def test_network_metrics_follow_their_convention_on_random_weights(
    name, stimuli, tmp_path, workspace, rng
):
    metric = NETWORK_METRICS[name]
    architecture, url, options = metric_networks._FROM_FILES[metric.network]
    torch.manual_seed(0)
    network = models.get_model(architecture, **options)
    for module in network.modules():
        module.momentum = 1.0  # one batch then gives usable batch-norm statistics
    with torch.no_grad():
        network(torch.tensor(np.stack([blobs(rng, 299) for _ in range(6)])).movedim(3, 1) / 60 - 2)
    prefix = "module." if name == "SwAV" else ""
    workspace.models.mkdir()
    torch.save(
        {prefix + k: v for k, v in network.state_dict().items()},
        workspace.models / url.split("/")[-1],
    )
    noisy = {
        n: save(tmp_path / f"noisy{n}.png", read_picture(files[0]) // 3 + blobs(rng, 256) // 2)
        for n, files in stimuli.items()
    }
    extract = create_feature_extractor(network.eval(), {metric.layer: "out"})
    normalise = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    prepare = transforms.Compose([transforms.ToTensor(), transforms.Resize(metric.side), normalise])
    files = [*noisy.values(), *(files[0] for files in stimuli.values())]
    with torch.no_grad():
        features = extract(torch.stack([prepare(read_picture(file).copy()) for file in files]))[
            "out"
        ]
    r = np.corrcoef(features.flatten(1))[:5, 5:]
    expected = (
        1 - r.diagonal() if metric.is_distance else (r < r.diagonal()[:, None]).sum(axis=1) / 4
    )
    scores = network_scores(name, stimuli, PictureSet("n", noisy, ""), workspace)
    np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_the_clip_metric_names_openais_architecture():
    import timm

    name = metric_networks._FROM_TIMM["clip"]
    assert name in timm.list_pretrained(name)
    config = timm.models.get_pretrained_cfg(name)
    assert (config.num_classes, config.mean[0]) == (768, pytest.approx(0.48145466))
