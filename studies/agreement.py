"""How well raters agree. Each function takes one score a row, and allows missing ones."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from voxelsight.core.arrays import Indices

ICC_FORMS = ("ICC(1,1)", "ICC(2,1)", "ICC(3,1)", "ICC(1,k)", "ICC(2,k)", "ICC(3,k)")
_NEAR_ZERO = 1e-9


def intraclass_correlations(
    targets: ArrayLike, raters: ArrayLike, scores: ArrayLike
) -> dict[str, float | None]:
    """Shrout and Fleiss's six coefficients; ``None`` where the scores do not define one.

    Variance components come from Henderson's method I, which for a complete table is the
    usual ANOVA. ``k`` is the harmonic mean of the number of raters of a target.
    """
    found: dict[str, float | None] = dict.fromkeys(ICC_FORMS)
    target, rater, values = _codes(targets), _codes(raters), np.asarray(scores, float)
    per_target, per_rater, n = np.bincount(target), np.bincount(rater), len(values)
    a, b = len(per_target), len(per_rater)
    if min(a, b) < 2 or n < a + b or np.ptp(values) == 0:
        return found
    values = values - values.mean()
    total = np.square(values).sum()
    between_targets = (np.bincount(target, values) ** 2 / per_target).sum()
    between_raters = (np.bincount(rater, values) ** 2 / per_rater).sum()
    k_a, k_b = np.square(per_target).sum() / n, np.square(per_rater).sum() / n
    expectations = [
        [n - k_a, a - k_b, a - 1],
        [b - k_a, n - k_b, b - 1],
        [n - k_a, n - k_b, n - 1],
    ]
    of_target, of_rater, error = np.linalg.solve(
        expectations, [between_targets, between_raters, total]
    )
    within = (total - between_targets) / (n - a)
    one_way = (between_targets - (a - 1) * within) / (n - k_a)
    parts = {1: (one_way, within), 2: (of_target, of_rater + error), 3: (of_target, error)}
    for model, (signal, noise) in parts.items():
        for unit, k in (("1", 1), ("k", a / (1 / per_target).sum())):
            if (whole := signal + max(noise, 0) / k) > _NEAR_ZERO * total / n:
                found[f"ICC({model},{unit})"] = float(signal / whole)
    return found


def krippendorff_alpha(targets: ArrayLike, scores: ArrayLike) -> float | None:
    """Alpha for interval data, which for right-or-wrong scores equals the nominal alpha."""
    target = _codes(targets)
    paired = np.bincount(target)[target] > 1
    target, values = _codes(target[paired]), np.asarray(scores, float)[paired]
    if not paired.any() or np.ptp(values) == 0:
        return None
    sizes = np.bincount(target)
    deviations = values - (np.bincount(target, values) / sizes)[target]
    within = (np.bincount(target, deviations**2) * sizes / (sizes - 1)).sum() / len(values)
    return float(1 - within / values.var(ddof=1))


def _codes(labels: ArrayLike) -> Indices:
    return np.asarray(pd.factorize(np.asarray(labels))[0], np.int64)
