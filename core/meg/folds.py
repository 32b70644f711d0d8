"""Which trials train and which test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxelsight.core.arrays import Indices
from voxelsight.core.errors import InputError
from voxelsight.core.files import natural_order
from voxelsight.core.meg.cohort import Cohort
from voxelsight.core.meg.preparation import Subject
from voxelsight.core.meg.settings import MegSettings
from voxelsight.core.meg.trials import Trials, joined_labels

_N_FOLDS = 5
_LEAST_TO_TRAIN = 3
_LEAST_WITHIN = 20
_ONLY_ACROSS = ("stacking",)


@dataclass(frozen=True)
class Fold:
    """The subject to test, by position; and which of its trials, unless it is left out whole."""

    subject: int
    test: Indices | None = None

    def split(self, subjects: Sequence[Subject]) -> tuple[list[Trials], Trials]:
        """The training trials, and the test trials without their labels."""
        own = subjects[self.subject]
        if self.test is None:
            others = [one.trials for one in subjects if one is not own]
            train, test = [one for one in others if one.labels is not None], own.trials
        else:
            rest = np.setdiff1d(np.arange(len(own.trials)), self.test)
            train, test = [own.trials.only(rest)], own.trials.only(self.test)
        if np.bincount(joined_labels(train), minlength=2).min() < _LEAST_TO_TRAIN:
            raise InputError(
                f"{own.recording.source}: testing {own.recording.name} leaves under "
                f"{_LEAST_TO_TRAIN} trials of a class to train on. Add trials, runs or subjects."
            )
        return train, test.unlabelled()


def evaluated(cohort: Cohort, settings: MegSettings) -> MegSettings:
    """Fill in the evaluation: within subjects if they have runs or are under three, else across."""
    labelled = cohort.labelled
    if settings.evaluation:
        return settings
    if settings.relabel or settings.method in _ONLY_ACROSS:
        return settings.but(evaluation="across")
    has_runs = any(one.runs is not None and len(set(one.runs)) > 1 for one in labelled)
    is_possible = all(one.n_trials >= _LEAST_WITHIN for one in labelled)
    is_within = len(labelled) == 1 or (is_possible and (has_runs or len(labelled) < 3))
    return settings.but(evaluation="within" if is_within else "across")


def check_evaluation(cohort: Cohort, settings: MegSettings) -> None:
    """Refuse, before any signal is read, what cannot be done."""
    if settings.evaluation == "across":
        check_training_subjects(cohort, settings, n_left_out=1)
        cohort.check_distinct_people()
    elif settings.method in _ONLY_ACROSS:
        raise InputError(f"{settings.method} combines subjects, so evaluate it across subjects.")
    for one in cohort.labelled:
        if one.n_trials < _LEAST_WITHIN and (settings.evaluation == "within" or settings.relabel):
            what = "relabelling" if settings.relabel else "decoding within a subject"
            raise InputError(
                f"{one.source}: {one.name} has {one.n_trials} trials, and {what} needs "
                f"{_LEAST_WITHIN}. Evaluate across subjects without relabelling, or add trials."
            )


def check_training_subjects(cohort: Cohort, settings: MegSettings, n_left_out: int) -> None:
    least = n_left_out + (2 if settings.method in _ONLY_ACROSS else 1)
    if len(cohort.labelled) < least:
        raise InputError(
            f"{cohort.labelled[0].source}: {settings.method} across subjects needs {least} "
            f"labelled subjects, not {len(cohort.labelled)}. Give a folder with one file a subject."
        )


def make_folds(subjects: Sequence[Subject], evaluation: str | None) -> tuple[list[Fold], str]:
    """The folds, and the name of the scheme."""
    if evaluation == "across":
        return [Fold(number) for number in range(len(subjects))], "leave-one-subject-out"
    folds, schemes = [], set()
    for number, subject in enumerate(subjects):
        tests, scheme = _own_folds(subject)
        folds += [Fold(number, test) for test in tests]
        schemes.add(scheme)
    return folds, f"within-subject, {' or '.join(sorted(schemes))}"


def _own_folds(subject: Subject) -> tuple[list[Indices], str]:
    runs = [] if subject.runs is None else sorted(set(subject.runs.tolist()), key=natural_order)
    if len(runs) > 1:
        return [np.flatnonzero(subject.runs == run) for run in runs], "leave-one-run-out"
    # Neighbouring trials share their noise, so each class is cut in order, without shuffling.
    by_class = [np.flatnonzero(subject.trials.classes == label) for label in (0, 1)]
    parts = zip(*(np.array_split(trials, _N_FOLDS) for trials in by_class), strict=True)
    tests = [np.sort(np.concatenate(part)) for part in parts]
    return [test for test in tests if len(test)], f"{_N_FOLDS} consecutive folds"
