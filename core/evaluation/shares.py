"""Accuracy and AUC, with 95% intervals that stay honest at perfect scores and few subjects."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.evaluation.intervals import Estimate

LEAST_SUBJECTS = 3
"""From this many subjects on, intervals also cover how subjects differ."""

_Z = NormalDist().inv_cdf(0.975)
_GRID = np.linspace(0, 1, 10_001)


@dataclass(frozen=True)
class Share:
    """An observed share, with its sampling variance at each true value from 0 to 1."""

    value: float
    variances: Floats

    def estimate(self, crossed: bool = False) -> Estimate:
        """The score interval: Wilson's for an accuracy, and Newcombe's (2006) for an AUC.

        ``crossed`` trials also trained each other's decoders. Near chance, a lucky likeness of
        two then counts twice, which doubles the variance.
        """
        is_plausible = (_GRID - self.value) ** 2 <= _Z**2 * self.variances * (1 + crossed)
        plausible = np.append(_GRID[is_plausible], self.value)
        return Estimate(self.value, float(plausible.min()), float(plausible.max()))


def accuracy(is_correct: NDArray[np.bool_], n_independent: int | None = None) -> Share:
    return Share(
        float(np.mean(is_correct)), _GRID * (1 - _GRID) / (n_independent or len(is_correct))
    )


def auc(labels: Indices, scores: Floats) -> Share:
    """The chance that a trial of class 1 scores above one of class 0; ties count half."""
    first, second = np.sort(scores[labels == 0]), scores[labels == 1]
    n_first, n_second = len(first), len(second)
    wins = (first.searchsorted(second, "left") + first.searchsorted(second, "right")).sum() / 2
    overlap = ((n_first + n_second) / 2 - 1) * ((1 - _GRID) / (2 - _GRID) + _GRID / (1 + _GRID))
    n_pairs = n_first * n_second
    return Share(float(wins / n_pairs), _GRID * (1 - _GRID) * (1 + overlap) / n_pairs)


def folded_auc(labels: Indices, scores: Floats, folds: Indices) -> Share:
    """The mean over folds, whose models have scales of their own.

    If any fold lacks a class, as in a block design, all the folds' scores are pooled.
    """
    members = [folds == fold for fold in np.unique(folds)]
    if any(len(np.unique(labels[member])) < 2 for member in members):
        return auc(labels, scores)
    return mean_of([auc(labels[member], scores[member]) for member in members])


def mean_of(shares: Sequence[Share]) -> Share:
    variances = np.sum([share.variances for share in shares], axis=0) / len(shares) ** 2
    return Share(float(np.mean([share.value for share in shares])), variances)


def over_subjects(shares: Sequence[Share]) -> Estimate:
    """The mean, with the interval over trials, widened to Student's interval over subjects."""
    if len(shares) < LEAST_SUBJECTS:
        return mean_of(shares).estimate(crossed=True)
    return _widened_to_student(shares, variance_factor=1)


def over_runs(shares: Sequence[Share]) -> Estimate:
    """The same over runs left out in turn, which train on each other and so vary together."""
    return _widened_to_student(shares, variance_factor=2)


def as_facts(name: str, estimate: Estimate) -> dict[str, object]:
    return {name: estimate.mean, f"{name}_interval": [estimate.low, estimate.high]}


def _widened_to_student(shares: Sequence[Share], variance_factor: float) -> Estimate:
    from scipy.special import stdtrit

    mean, low, high = mean_of(shares).estimate(crossed=True)
    variance = variance_factor * np.var([share.value for share in shares], ddof=1) / len(shares)
    margin = float(stdtrit(len(shares) - 1, 0.975) * np.sqrt(variance))
    return Estimate(mean, max(min(low, mean - margin), 0.0), min(max(high, mean + margin), 1.0))
