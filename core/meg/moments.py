"""Sums over trials, from which any set of subjects' evoked responses and covariance follow.

Each subject's are computed once, so a fold only has to add them up.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.meg.trials import Trials

_RIDGE = 1e-2
_TRIALS_AT_ONCE = 64


@dataclass(frozen=True)
class Moments:
    """Weighted sums.

    Attributes
    ----------
    totals : array, shape (2,)
        The weights in each class.
    sums : array, shape (2, n_channels, n_times)
    products : array, shape (n_channels, n_channels)
    """

    totals: Floats
    sums: Floats
    products: Floats

    def evoked(self) -> Floats:
        return self.sums / self.totals[:, None, None]

    def covariance(self) -> Floats:
        """With a ridge on each channel's own scale, for data that SSS or ICA left singular."""
        covariance = self.products / self.totals.sum()
        variances = np.diag(covariance)
        ridged: Floats = covariance + np.diag(np.where(variances > 0, _RIDGE * variances, 1))
        return ridged


def pooled(subjects: Sequence[Trials]) -> Moments:
    parts = list(map(own_moments, subjects))
    return Moments(
        np.sum([part.totals for part in parts], axis=0),
        np.sum([part.sums for part in parts], axis=0),
        np.sum([part.products for part in parts], axis=0),
    )


def own_moments(trials: Trials) -> Moments:
    return trials.remember("moments", lambda: labelled_as(trials, trials.classes))


def labelled_as(trials: Trials, labels: Indices) -> Moments:
    """The moments that the trials would have with these labels."""
    members = (labels == np.arange(2)[:, None]) * weights(trials)
    sums = np.tensordot(members.astype(np.float32), trials.signals, axes=1)
    products = trials.remember("products", lambda: _products(trials))
    return Moments(members.sum(axis=1), sums.astype(np.float64), products)


def weights(trials: Trials) -> Floats:
    """The inverse of each trial's power, so that artefacts count for little. At most 2."""

    def compute() -> Floats:
        powers = np.einsum("nct,nct->nc", trials.signals, trials.signals).astype(np.float64)
        usual = np.median(powers, axis=0)
        relative = (powers[:, usual > 0] / usual[usual > 0]).mean(axis=1)
        inverse: Floats = 1 / np.maximum(relative / np.median(relative), 0.5)
        return inverse

    return trials.remember("weights", compute)


def _products(trials: Trials) -> Floats:
    _, n_channels, n_times = trials.signals.shape
    roots = np.sqrt(weights(trials) / n_times).astype(np.float32)[:, None, None]
    products = np.zeros((n_channels, n_channels))
    for start in range(0, len(trials), _TRIALS_AT_ONCE):
        part = slice(start, start + _TRIALS_AT_ONCE)
        rows = (trials.signals[part] * roots[part]).swapaxes(0, 1).reshape(n_channels, -1)
        products += rows @ rows.T
    return products
