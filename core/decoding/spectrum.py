"""Ridge regression on all inputs, for every penalty from one eigendecomposition."""

import numpy as np
from scipy.linalg import eigh

from voxelsight.core.arrays import Floats

_RELATIVE_PENALTIES = np.logspace(-4, 3, 29)
_RANK_TOLERANCE = 1e-12


class Spectrum:
    """The principal axes of centred inputs of shape (n_samples, n_inputs).

    Targets given to the methods must be centred too, of shape (n_samples, n_targets).

    Attributes
    ----------
    penalties : array
        The penalties tried, from 1e-4 to 1e3 times the mean squared length of a sample.
    """

    def __init__(self, inputs: Floats) -> None:
        self._inputs = inputs = np.asarray(inputs, np.float64)
        is_wide = inputs.shape[1] >= len(inputs)
        values, vectors = eigh(inputs @ inputs.T if is_wide else inputs.T @ inputs, driver="evd")
        kept = values > _RANK_TOLERANCE * max(values[-1], 0)
        self._values, vectors = values[kept], vectors[:, kept]
        self._axes = vectors if is_wide else inputs @ (vectors / np.sqrt(self._values))
        self.penalties = _RELATIVE_PENALTIES * (self._values.sum() / len(inputs) or 1)

    def unexplained(self, targets: Floats) -> Floats:
        """Generalised cross-validation's estimate of each target's summed squared error.

        With ``H`` the hat matrix and ``m = n_samples - 1`` it is
        ``|y - Hy|^2 / (1 - trace(H) / m)^2`` (Golub, Heath & Wahba 1979).

        Returns
        -------
        array of shape (n_penalties, n_targets)
        """
        along = (self._axes.T @ targets) ** 2
        n_free = len(targets) - 1
        n_outside = n_free - len(self._values)
        outside = np.einsum("ij,ij->j", targets, targets, dtype=np.float64) - along.sum(axis=0)
        left = self.penalties[:, None] / (self._values + self.penalties[:, None])
        residual = left**2 @ along + (np.maximum(outside, 0) if n_outside > 0 else 0)
        return np.asarray(residual * (n_free / (left.sum(axis=1) + n_outside))[:, None] ** 2)

    def best_penalty(self, targets: Floats) -> float:
        return float(self.penalties[self.unexplained(targets).sum(axis=1).argmin()])

    def explained(self, targets: Floats) -> Floats:
        """Each target's cross-validated R², at the one penalty that suits them all best."""
        errors = self.unexplained(targets)
        totals = np.einsum("ij,ij->j", targets, targets, dtype=np.float64)
        best = errors[errors.sum(axis=1).argmin()]
        return np.asarray(1 - np.divide(best, totals, out=np.ones_like(best), where=totals > 0))

    def principal_axes(self) -> tuple[Floats, Floats]:
        """Unit directions of shape (n_inputs, rank), and the inputs' variance along each."""
        directions = self._inputs.T @ self._axes / np.sqrt(self._values)
        return directions, self._values / len(self._inputs)

    def weights(self, targets: Floats, penalty: float) -> Floats:
        """Minimise ``|Y - XW|^2 + penalty |W|^2``. Returns shape (n_targets, n_inputs)."""
        shrunk = (self._axes.T @ targets) / (self._values + penalty)[:, None]
        return np.asarray(shrunk.T @ (self._axes.T @ self._inputs))
