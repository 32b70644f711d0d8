"""What the methods find, what they must not, and the commands that report it."""

import io
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import refused
from meg_files import SMALL, eeg, save, simulated
from typer.testing import CliRunner

from voxelsight.cli.main import app
from voxelsight.core.errors import InputError
from voxelsight.core.meg import (
    CURED_VAE,
    Cohort,
    Decoding,
    MegDataset,
    MegSettings,
    Recording,
    Simulation,
    VaeSettings,
    analyses,
    decode,
    decode_over_time,
    list_datasets,
    open_cohort,
)
from voxelsight.core.meg.preparation import prepare
from voxelsight.core.meg.settings import settings_for
from voxelsight.core.meg.winner import relabel
from voxelsight.core.workspace import Workspace

SMALL_VAE = CURED_VAE.but(depth=1, latent=24, steps=30)
WORKING = [
    MegSettings(),
    MegSettings(relabel=True),
    MegSettings("winner"),
    MegSettings("logistic"),
    MegSettings("stacking"),
    MegSettings("vae", vae=SMALL_VAE),
]
each_method = pytest.mark.parametrize("settings", WORKING, ids=lambda settings: settings.title)


@pytest.fixture(scope="module")
def cohort():
    return simulated(3, evoked=4)


def with_last(cohort, **changes):
    *others, last = cohort.recordings
    return Cohort([*others, replace(last, **changes)])


def last_scores(decoding):
    return decoding.arrays["score"][decoding.arrays["subject"] == 2]


def run(*arguments):
    done = CliRunner().invoke(app, ["meg", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


@each_method
def test_a_method_finds_the_effect_without_the_test_subjects_labels(settings, cohort, rng):
    found = decode(cohort, settings)
    assert found.info["evaluation"] == "leave-one-subject-out"
    assert found.accuracy.mean > (0.62 if settings.method == "vae" else 0.75)
    assert len(found.info["uses_unlabelled_test_trials"]) == 1 + settings.relabel
    mislabelled = with_last(cohort, labels=rng.permutation(cohort.recordings[-1].labels))
    np.testing.assert_allclose(
        last_scores(decode(mislabelled, settings)), last_scores(found), atol=1e-5
    )


@pytest.mark.parametrize(
    "settings",
    [*WORKING, MegSettings(evaluation="within")],
    ids=lambda s: f"{s.title} {s.evaluation}",
)
def test_shuffled_labels_score_at_chance(settings, cohort):
    found = decode(cohort, settings.but(shuffle=True))
    assert abs(found.accuracy.mean - 0.5) < 0.11
    assert abs(found.auc.mean - 0.5) < 0.13
    assert "CONTROL" in found.info["notes"][0]


@pytest.mark.parametrize(
    "settings", [one for one in WORKING if not one.relabel], ids=lambda settings: settings.title
)
def test_without_adapting_a_trials_score_depends_on_no_other_test_trial(settings, cohort):
    settings, signals = settings.but(adapt=False), cohort.recordings[-1].read().copy()
    signals[10:] *= -3
    found = decode(cohort, settings)
    changed = decode(with_last(cohort, read=lambda: signals), settings)
    np.testing.assert_allclose(last_scores(changed)[:10], last_scores(found)[:10], atol=1e-5)
    assert found.info["uses_unlabelled_test_trials"] == []


def test_recentring_removes_a_subjects_own_gain_and_response(cohort):
    last = cohort.recordings[-1]
    signals = last.read()
    own = 3 * (signals + 3 * signals[last.labels == "1"].mean(axis=0))
    shifted = with_last(cohort, read=lambda: own)
    adapted, plain = (decode(shifted, MegSettings(adapt=adapt)) for adapt in (True, False))
    assert adapted.info["subjects"][-1]["accuracy"] > 0.8
    assert plain.info["subjects"][-1]["accuracy"] < 0.6


def test_relabelling_mends_wrong_labels(rng):
    trials = prepare(simulated(1, evoked=4, n_trials=200), MegSettings(), True).subjects[0].trials
    first = np.where(rng.random(200) < 0.25, -1, 1) * (trials.labels - 0.5)
    scores, is_complete = relabel(trials.unlabelled(), first)
    assert is_complete
    assert np.mean((scores > 0) == trials.labels) > 0.9
    assert not relabel(trials.unlabelled(), np.ones(200))[1]


def test_spectra_miss_an_evoked_difference_and_find_an_induced_one():
    evoked, induced = (
        simulated(evoked=1.5),
        simulated(evoked=0, induced=0.9, n_sites=20, n_times=125),
    )
    assert decode(evoked, MegSettings("logistic")).auc.mean > 0.65
    assert decode(evoked, MegSettings("spectrum")).auc.mean < 0.58
    assert decode(induced, MegSettings("spectrum")).auc.mean > 0.65


def test_the_studys_vae_collapses_and_the_cured_one_does_not(cohort):
    study, cured = (
        decode(cohort, MegSettings("vae", vae=vae))
        for vae in (VaeSettings(depth=2, latent=4, steps=80), SMALL_VAE)
    )
    assert study.info["vae"]["collapsed"]
    assert study.info["vae"]["kl"] < 0.1
    assert "time-domain input" in study.info["vae"]["verdict"]
    assert not cured.info["vae"]["collapsed"]
    weights = cured.arrays["vae_curves"][:, 3]
    assert weights[0] < weights[10] < weights[15] == weights[-1] == pytest.approx(0.1)


def test_decoding_over_time_finds_when(tmp_path):
    course = decode_over_time(open_cohort(save(tmp_path / "s.npz", eeg(n_trials=300))))
    table = course.table()
    assert course.info["peak_time"] == pytest.approx(0.2, abs=0.021)
    assert table["auc_low"].max() > 0.8
    assert table["auc"][(table["time"] - 0.2).abs() > 0.1].between(0.38, 0.62).all()


@pytest.mark.parametrize("method", ["xdawn", "winner", "logistic", "spectrum"])
@pytest.mark.parametrize("n_channels", [1, 3])
def test_few_or_dependent_channels_and_unequal_classes(method, n_channels):
    fields = eeg(n_trials=120, effect=40)
    wanted = np.argsort(fields["y"], kind="stable")[:80]
    signals = fields["X"][wanted, 3:4] * np.arange(1, n_channels + 1)[:, None]
    recording = Recording.from_arrays("s", signals, fields["y"][wanted], 100, -0.1)
    found = decode(Cohort([recording]), MegSettings(method))
    assert found.auc.mean > 0.8
    assert found.info["chance"] == 0.75
    assert re.search("long blocks.*unequal in size", " ".join(found.info["notes"]))


def test_real_eeg_beats_plain_pyriemann(shared_data):
    facts = run(shared_data / "eeg-faces", "--reject", 75, "--json")
    assert facts["evaluation"] == "within-subject, leave-one-run-out"
    first, second = facts["subjects"]
    assert (first["n_trials"], second["n_trials"]) == (1144, 361)
    assert first["auc"] >= 0.74
    assert second["auc"] >= 0.71
    assert not facts["simulated"]


def test_real_averages_across_subjects(shared_data):
    facts = run(shared_data / "meg-averages", "--json")
    assert (facts["evaluation"], facts["n_trials"]) == ("leave-one-subject-out", 32)
    assert facts["n_correct"] >= 28
    assert facts["accuracy_interval"][0] < 0.7  # sixteen forced choices, not thirty-two trials
    assert "forced choice" in facts["notes"][-1]


def test_the_submission_has_every_trial_in_the_competitions_format(tmp_path):
    simulation = Simulation(**SMALL, variation=0.3)
    for number in (1, 2, 17, 18):
        simulation.write(tmp_path / "data", number, labelled=number < 17)
    files = ["--submission", tmp_path / "submission.csv", "--out", tmp_path / "scores.csv"]
    text = run(tmp_path / "data", "--evaluation", "both", "--over-time", *files)
    assert text.startswith("SIMULATED DATA")
    assert re.search("leave-one-subject-out.*Re-centring.*within-subject.*peaks", text, re.DOTALL)
    content = (tmp_path / "submission.csv").read_bytes()
    assert content.startswith(b"Id,Prediction,simulated\n17000,")
    table = pd.read_csv(io.BytesIO(content))
    assert table["Id"].tolist() == [*range(17000, 17060), *range(18000, 18060)]
    truth = np.concatenate([simulation.recording(n).labels for n in (17, 18)]).astype(int)
    assert (table["Prediction"] == truth).mean() > 0.8
    assert pd.read_csv(tmp_path / "scores.csv")["simulated"].tolist() == [True] * 4


def test_a_real_submission_has_two_columns_and_keeps_damaged_trials(tmp_path):
    test = eeg(1, effect=30)
    test["X"][4] = np.nan
    save(tmp_path / "data" / "=train.npz", eeg(effect=30), y=2 * eeg()["y"] - 1)
    save(tmp_path / "data" / "test_7.npz", test, y=None)
    files = ["--submission", tmp_path / "submission.csv", "--out", tmp_path / "scores.csv"]
    facts = run(tmp_path / "data", "--reject", 75, *files, "--json")
    lines = (tmp_path / "submission.csv").read_text().splitlines()
    assert lines[:3] == ["Id,Prediction", *(f"{7000 + n},{2 * test['y'][n] - 1}" for n in (0, 1))]
    assert len(lines) == 61
    assert "1 flat or NaN trials" in facts["submission"]["notes"][0]
    assert pd.read_csv(tmp_path / "scores.csv")["subject"].tolist() == ["'=train"]


def test_results_follow_content_and_survive_a_move(workspace, tmp_path, monkeypatch):
    settings = MegSettings("logistic")
    save(workspace.root / "epochs" / "s.npz", eeg())
    first = MegDataset(workspace.root / "epochs", workspace).decode(settings)
    moved = Workspace(shutil.copytree(workspace.root, tmp_path / "moved"))
    shutil.rmtree(workspace.root)
    with monkeypatch.context() as patch:
        patch.delattr(analyses, "decode")
        (dataset,) = list_datasets(moved)
        assert dataset.decode(settings.but(evaluation="within")).info == first.info
    save(moved.root / "epochs" / "s.npz", eeg(1))
    (dataset,) = list_datasets(moved)
    assert dataset.results(Decoding) == []
    assert dataset.decode(settings).auc != first.auc


def test_options_go_to_the_methods_that_take_them():
    chosen = settings_for(
        ["XDAWN", "stacking", "spectrum"], ["across", "within"], relabel=True, notch=50
    )
    assert [(one.title, one.evaluation) for one in chosen] == [
        ("xdawn (relabel)", "across"),
        ("xdawn", "within"),
        ("stacking (relabel)", "across"),
        ("spectrum (notch 50)", "across"),
        ("spectrum (notch 50)", "within"),
    ]
    for unfit in ({"notch": 50}, {"vae": CURED_VAE}, {"relabel": True, "adapt": False}):
        with pytest.raises(InputError):
            settings_for(["xdawn"], [None], **unfit)


def test_the_command_refuses_in_one_line(tmp_path):
    message = refused("meg", save(tmp_path / "s.npz", eeg()), "--evaluation", "across")
    assert re.fullmatch(r"Error: .*s\.npz: xdawn across subjects needs 2 labelled.*\n", message)


def test_stored_results_open_without_the_heavy_libraries(tmp_path):
    MegDataset(save(tmp_path / "s.npz", eeg())).decode()
    script = (
        "import sys, voxelsight.pages.meg, voxelsight.core.meg as meg;"
        "print(len(meg.MegDataset(sys.argv[1]).results(meg.Decoding)),"
        "*{'sklearn', 'mne', 'pyriemann', 'torch'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "s.npz"]).strip() == b"1"
    )


def test_the_python_in_the_manual_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[1] / "docs" / "meg.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    for number in range(2):
        save(tmp_path / "epochs" / f"s{number}.npz", eeg(number, effect=30))
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example, names)
    assert names["result"].auc.low > 0.8
