"""From the folds' scores to each subject's accuracy and AUC, and their means."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.arrays import Indices
from voxelsight.core.evaluation import shares
from voxelsight.core.meg.folds import Fold
from voxelsight.core.meg.preparation import Subject

_UNEVEN = 0.1
_BLOCK_TRIALS = 20
_FEW_TRIALS = 20


def by_trial(
    subjects: Sequence[Subject], folds: Sequence[Fold], fold_scores: Sequence[NDArray[Any]]
) -> dict[str, NDArray[Any]]:
    """One row for each tested trial, in the order of the files."""

    def columns(number: int, fold: Fold) -> dict[str, Indices]:
        subject = subjects[fold.subject]
        tested = np.arange(len(subject.trials)) if fold.test is None else fold.test
        return {
            "subject": np.full(len(tested), fold.subject),
            "trial": subject.numbers[tested],
            "fold": np.full(len(tested), number),
            "label": subject.trials.classes[tested],
        }

    parts = [columns(number, fold) for number, fold in enumerate(folds)]
    table: dict[str, NDArray[Any]] = {
        key: np.concatenate([part[key] for part in parts]) for key in parts[0]
    }
    table["score"] = np.concatenate(fold_scores)
    order = np.lexsort((table["trial"], table["subject"]))
    return {key: column[order] for key, column in table.items()}


def scored(
    subjects: Sequence[Subject], trials: dict[str, NDArray[Any]], recentre: bool
) -> dict[str, Any]:
    accuracies, aucs, rows = [], [], []
    for number, subject in enumerate(subjects):
        own = trials["subject"] == number
        labels, values = trials["label"][own], trials["score"][own]
        is_correct = (values > 0) == labels
        crossed = len(np.unique(trials["fold"][own])) > 1
        is_forced_pair = recentre and len(labels) == 2
        accuracies.append(shares.accuracy(is_correct, 1 if is_forced_pair else None))
        aucs.append(shares.folded_auc(labels, values, trials["fold"][own]))
        rows.append(
            {
                "name": subject.recording.name,
                **shares.as_facts("accuracy", accuracies[-1].estimate(crossed)),
                **shares.as_facts("auc", aucs[-1].estimate(crossed)),
                "balanced_accuracy": float(
                    np.mean([is_correct[labels == c].mean() for c in (0, 1)])
                ),
                "chance": float(np.bincount(labels).max() / len(labels)),
                "n_correct": int(is_correct.sum()),
                "n_trials": len(labels),
            }
        )
    table = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    return {
        **shares.as_facts("accuracy", shares.over_subjects(accuracies)),
        **shares.as_facts("auc", shares.over_subjects(aucs)),
        **{key: float(table[key].mean()) for key in ("balanced_accuracy", "chance")},
        **{key: int(table[key].sum()) for key in ("n_correct", "n_trials")},
        "intervals_over": "subjects and trials" if len(rows) >= shares.LEAST_SUBJECTS else "trials",
        "subjects": rows,
    }


def caveats(subjects: Sequence[Subject], method: str, recentre: bool) -> list[str]:
    """Where the design makes the scores mean less than they seem to."""
    blocks = [
        len(one.trials) / (1 + np.count_nonzero(np.diff(one.trials.classes))) for one in subjects
    ]
    shares = np.array([subject.trials.classes.mean() for subject in subjects])
    possible = {
        "The winner's model fits filters to each subject alone, which takes many more trials "
        "than these have.": method == "winner"
        and min(len(one.trials) for one in subjects) < _FEW_TRIALS,
        "The classes come in long blocks. If they were recorded in that order, slow drifts alone "
        "can tell them apart.": max(blocks) >= _BLOCK_TRIALS,
        "With one trial of each class, re-centring makes a subject one forced choice: its two "
        "trials are mostly both right or both wrong. Compare with the result without adapting.": (
            recentre and any(len(subject.trials) == 2 for subject in subjects)
        ),
        "The classes are unequal in size, so read the AUC or the balanced accuracy.": (
            np.abs(shares - 0.5).max() > _UNEVEN
        ),
        "Re-centring assumes that all subjects have the same class shares, and these do not.": (
            recentre and np.ptp(shares) > _UNEVEN
        ),
    }
    return [caveat for caveat, applies in possible.items() if applies]
