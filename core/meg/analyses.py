"""Cross-validated decoding, decoding over time, and predictions for unlabelled subjects."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.errors import InputError, listing
from voxelsight.core.evaluation.shares import folded_auc, over_subjects
from voxelsight.core.meg import methods, tally
from voxelsight.core.meg.cohort import Cohort
from voxelsight.core.meg.folds import (
    check_evaluation,
    check_training_subjects,
    evaluated,
    make_folds,
)
from voxelsight.core.meg.preparation import Prepared, Subject, prepare
from voxelsight.core.meg.recording import Recording, Texts
from voxelsight.core.meg.results import Decoding, Submission, Timecourse, vae_facts
from voxelsight.core.meg.settings import MegSettings
from voxelsight.core.progress import Progress, silent, span

_READING = 0.25
_DEFAULTS = MegSettings()


def decode(
    cohort: Cohort,
    settings: MegSettings = _DEFAULTS,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Decoding:
    """Cross-validate a method on the labelled subjects.

    Parameters
    ----------
    scheduler : str, optional
        A Dask scheduler's address, to run the folds on its cluster.
    """
    settings = evaluated(cohort, settings)
    check_evaluation(cohort, settings)
    recentre = methods.recentres(settings)
    prepared = prepare(cohort, settings, recentre, span(progress, 0, _READING))
    subjects = prepared.subjects
    folds, scheme = make_folds(subjects, settings.evaluation)
    outcomes = methods.run_folds(prepared, settings, folds, span(progress, _READING, 1), scheduler)
    trials = tally.by_trial(subjects, folds, [outcome.scores for outcome in outcomes])
    info = {
        **tally.scored(subjects, trials, recentre),
        "evaluation": scheme,
        **_context(cohort, prepared, settings, outcomes[0].diagnostics),
    }
    if settings.relabel:
        before = tally.by_trial(subjects, folds, [outcome.first_scores for outcome in outcomes])
        info["accuracy_before_relabelling"] = tally.scored(subjects, before, recentre)["accuracy"]
    if "vae" in info:
        info["vae"]["chosen_by_fold"] = [outcome.chosen for outcome in outcomes]
    info["notes"] += [
        *tally.caveats(subjects, settings.method, recentre),
        *_relabelling_notes([subjects[fold.subject] for fold in folds], outcomes),
    ]
    return Decoding(info, {**trials, **outcomes[0].diagnostics})


def decode_over_time(
    cohort: Cohort, settings: MegSettings = _DEFAULTS, progress: Progress = silent
) -> Timecourse:
    """The AUC of a linear discriminant at each time, whichever method ``settings`` names."""
    from voxelsight.core.meg.linear import Sliding

    settings = evaluated(cohort, settings).for_time()
    check_evaluation(cohort, settings)
    prepared = prepare(cohort, settings, False, span(progress, 0, 0.8), baseline=True)
    folds, scheme = make_folds(prepared.subjects, settings.evaluation)
    fold_scores = []
    for number, fold in enumerate(folds):
        progress(0.8 + 0.2 * number / len(folds), "Decoding each time")
        train, test = fold.split(prepared.subjects)
        fold_scores.append(Sliding().fit(train).decision_function(test))
    trials = tally.by_trial(prepared.subjects, folds, fold_scores)
    members = [trials["subject"] == number for number in range(len(prepared.subjects))]
    by_subject, overall = [], []
    for at_time in trials["score"].T:
        shares = [
            folded_auc(trials["label"][own], at_time[own], trials["fold"][own]) for own in members
        ]
        by_subject.append([share.value for share in shares])
        overall.append(over_subjects(shares))
    peak = int(np.argmax([estimate.mean for estimate in overall]))
    info = {
        "peak_time": round(float(prepared.times[peak]), 6),
        "peak_auc": overall[peak].mean,
        "evaluation": scheme,
        "subjects": [subject.recording.name for subject in prepared.subjects],
        **_context(cohort, prepared, settings, {}),
        "method": "sliding",
        "title": settings.title.replace(settings.method, "over time", 1),
        "uses_unlabelled_test_trials": [],
    }
    info["notes"].append(
        "Intervals are for each time alone, and the peak is the best of many. The "
        f"{settings.filtering.lowpass:g} Hz low-pass spreads an effect to earlier and later times."
    )
    arrays = {
        "times": prepared.times,
        "auc": np.array(overall),
        "by_subject": np.array(by_subject).T,
    }
    return Timecourse(info, arrays)


def predict_unlabelled(
    cohort: Cohort, settings: MegSettings = _DEFAULTS, progress: Progress = silent
) -> Submission:
    """Train on the labelled subjects, and predict every trial of the others."""
    settings = settings.but(evaluation="across")
    check_training_subjects(cohort, settings, n_left_out=0)
    ids = submission_ids(cohort)
    recentre = methods.recentres(settings)
    prepared = prepare(cohort, settings, recentre, span(progress, 0, 0.5), with_unlabelled=True)
    outcomes, diagnostics = methods.run_on_unlabelled(prepared, settings, span(progress, 0.5, 1))
    tested = [subject for subject in prepared.subjects if subject.trials.labels is None]
    is_second = np.concatenate([outcome.scores for outcome in outcomes]) > 0
    info = {
        "n_trials": len(ids),
        "subjects": [subject.recording.name for subject in tested],
        **_context(cohort, prepared, settings, diagnostics),
    }
    info["notes"] += _relabelling_notes(tested, outcomes)
    predictions = np.array(prepared.classes.labels)[is_second.astype(int)]
    return Submission(info, {"id": ids, "prediction": predictions})


def submission_ids(cohort: Cohort) -> Texts:
    """The ``Id`` of each unlabelled trial; by default 1,000 x its subject + its number."""
    unlabelled = [one for one in cohort.recordings if one.labels is None]
    if not unlabelled:
        raise InputError(
            f"{cohort.recordings[0].source}: every subject has labels, so there is nothing to "
            "predict. Add the test subjects' files, which have 'Id' instead of 'y'."
        )
    ids = np.concatenate(list(map(_ids, unlabelled)))
    if len(set(ids.tolist())) < len(ids):
        sources = listing([one.source for one in unlabelled])
        raise InputError(f"{sources}: trials share an Id. Give every trial an 'Id' of its own.")
    return ids


def _ids(recording: Recording) -> Texts:
    if recording.ids is not None:
        return recording.ids
    if not (number := re.search(r"\d{1,9}$", recording.name)):
        raise InputError(f"{recording.source} has neither 'y' nor 'Id'. Add one of them.")
    return (int(number[0]) * 1000 + np.arange(recording.n_trials)).astype(np.str_)


def _context(
    cohort: Cohort, prepared: Prepared, settings: MegSettings, diagnostics: dict[str, NDArray[Any]]
) -> dict[str, Any]:
    """What every result says about how it was made."""
    return {
        "method": settings.method,
        "title": settings.title,
        "classes": list(prepared.classes.names),
        "window": [round(float(prepared.times[end]), 6) for end in (0, -1)],
        "uses_unlabelled_test_trials": methods.uses_of_test_trials(settings),
        **({"vae": vae_facts(diagnostics, settings.vae)} if diagnostics else {}),
        "notes": list(prepared.notes),
        "settings": settings.model_dump(mode="json"),
        "simulated": cohort.simulated,
    }


def _relabelling_notes(tested: Sequence[Subject], outcomes: Sequence[methods.Outcome]) -> list[str]:
    return [
        f"{subject.recording.name}: relabelling stopped, as all its trials were in one class."
        for subject, outcome in zip(tested, outcomes, strict=True)
        if not outcome.is_relabelling_complete
    ]
