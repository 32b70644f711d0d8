"""Means and differences with 95% intervals over both raters and stimuli.

A version's mean is the mean over stimuli of each picture's mean score. Its variance is that
between stimuli, plus what the raters add to it: the two-way cluster-robust form, which for a
complete table equals the crossed random-effects ANOVA's (MS_stimuli + MS_raters - MS_error) / N.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

from voxelsight.core.arrays import Floats

_UPPER = 0.975
_NO_VARIANCE = 1e-20


@dataclass(frozen=True)
class Estimate:
    """A mean or a difference of means. Without an interval, the data are too few for one.

    Attributes
    ----------
    df : float, optional
        Satterthwaite's degrees of freedom.
    """

    mean: float
    n_raters: int
    n_stimuli: int
    n_scores: int
    low: float | None = None
    high: float | None = None
    standard_error: float | None = None
    df: float | None = None

    @property
    def p_value(self) -> float | None:
        """Two-sided, for a true value of zero."""
        if not self.standard_error:
            return None
        return float(2 * stdtr(self.df, -abs(self.mean) / self.standard_error))


def estimate_mean(
    scores: pd.DataFrame, version: str, top: float, is_share: bool
) -> Estimate | None:
    """Estimate one version's mean on a scale from 0 to ``top``.

    Parameters
    ----------
    scores : DataFrame
        Columns ``rater``, ``stimulus``, ``version`` and ``score``.
    is_share : bool
        Whether scores are right or wrong. The interval is then formed on the logit scale.
    """
    found = _combine(scores, {version: 1})
    if found is None or min(found.n_raters, found.n_stimuli) < 2:
        return found
    if is_share and not found.standard_error:  # all right or all wrong is not certainty
        low, high = wilson(np.array(found.mean), np.array(found.n_stimuli))
        return replace(found, low=float(low), high=float(high))
    if found.low is None or found.high is None:
        return found
    if is_share:
        reach = (found.high - found.mean) / (found.mean * (1 - found.mean))
        low, high = expit(logit(found.mean) + np.array([-reach, reach]))
        return replace(found, low=float(low), high=float(high))
    return replace(found, low=max(found.low, 0), high=min(found.high, top))


def estimate_difference(scores: pd.DataFrame, version: str, baseline: str) -> Estimate | None:
    """Estimate ``version`` less ``baseline``, paired within the stimuli that have both."""
    return _combine(scores, {version: 1, baseline: -1})


def wilson(shares: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Wilson's score interval for shares of independent answers."""
    spread = ndtri(_UPPER) ** 2 / counts
    centre = (shares + spread / 2) / (1 + spread)
    reach = np.sqrt(spread * shares * (1 - shares) + spread**2 / 4) / (1 + spread)
    return np.clip(centre - reach, 0, shares), np.clip(centre + reach, shares, 1)


def picture_means(scores: pd.DataFrame, top: float, is_share: bool) -> pd.DataFrame:
    """Each picture's mean over its raters, with Wilson's interval for shares and t's otherwise."""
    cells = scores.groupby(["version", "stimulus"], observed=True)["score"]
    table = cells.agg(mean="mean", sd="std", n_raters="size").reset_index()
    means, counts = table["mean"].to_numpy(float), table["n_raters"].to_numpy(float)
    sds = table.pop("sd").to_numpy(float)
    if is_share:
        low, high = wilson(means, counts)
    else:
        reach = np.where(sds > 0, stdtrit(counts - 1, _UPPER) * sds / np.sqrt(counts), np.nan)
        low, high = np.clip(means - reach, 0, top), np.clip(means + reach, 0, top)
    return table.assign(low=low, high=high)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjust for testing them all. A test that could not be made still counts as one."""
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    ranked = sorted((p, at) for at, p in enumerate(p_values) if p is not None)
    for rank, (p, at) in enumerate(ranked):
        adjusted[at] = floor = min(max(floor, (len(p_values) - rank) * p), 1)
    return adjusted


def _combine(scores: pd.DataFrame, signs: Mapping[str, int]) -> Estimate | None:
    """Estimate a signed sum of versions' means."""
    chosen = scores[scores["version"].isin(list(signs))]
    paired = chosen.groupby("stimulus", observed=True)["version"].transform("nunique") == len(signs)
    chosen = chosen[paired]
    if chosen.empty:
        return None
    raters, stimuli = (pd.factorize(chosen[column])[0] for column in ("rater", "stimulus"))
    versions, names = pd.factorize(chosen["version"])
    values, sign = chosen["score"].to_numpy(float), np.array([signs[name] for name in names])
    n_raters, n_stimuli = int(raters.max()) + 1, int(stimuli.max()) + 1

    pictures = stimuli * len(signs) + versions
    sizes = np.bincount(pictures)
    means = (np.bincount(pictures, values) / sizes).reshape(n_stimuli, len(signs))
    by_stimulus = means @ sign
    estimate = Estimate(float(by_stimulus.mean()), n_raters, n_stimuli, len(values))
    if min(n_raters, n_stimuli) < 2:
        return estimate

    # What leaving each score out would change. A picture's only score is set against its version.
    size = sizes[pictures]
    expected = np.where(size > 1, means.ravel()[pictures], means.mean(axis=0)[versions])
    pulls = (
        sign[versions] * (values - expected) / n_stimuli / np.sqrt(np.maximum(size * (size - 1), 1))
    )
    meetings = pd.factorize(raters * n_stimuli + stimuli)[0]
    of_stimuli = by_stimulus.var(ddof=1) / n_stimuli
    of_raters = np.square(np.bincount(raters, pulls)).sum()
    of_both = np.square(np.bincount(meetings, pulls)).sum()

    shares = np.bincount(raters, 1 / size)
    effective_raters = shares.sum() ** 2 / np.square(shares).sum()
    n_groups = effective_raters / (len(values) / len(sizes))
    df_raters = max(effective_raters - max(n_groups, 1), 1)
    counted_twice = of_raters - (of_raters - of_both) * n_stimuli / (n_stimuli - 1)
    variance = max(of_stimuli + of_raters - counted_twice, of_raters)
    if variance < _NO_VARIANCE:
        return estimate
    df_stimuli = n_stimuli - 1
    doubt = of_stimuli**2 * df_raters + of_raters**2 * df_stimuli + counted_twice**2
    df = max(variance**2 * df_raters * df_stimuli / doubt, min(df_raters, df_stimuli))
    error = float(np.sqrt(variance))
    reach = float(stdtrit(df, _UPPER)) * error
    return replace(
        estimate,
        low=estimate.mean - reach,
        high=estimate.mean + reach,
        standard_error=error,
        df=float(df),
    )
