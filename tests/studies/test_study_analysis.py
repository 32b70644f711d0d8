import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from rater_rig import attentive, simulate_rater, simulated_comparison
from scipy import stats

from voxelsight.core.errors import InputError
from voxelsight.studies import Design, freezing, launch
from voxelsight.studies.analysis import analyse_all, report
from voxelsight.studies.design import TASKS
from voxelsight.studies.export import CODEBOOK, export_files
from voxelsight.studies.records import read_records
from voxelsight.studies.review import decide, distinct_names
from voxelsight.studies.standing import rule
from voxelsight.studies.tabulation import all_tables


def results(study, **options):
    records = read_records(study)
    return report(records, analyse_all(records, **options), **options)


def means(study, measure, **options):
    versions = results(study, **options)["measures"][measure]["versions"]
    return {name: version["estimate"]["mean"] for name, version in versions.items()}


def table(files, name):
    return pd.read_csv(io.BytesIO(files[name]))


def favours_enhanced(trial):
    """Right, or a rating of 2 more than the stimulus's number, for enhanced pictures only."""
    if trial.role != "test":
        return attentive(trial)
    if trial.task == "similarity":
        sides = (trial.version, trial.second_version)
        return [int(trial.stimulus[-1]) + 2 if side == "Enhanced" else 1 for side in sides]
    return attentive(trial) if trial.version == "Enhanced" else None


def test_a_planted_effect_comes_out_whatever_the_side(either_database, make_study):
    study = make_study(*TASKS, n_practice=2, n_catch=2, n_alternatives=4)
    for _ in range(4):
        simulate_rater(study, favours_enhanced)
    assert means(study, "naming") == {"Reconstruction": 0, "Enhanced": 1}
    assert means(study, "identification") == {"Reconstruction": 0.25, "Enhanced": 1}
    assert means(study, "similarity") == {"Reconstruction": 1, "Enhanced": 4.5}

    similarity = results(study)["measures"]["similarity"]
    (difference,) = similarity["differences"]
    assert (difference["version"], difference["estimate"]["mean"]) == ("Enhanced", 3.5)
    assert difference["p_holm"] == pytest.approx(stats.ttest_1samp(np.arange(1, 7), 0).pvalue)
    enhanced = similarity["versions"]["Enhanced"]
    assert {k: part["mean"] for k, part in enhanced["by_decoding"].items()} == {
        "right": 4,
        "wrong": 5,
    }
    assert enhanced["agreement"]["alpha"] == pytest.approx(1)


def test_each_metric_is_correlated_with_the_ratings(make_study, comparison):
    study = make_study("similarity")
    simulate_rater(study, favours_enhanced)
    rmse = [
        np.sqrt(np.mean((np.asarray(Image.open(file), float) - Image.open(original)) ** 2))
        for file, (original,) in zip(
            comparison.versions[1].files.values(), comparison.stimuli.values(), strict=True
        )
    ]
    found = {c["metric"]: c for c in results(study)["measures"]["similarity"]["correlations"]}
    rho = stats.spearmanr(rmse, range(6)).statistic
    reach = stats.norm.ppf(0.975) * np.sqrt((1 + rho**2 / 2) / 3)
    expected = np.tanh(np.arctanh(rho) + np.array([-reach, 0, reach]))
    assert {"rmse", "ssim", "pixcorr"} <= found.keys()
    assert [found["rmse"][key] for key in ("low", "rho", "high")] == pytest.approx(expected)


def test_a_large_set_gets_the_same_pixel_metrics_without_n_way(make_study, monkeypatch):
    whole = make_study(title="small").material.versions["Enhanced"].metrics
    monkeypatch.setattr(freezing, "_MOST_STIMULI_FOR_N_WAY", 5)
    singly = make_study(title="large").material.versions["Enhanced"].metrics
    assert singly == {
        name: pytest.approx(whole[name], abs=1e-5) for name in ("rmse", "ssim", "pixcorr")
    }


def test_cannot_tell_is_no_rating_of_zero(make_study):
    study = make_study("similarity")
    simulate_rater(study, lambda trial: [8, 8])
    simulate_rater(study, lambda trial: [None, None])
    enhanced = results(study)["measures"]["similarity"]["versions"]["Enhanced"]
    assert (enhanced["estimate"]["mean"], enhanced["cannot_tell"]) == (8, 0.5)


def test_exclusions_are_reversible_and_pilots_stay_apart(either_database, make_study):
    study = make_study("similarity", n_catch=2)
    simulate_rater(study)
    simulate_rater(study, lambda trial: [9, 9])  # fails both catch trials
    simulate_rater(study, favours_enhanced, kind="pilot")
    assert means(study, "similarity")["Enhanced"] == 3
    assert means(study, "similarity", pilots=True)["Enhanced"] == 4.5
    assert "left out by a rule or a ruling: 1" in " ".join(results(study)["cautions"])

    rule(study, 2, include=True, reason="misread the scale")
    assert means(study, "similarity")["Enhanced"] == 6
    rule(study, 1, include=False, reason="knew the hypothesis")
    assert means(study, "similarity")["Enhanced"] == 9
    for number in (1, 2):
        rule(study, number, include=None)
    assert means(study, "similarity")["Enhanced"] == 3
    with pytest.raises(InputError, match="no rater 7"):
        rule(study, 7, include=False, reason="typo")
    with pytest.raises(InputError, match="Give a reason"):
        rule(study, 1, include=False)


@pytest.mark.parametrize(
    ("task", "respond", "passes"),
    [
        ("naming", lambda catch: f"It says {catch.truth.upper()}{catch.truth[-1]}", True),
        ("naming", lambda catch: "a blur", False),
        ("naming", lambda catch: None, False),
        ("identification", lambda catch: 1 - attentive(catch), False),
        ("similarity", lambda catch: [7, 6], True),
        ("similarity", lambda catch: [6, 0], False),
        ("similarity", lambda catch: [None, 0], False),
    ],
)
def test_catch_trials_are_marked(make_study, task, respond, passes):
    study = make_study(task, n_catch=1)
    simulate_rater(study, lambda trial: (respond if trial.role == "catch" else attentive)(trial))
    assert read_records(study).raters["n_failed_catches"].tolist() == [0 if passes else 1]


@pytest.mark.parametrize(("exclude", "n_raters"), [(False, 2), (True, 1)])
def test_the_design_decides_on_unfinished_raters(make_study, exclude, n_raters):
    study = make_study(exclude_unfinished=exclude)
    simulate_rater(study)
    simulate_rater(study, n_answers=2)
    assert results(study)["n_raters"] == n_raters


def test_a_review_regrades_a_name_for_everyone_and_can_be_undone(either_database, make_study):
    study = make_study()
    for spelling in ("Eule", "  eule!"):
        simulate_rater(study, lambda trial, typed=spelling: typed if trial.truth == "owl" else None)
    queue = distinct_names(read_records(study).judgments)
    assert queue.drop(columns="category").to_dict("records") == [
        {
            "truth": "owl",
            "text": "eule",
            "grade": "doubtful",
            "grade_reason": "not a noun in WordNet",
        }
    ]
    for decision, strict, lenient in [("close", 0, 1), ("correct", 1, 1), (None, 0, 0)]:
        decide(study, queue["category"][0], "eule", decision)
        assert list(means(study, "naming").values()) == pytest.approx([strict / 6] * 2)
        assert list(means(study, "naming_lenient").values()) == pytest.approx([lenient / 6] * 2)
    assert read_records(study).judgments["response"].dropna().tolist() == ["Eule", "  eule!"]


def test_the_export_is_tidy_explained_and_safe_in_a_spreadsheet(either_database, make_study):
    study = make_study(*TASKS, n_practice=1, n_catch=1)
    formula = '=HYPERLINK("x","y")'
    simulate_rater(study, favours_enhanced)
    sheet = simulate_rater(study, lambda t: formula if t.task == "naming" else favours_enhanced(t))
    files = export_files(study)

    codebook = table(files, "codebook.csv")
    for name in CODEBOOK:
        assert list(table(files, name)) == codebook.loc[codebook["file"] == name, "column"].tolist()
        assert table(files, name)["simulated"].all()
    assert all(json.loads(files[name])["simulated"] for name in ("design.json", "results.json"))
    assert not any(sheet.token.encode() in content for content in files.values())

    judgments = table(files, "judgments.csv")
    assert len(judgments) == 2 * (8 + 8 + 16)
    assert judgments.notna().any().all()
    assert (judgments["response"] == f"'{formula}").sum() == 8
    rated = judgments.query("task == 'similarity' and role == 'test' and version == 'Enhanced'")
    assert rated["side"].value_counts().to_dict() == {"left": 6, "right": 6}
    assert rated["rating"].mean() == means(study, "similarity")["Enhanced"]


@pytest.mark.parametrize("n_versions", [1, 3])
@pytest.mark.parametrize("naming", ["typed", "list"])
def test_results_exist_at_every_stage_of_a_study(workspace, tmp_path, n_versions, naming):
    comparison = simulated_comparison(tmp_path, 5, "ABC"[:n_versions], side=32)
    design = Design(title="t", tasks=TASKS, naming=naming, n_names=3, picture_side=32)
    study = launch(workspace, design, comparison)

    def shrug(trial):
        unsure = [None] * (len(trial.pictures) - 1) if trial.task == "similarity" else None
        return unsure if trial.role == "test" else attentive(trial)

    stages = [(), (attentive, 0), (attentive, 1), (shrug, None), (attentive, 3), (attentive, None)]
    counted = []
    for stage in stages:
        if stage:
            simulate_rater(study, *stage)
        counted.append(json.loads(export_files(study)["results.json"])["n_raters"])
        for outcome in analyse_all(read_records(study)):
            assert "nan" not in str([part.to_numpy().tolist() for part in all_tables(outcome)])
    assert counted == [0, 0, 0, 1, 2, 3]


def test_pictures_without_a_partner_are_left_out_with_a_note(workspace, comparison):
    first, second = comparison.versions
    fewer = replace(second, files=dict(list(second.files.items())[1:]))
    study = launch(workspace, Design(title="t"), replace(comparison, versions=(first, fewer)))
    assert len(study.material.stimuli) == 5
    assert "stimulus-000" in study.material.notes[0]


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda c: {"categories": {}}, "true category"),
        (lambda c: {"versions": ()}, "Choose the sets"),
        (lambda c: {"versions": c.versions[:1] * 2}, "Rename one"),
        (lambda c: {"stimuli": {}}, "0 picture names in common"),
    ],
)
def test_unusable_pictures_are_refused(workspace, comparison, change, advice):
    with pytest.raises(InputError, match=advice):
        launch(workspace, Design(title="t"), replace(comparison, **change(comparison)))
