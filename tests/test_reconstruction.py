"""The built-in reconstruction methods. Most tests shorten the training, and change nothing else."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import blobs, refused, reported, save, write_plain
from researcher import dashboard
from scipy.stats import multivariate_normal

from voxelsight.core.data import open_dataset
from voxelsight.core.errors import ComputationError, InputError
from voxelsight.core.evaluation.scores import pixel_scores
from voxelsight.core.features.network import picture_features
from voxelsight.core.networks import load_network
from voxelsight.core.pictures import read_mean_picture, read_picture
from voxelsight.core.pipeline import Analysis, add_project
from voxelsight.core.pipeline.result_sets import analyses_run, result_sets
from voxelsight.core.reconstruction import (
    RECONSTRUCTORS,
    Examples,
    Journal,
    TrainingSettings,
    encoder,
    end_to_end,
    inversion,
    reconstruct_subject,
    self_supervised,
)
from voxelsight.core.reconstruction.journal import HELD_OUT
from voxelsight.core.reconstruction.training import Learner, train

TRAINED = ["inversion", "end-to-end", "self-supervised"]


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    for module in (inversion, end_to_end, self_supervised):
        for effort, n_steps in (("quick", 6), ("full", 1)):
            budget = replace(module.BUDGETS[effort], n_steps=n_steps, side=32, batch_size=8)
            monkeypatch.setitem(module.BUDGETS, effort, budget)
    monkeypatch.setattr(self_supervised, "_GRID", 6)
    monkeypatch.setattr(self_supervised, "_N_PRIOR_PICTURES", 64)


def two_way(dataset_stimuli, pictures):
    truths = np.stack([read_mean_picture(dataset_stimuli[name], 32) for name in pictures])
    r = pixel_scores(truths, np.stack(list(pictures.values())) / 255)["pearson"]
    return (r < r.diagonal()[:, None]).sum() / (len(r) * (len(r) - 1))


@pytest.fixture
def experiment(plain):
    dataset = open_dataset(plain)
    return dataset.subject("sub-1"), dataset.stimuli


@pytest.mark.parametrize("method", TRAINED)
def test_it_needs_no_test_picture_and_falls_to_chance_with_shuffled_labels(tmp_path, rng, method):
    dataset = open_dataset(write_plain(tmp_path / "more", n_stimuli=100, n_test=40))
    subject = dataset.subject("sub-1")
    training = {n: files for n, files in dataset.stimuli.items() if n not in subject.test_stimuli}
    assert two_way(dataset.stimuli, reconstruct_subject(subject, training, method)) > 0.9
    shuffled = np.vstack([subject.responses[:40], rng.permutation(subject.responses[40:])])
    pictures = reconstruct_subject(replace(subject, responses=shuffled), training, method)
    assert two_way(dataset.stimuli, pictures) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("method", TRAINED)
def test_a_resumed_run_ends_as_an_unbroken_one_and_test_trials_stay_apart(
    experiment, tmp_path, method
):
    subject, stimuli = experiment
    whole, seen = reconstruct_subject(subject, stimuli, method), []

    def interrupt_each_step_once(share, step):
        seen.append((share, step))
        if seen.count((share, step)) == 1 and step.startswith("Choosing") and len(seen) % 3 == 0:
            raise KeyboardInterrupt

    changed = subject.responses.copy()
    changed[1:10] *= -3
    journal, n_runs, again = Journal(tmp_path / "run", interrupt_each_step_once), 0, None
    while again is None:
        n_runs += 1
        try:
            again = reconstruct_subject(
                replace(subject, responses=changed), stimuli, method, journal=journal
            )
        except KeyboardInterrupt:
            assert n_runs < 8
    searching = [share for share, step in seen if step.startswith("Choosing")]
    assert n_runs > 1 and len(searching) <= 7 + 2 * (n_runs - 1)
    assert np.array_equal(again["Item00"], whole["Item00"])
    assert not np.array_equal(again["Item01"], whole["Item01"])
    assert [entry["step"] for entry in journal.curves()["choosing the stop"]] == [1, 2, 3, 4, 5, 6]


def test_a_network_first_loaded_for_features_can_still_be_inverted(experiment, rng):
    load_network.cache_clear()
    picture_features("resnet18.a1_in1k", [blobs(rng)])
    assert len(reconstruct_subject(*experiment, "inversion")) == 10


@pytest.mark.parametrize("method", TRAINED)
def test_the_full_setting_runs_and_so_do_tiny_pictures(rng, method):
    examples = Examples(rng.standard_normal((12, 9)), rng.random((12, 10, 10, 3), np.float32))
    examples.responses[:, 0] = 7
    for effort in ("quick", "full"):
        reconstructor = RECONSTRUCTORS.get(method).build(TrainingSettings(effort=effort))
        levels = reconstructor.fit(examples, Journal()).predict(examples.responses[:2], Journal())
        assert levels.shape == (2, 10, 10, 3) and np.isfinite(levels).all()
    with pytest.raises(InputError, match="only 5 training stimuli"):
        reconstructor.fit(Examples(examples.responses[:5], examples.pictures[:5]), Journal())


class Drifting(Learner):
    def __init__(self, loss_of):
        self.state, self.optimisers, self.loss_of, self.n = torch.nn.Module(), [], loss_of, 0

    def step(self):
        self.n += 1
        return {"pixel": torch.tensor(self.loss_of(self.n))}


def test_the_stop_is_the_best_held_out_step_and_a_bad_loss_stops_with_a_reason(rng):
    truths, noise = rng.random((2, 3, 8, 8, 3))
    learner = Drifting(float)
    held_out = (truths, lambda: (truths + abs(learner.n - 25) / 10 * noise) / 9)
    assert train(learner, 100, 0, Journal(), held_out) == 25
    assert learner.n == 55
    with pytest.raises(ComputationError, match=r"pixel loss is nan at step 3 \(final\)"):
        train(Drifting(lambda n: 1.0 if n < 3 else np.nan), 10, 0, Journal(stage="final"))


def test_receptive_fields_are_the_bayesian_average_written_out(rng):
    features, voxels = (x - x.mean(0) for x in (rng.standard_normal((14, n)) for n in (6, 1)))
    voxels += 0.4 * features[:, :1]
    windows = np.array([[1, 1, 1, 1, 1, 1], [1, 0.5, 0, 0, 0, 0]])
    free = np.linalg.svd(np.ones((1, 14)))[2][1:]  # the directions that centring leaves
    x, y, evidence, fits = free @ features, free @ voxels[:, 0], [], []
    for window in windows:
        for ratio in encoder._SIGNAL_TO_NOISE.tolist():
            prior = ratio * window * 14 / (window * features**2).sum()
            shape = np.eye(13) + x * prior @ x.T
            variance = y @ np.linalg.solve(shape, y) / 13
            evidence.append(multivariate_normal(cov=variance * shape).pdf(y))
            fits.append(prior * (x.T @ np.linalg.solve(shape, y)))
    shares = np.ones(len(fits))
    for _ in range(11):
        shares = (shares + 1e-6) * evidence / ((shares + 1e-6) @ evidence)
    ours, _ = encoder.receptive_fields(
        *(torch.tensor(a).float() for a in (voxels, features, windows))
    )
    np.testing.assert_allclose(ours[:, 0], shares @ fits, atol=1e-4)


def test_decoded_features_get_the_spread_of_real_ones(rng):
    features = rng.standard_normal((40, 3, 5, 5)).astype(np.float32)
    responses = features.reshape(40, -1)[:, :20] + rng.standard_normal((40, 20))
    decoded, variance = inversion.decode_stage(responses, features, responses[:4] / 2)
    real = features.std(axis=(2, 3)).mean()
    np.testing.assert_allclose(decoded.std(axis=(2, 3)).mean(axis=1), real, rtol=1e-4)
    assert variance == pytest.approx(features.var(axis=0).mean(), rel=1e-4)


def test_options_are_named_and_a_copy_of_a_test_stimulus_is_not_learnt(
    plain, workspace, tmp_path, rng
):
    for number in range(3):
        save(tmp_path / "photos" / f"{number}.png", blobs(rng, 40, 9))
    shutil.copy(plain / "stimuli" / "Item03.png", tmp_path / "photos" / "copy.png")
    project = add_project(workspace, plain)
    options = TrainingSettings(unlabelled=str(tmp_path / "photos"), test_recordings=True)
    usual, special = (
        Analysis(
            project, "sub-1", project.record.settings.with_reconstruction("self-supervised", o)
        )
        for o in (None, options)
    )
    plainly, pictures = usual.reconstruct(), special.reconstruct()
    assert "unlabelled" not in plainly.origin
    assert "with unlabelled test recordings" in pictures.origin
    assert "3 unlabelled pictures too (1 copies" in pictures.origin
    assert not np.array_equal(*(read_picture(p.files["Item00"]) for p in (plainly, pictures)))
    first = special.training.journal().curves()["choosing the stop"][0]
    assert {"test recording", HELD_OUT} <= first.keys()
    assert [entry.suffix for entry in (workspace.root / "training").iterdir()] in (
        [],
        [".lock"] * 2,
    )
    assert len(result_sets(analyses_run(project, "sub-1"))) == 2
    shutil.rmtree(tmp_path / "photos")
    assert len(result_sets(analyses_run(project, "sub-1"))) == 1
    assert "ridge has no --test-recordings" in refused(
        "reconstruct", plain, "--out", tmp_path / "out", "--test-recordings"
    )


@pytest.mark.slow
def test_real_digits_are_reconstructed_by_command_and_compared_on_the_page(
    browser, workspace, shared_data, tmp_path
):
    digits = shared_data / "digits"
    reported("reconstruct", digits, "--out", tmp_path / "out", "--method", "inversion")
    assert reported("evaluate", digits / "stimuli", tmp_path / "out")["pixcorr"] >= 0.78
    with dashboard(browser, workspace) as user:
        user.go("Reconstruct")
        user.page.get_by_text("self-supervised", exact=True).click()
        user.press(re.compile("^Train$"))
        user.see("Held-out pixel correlation", timeout=120_000)
        user.see("held out to choose the stop")
        user.press("Cancel")
        user.finish_job()
        user.run("Resume")
        user.press("Use these")
        user.click("radio", "Compare")
        user.see("Reconstruction (inversion)")
        user.go("Results")
        assert float(user.metric("Pixel correlation").inner_text()) >= 0.83
