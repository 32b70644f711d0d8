"""Uncertainty over stimuli."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from voxelsight.core.arrays import Floats

_N_RESAMPLES = 2000
_N_FLIPS = 9999


class Estimate(NamedTuple):
    """A mean with its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.3f} [{self.low:.3f}, {self.high:.3f}]"


def bootstrap_mean(per_stimulus: Floats, seed: int = 0) -> Estimate:
    """The mean, with the percentile interval of 2,000 resamples of the stimuli."""
    means = _resamples(len(per_stimulus), seed) @ per_stimulus / len(per_stimulus)
    low, high = np.quantile(means, [0.025, 0.975])
    return Estimate(float(per_stimulus.mean()), float(low), float(high))


def paired_p_value(differences: Floats, seed: int = 0) -> float:
    """Two-sided p for a mean difference of zero, from 9,999 random sign flips."""
    signs = _signs(len(differences), seed)
    as_extreme = np.abs(signs @ differences) >= abs(differences.sum()) * (1 - 1e-9)
    return float((as_extreme.sum() + 1) / (_N_FLIPS + 1))


@lru_cache(maxsize=4)
def _resamples(n_stimuli: int, seed: int) -> Floats:
    """How often each stimulus is drawn into each resample."""
    drawn = np.random.default_rng(seed).integers(n_stimuli, size=(_N_RESAMPLES, n_stimuli))
    cells = drawn + n_stimuli * np.arange(_N_RESAMPLES)[:, None]
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)


@lru_cache(maxsize=1)
def _signs(n_stimuli: int, seed: int) -> Floats:
    return np.random.default_rng(seed).integers(2, size=(_N_FLIPS, n_stimuli)) * 2.0 - 1
