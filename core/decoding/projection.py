"""The part of feature space in which decoded features and candidates are correlated."""

from dataclasses import dataclass

import numpy as np

from voxelsight.core.arrays import Floats, unit_rows

_VARIANCE_KEPT = 0.9
_MIN_COMPONENTS, _MAX_COMPONENTS = 10, 200
_RANK_TOLERANCE = 1e-10
_ROWS_PER_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Projection:
    """Maps features to vectors whose dot products are Pearson correlations.

    A linear decoder can only predict mixtures of its training features. Against whole
    candidates it therefore favours the training categories, of which nothing lies outside
    that span. Projecting both sides onto the span's main axes removes the advantage.

    Attributes
    ----------
    origin : array of shape (n_units,)
    axes : array of shape (n_components, n_units)
        With no components, raw features are correlated.
    """

    origin: Floats
    axes: Floats

    @classmethod
    def none(cls, n_units: int) -> "Projection":
        return cls(np.zeros(n_units, np.float32), np.zeros((0, n_units), np.float32))

    @classmethod
    def fit(cls, weighted: Floats, origin: Floats, weights: Floats) -> "Projection":
        """Find the axes of ``weighted``, the training ``(features - origin) * weights``."""
        rows = weighted - weighted.mean(axis=1, keepdims=True)
        variances, vectors = (part[..., ::-1] for part in np.linalg.eigh(rows @ rows.T))
        enough = int(np.searchsorted(np.cumsum(variances), _VARIANCE_KEPT * variances.sum())) + 1
        rank = int((variances > _RANK_TOLERANCE * variances[0]).sum())
        n_kept = min(max(enough, _MIN_COMPONENTS), _MAX_COMPONENTS, rank)
        axes = (vectors[:, :n_kept] / np.sqrt(variances[:n_kept])).T @ rows
        return cls(origin.astype(np.float32), (axes * weights).astype(np.float32))

    def __call__(self, features: Floats) -> Floats:
        if not len(self.axes):
            return unit_rows(features)
        scores: Floats = (features - self.origin) @ self.axes.T
        lengths = np.linalg.norm(scores, axis=1, keepdims=True)
        return scores / np.where(lengths > 0, lengths, 1)

    def correlate(self, projected: Floats, features: Floats) -> Floats:
        """Correlate vectors that are already projected with each row of ``features``."""
        starts = range(0, len(features), _ROWS_PER_BLOCK)
        return np.hstack([projected @ self(features[at : at + _ROWS_PER_BLOCK]).T for at in starts])
