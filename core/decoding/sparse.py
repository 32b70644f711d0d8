"""Sparse linear regression with automatic relevance determination.

The model is ``y = Xw + noise`` with noise variance ``s`` and ``w_j ~ N(0, s a_j)``. One step
of the Kamitani lab's algorithm, from ``a_j = 1 / mean(X^2)``, is::

    S = inv(X'X + diag(1 / a));  w = S X'y;  g_j = 1 - S_jj / a_j;  s = (y'y - w'X'y) / N
    a_j <- a_j * sqrt(w_j^2 / (s g_j a_j))

and a voxel is dropped for good once ``a_j / max(a) <= 1e-10``. Two things make it faster
here. A voxel with almost no prior variance is dormant: it stays out of the factorisation but
keeps being updated, so it can wake. And once the weights have settled, two steps are taken
at once.
"""

import numpy as np
from joblib import Parallel, cpu_count, delayed
from scipy.linalg import cholesky, get_lapack_funcs, solve_triangular
from threadpoolctl import threadpool_limits

from voxelsight.core.arrays import Floats, Indices, Precision
from voxelsight.core.errors import ComputationError
from voxelsight.core.progress import Progress, silent

_PRUNE_BELOW = 1e-10
_N_SINGLE_STEPS = 20
_UPDATES_PER_ROUND = 4
# These three bound a_j |x_j|^2, the prior variance of a voxel's part of y in units of the noise.
_DORMANT_BELOW = 3e-2
_FLOAT32_BELOW = 2e3
_CEILING = 1e11
_MIN_UNITS_FOR_PROCESSES = 32
_UNITS_PER_TASK = 8


def solve_sparse_units(
    voxels: Floats, targets: Floats, selected: Indices, n_steps: int, progress: Progress = silent
) -> Floats:
    """Fit every unit on its selected voxels. Returns shape (n_units, n_selected)."""
    by_voxel = np.ascontiguousarray(voxels.T)
    n_units = len(selected)
    batches = [slice(at, at + _UNITS_PER_TASK) for at in range(0, n_units, _UNITS_PER_TASK)]
    # SciPy's LAPACK calls hold the interpreter lock, so threads would take turns.
    n_jobs = cpu_count() if n_units >= _MIN_UNITS_FOR_PROCESSES else 1
    solved = []
    for weights in Parallel(n_jobs, return_as="generator")(
        delayed(_solve_batch)(by_voxel, targets[:, batch], selected[batch], n_steps)
        for batch in batches
    ):
        solved.append(weights)
        progress(len(solved) / len(batches), "Fitting sparse regressions")
    return np.vstack(solved)


def _solve_batch(by_voxel: Floats, targets: Floats, selected: Indices, n_steps: int) -> Floats:
    with threadpool_limits(1):
        return np.stack(
            [
                sparse_weights(np.asarray(by_voxel[chosen]), target, n_steps)
                for chosen, target in zip(selected, targets.T, strict=True)
            ]
        )


def sparse_weights(by_voxel: Floats, target: Floats, n_steps: int) -> Floats:
    """Fit one centred unit on z-scored voxels of shape (n_voxels, n_trials)."""
    weights = np.zeros(len(by_voxel))
    energies = np.einsum("ij,ij->i", by_voxel, by_voxel)
    alive = np.flatnonzero(energies)
    if not len(alive) or not target.any():
        return weights
    n_trials = len(target)
    priors = np.full(len(by_voxel), n_trials / energies.mean())
    gram = by_voxel @ by_voxel.T if len(by_voxel) < 4 * n_trials else None
    moments = by_voxel @ target
    n_done = 0
    while n_done < n_steps and len(alive):
        strengths = priors[alive] * energies[alive]
        is_awake = strengths >= min(_DORMANT_BELOW, strengths.max())
        alive = np.concatenate([alive[is_awake], alive[~is_awake]])
        n_awake = int(is_awake.sum())
        posterior: _Primal | _Dual
        if gram is None or n_awake >= n_trials:
            posterior = _Dual(by_voxel[alive], target)
        else:
            precision: Precision = np.float32 if strengths.max() < _FLOAT32_BELOW else np.float64
            rows = gram[alive[:n_awake]].take(alive, axis=1).astype(precision, copy=False)
            posterior = _Primal(rows, moments[alive], energies[alive], float(target @ target))
        current = priors[alive]
        for _ in range(_UPDATES_PER_ROUND):
            stride = min(1 if n_done < _N_SINGLE_STEPS else 2, n_steps - n_done)
            means, gains, residual = posterior.update(current)
            noise = max(residual, 1e-15 * float(target @ target)) / n_trials
            current = current * (means**2 / (noise * gains * current)) ** (stride / 2)
            current = np.minimum(current, _CEILING / energies[alive])
            is_kept = current > _PRUNE_BELOW * current.max()
            n_done += stride
            if not is_kept[:n_awake].all() or n_done == n_steps:
                break
            current[~is_kept] = np.finfo(np.float32).tiny
        priors[alive] = current
        weights[alive] = means * is_kept
        alive = alive[is_kept]
    return weights


class _Primal:
    """Posterior through the awake voxels' Gram matrix; ``rows`` is (n_awake, n_alive)."""

    def __init__(self, rows: Floats, moments: Floats, energies: Floats, total: float) -> None:
        self._n_awake = n_awake = len(rows)
        self._gram = np.asfortranarray(rows[:, :n_awake])
        self._to_dormant = np.ascontiguousarray(rows[:, n_awake:])
        self._moments, self._total = moments.astype(rows.dtype), total
        self._dormant_energies = energies[n_awake:]
        self._dormant_novelty: Floats | None = None
        self._potrf, self._trtri = get_lapack_funcs(("potrf", "trtri"), (self._gram,))

    def update(self, priors: Floats) -> tuple[Floats, Floats, float]:
        """Return ``w``, ``g`` and ``y'y - w'X'y``."""
        awake, dormant = priors[: self._n_awake], priors[self._n_awake :]
        system = self._gram.copy(order="F")
        system.flat[:: self._n_awake + 1] += 1 / awake
        factor, failure = self._potrf(system, lower=True, overwrite_a=True)
        if failure:
            raise ComputationError("Sparse regression became unstable. Use ridge on these voxels.")
        inverse, _ = self._trtri(factor, lower=True, overwrite_c=True)
        means = (inverse @ self._moments[: self._n_awake]) @ inverse
        gains = 1 - np.einsum("ij,ij->j", inverse, inverse) / awake
        if self._dormant_novelty is None:  # changes slowly, so once a round is enough
            explained = ((inverse @ self._to_dormant) ** 2).sum(axis=0)
            self._dormant_novelty = np.maximum(
                self._dormant_energies - explained, self._dormant_energies / _CEILING
            )
        unexplained = self._moments[self._n_awake :] - means @ self._to_dormant
        variances = dormant / (1 + dormant * self._dormant_novelty)
        residual = self._total - means @ self._moments[: self._n_awake] - variances @ unexplained**2
        floor = 10 * np.finfo(system.dtype).eps
        return (
            np.concatenate([means, variances * unexplained]),
            np.concatenate([np.maximum(gains, floor), variances * self._dormant_novelty]),
            float(residual),
        )


class _Dual:
    """Posterior through the trials' covariance, for more voxels than trials."""

    def __init__(self, by_voxel: Floats, target: Floats) -> None:
        self._by_voxel = by_voxel
        self._right = np.vstack([by_voxel, target]).T

    def update(self, priors: Floats) -> tuple[Floats, Floats, float]:
        scaled = self._by_voxel * np.sqrt(priors)[:, None]
        covariance = scaled.T @ scaled + np.eye(scaled.shape[1])
        factor = cholesky(covariance, lower=True, check_finite=False)
        whitened = solve_triangular(factor, self._right, lower=True, check_finite=False)
        voxels, target = whitened[:, :-1], whitened[:, -1]
        gains = priors * np.einsum("ij,ij->j", voxels, voxels)
        return priors * (target @ voxels), gains, float(target @ target)
