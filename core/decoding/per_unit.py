"""Least squares and ridge in which every unit has its own selection of voxels.

Voxels are z-scored and targets centred throughout.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from voxelsight.core.arrays import Floats, Indices, Precision
from voxelsight.core.decoding.cholesky import cholesky_solver
from voxelsight.core.errors import ComputationError

_UNITS_PER_BLOCK = 1024
_MAX_SHARED_GRAM_BYTES = 1_300_000_000
# How much a system may magnify rounding errors and still be solved in float32.
_FLOAT32_MAGNIFICATION = 100
# Relative to the Gram diagonal. It turns a singular system into its minimum-norm solution.
_JITTER = 1e-11
_N_REFINEMENTS = 3
_N_PILOT_UNITS = 8


def select_voxels(voxels: Floats, targets: Floats, n_selected: int) -> tuple[Indices, Floats]:
    """Find the voxels with the largest absolute correlation with each unit.

    This runs in float64, because rounding would swap voxels at the edge of a selection.

    Returns
    -------
    selected : array of shape (n_units, n_selected)
        Voxel columns, ascending.
    moments : array of shape (n_units, n_selected)
        Their dot products with the unit.
    """
    selected, moments = [], []
    for start in range(0, targets.shape[1], _UNITS_PER_BLOCK):
        products = targets[:, start : start + _UNITS_PER_BLOCK].T @ voxels
        best = np.argpartition(np.abs(products), -n_selected, axis=1)[:, -n_selected:]
        selected.append(np.sort(best, axis=1))
        moments.append(np.take_along_axis(products, selected[-1], axis=1))
    return np.vstack(selected), np.vstack(moments)


def solve_units(
    voxels: Floats, targets: Floats, selected: Indices, moments: Floats, penalty: float
) -> Floats:
    """Minimise ``|y - Xw|^2 + penalty |w|^2`` for each unit over its selected voxels.

    Well-conditioned units are solved in float32 and the others in float64.

    Returns
    -------
    array of shape (n_units, n_selected)
    """
    n_units, n_selected = selected.shape
    if len(voxels) <= n_selected:
        by_voxel = np.ascontiguousarray(voxels.T)
        with _one_thread_a_unit() as pool:
            return np.stack(
                list(
                    pool.map(
                        lambda unit: _solve_dual(
                            by_voxel[selected[unit]], targets[:, unit], penalty
                        ),
                        range(n_units),
                    )
                )
            )
    weights = np.full(selected.shape, np.nan)
    pilot = np.arange(min(n_units, _N_PILOT_UNITS))
    _solve_primal(voxels, selected, moments, penalty, pilot, np.float32, weights)
    if np.isnan(weights[pilot, 0]).mean() < 0.5:
        rest = np.arange(len(pilot), n_units)
        _solve_primal(voxels, selected, moments, penalty, rest, np.float32, weights)
    unsolved = np.flatnonzero(np.isnan(weights[:, 0]))
    _solve_primal(voxels, selected, moments, penalty, unsolved, np.float64, weights)
    return weights


def held_out_errors(
    voxels: Floats, targets: Floats, held_out: Indices, n_selected: int, penalties: Sequence[float]
) -> Floats:
    """Select and fit without the held-out trials, and sum each penalty's squared error there."""
    is_train = ~np.isin(np.arange(len(voxels)), held_out)
    targets = targets - targets[is_train].mean(axis=0)
    selected, moments = select_voxels(voxels, targets * is_train[:, None], n_selected)
    is_wide = is_train.sum() <= n_selected

    def errors(unit: int) -> Floats:
        chosen = voxels.take(selected[unit], axis=1).astype(np.float32)
        train = chosen[is_train]
        centre = train.mean(axis=0)
        train -= centre
        gram = train @ train.T if is_wide else train.T @ train
        right = targets[is_train, unit] if is_wide else moments[unit]
        solutions = np.stack([cholesky_solver(gram.copy(), p)(right) for p in penalties], axis=1)
        predicted = (chosen[held_out] - centre) @ (train.T @ solutions if is_wide else solutions)
        return np.asarray(((predicted - targets[held_out, unit, None]) ** 2).sum(axis=0))

    with _one_thread_a_unit() as pool:
        return np.asarray(np.sum(list(pool.map(errors, range(targets.shape[1]))), axis=0))


def _solve_dual(by_voxel: Floats, target: Floats, penalty: float) -> Floats:
    return by_voxel @ _least_norm_solve(by_voxel.T @ by_voxel, target, penalty)


def _solve_primal(
    voxels: Floats,
    selected: Indices,
    moments: Floats,
    penalty: float,
    units: Indices,
    precision: Precision,
    weights: Floats,
) -> None:
    """Fill in the units' rows of ``weights``, but for those that float32 cannot solve well."""
    if not len(units):
        return
    gram_of = _gram_source(voxels, selected[units], precision)
    probe = np.random.default_rng(0).choice([-1.0, 1.0], selected.shape[1])

    def solve(position: int) -> None:
        unit = units[position]
        if precision is np.float64:
            weights[unit] = _least_norm_solve(gram_of(position), moments[unit], penalty)
            return
        solved = cholesky_solver(gram_of(position), penalty)(
            np.column_stack([moments[unit], probe])
        )
        magnification = len(voxels) * np.sqrt(np.mean(solved[:, 1].astype(float) ** 2))
        if magnification < _FLOAT32_MAGNIFICATION:
            weights[unit] = solved[:, 0]

    with _one_thread_a_unit() as pool:
        list(pool.map(solve, range(len(units))))


def _gram_source(
    voxels: Floats, selected: Indices, precision: Precision
) -> Callable[[int], Floats]:
    """Give each selection's Gram matrix, cut from a shared one where that is less work."""
    is_used = np.zeros(voxels.shape[1], dtype=bool)
    is_used[selected] = True
    positions = (np.cumsum(is_used) - 1)[selected]
    used = (voxels if is_used.all() else voxels[:, is_used]).astype(precision, copy=False)
    n_entries = used.shape[1] ** 2
    is_less_work = n_entries < selected.size * selected.shape[1]
    if is_less_work and n_entries * used.itemsize <= _MAX_SHARED_GRAM_BYTES:
        shared = used.T @ used
        return lambda unit: _submatrix(shared, positions[unit])
    by_voxel = np.ascontiguousarray(used.T)

    def own_gram(unit: int) -> Floats:
        chosen = by_voxel[positions[unit]]
        return np.asarray(chosen @ chosen.T)

    return own_gram


def _submatrix(symmetric: Floats, positions: Indices, band: int = 100) -> Floats:
    """Copy the upper triangle in bands of rows that stay in the processor's cache."""
    block = np.zeros((len(positions), len(positions)), symmetric.dtype)
    for start in range(0, len(positions), band):
        first = positions[start]
        rows = symmetric[positions[start : start + band], first:]
        block[start : start + band, start:] = rows.take(positions[start:] - first, axis=1)
    return block


def _least_norm_solve(gram: Floats, right: Floats, penalty: float) -> Floats:
    """Solve with a jitter, then refine its bias away wherever the system is not singular."""
    jitter = _JITTER * (gram.diagonal().max() or 1)
    solve = cholesky_solver(gram, penalty + jitter)
    solved = solve(right)
    for _ in range(_N_REFINEMENTS):
        solved = solve(right + jitter * solved)
    if not np.isfinite(solved).all():
        raise ComputationError("The regression has no stable solution. Use ridge, or fewer voxels.")
    return solved


@contextmanager
def _one_thread_a_unit() -> Iterator[ThreadPoolExecutor]:
    with threadpool_limits(1), ThreadPoolExecutor(cpu_count()) as pool:
        yield pool
