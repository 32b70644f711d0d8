"""Ridge classifiers for many small neighbourhoods at once.

A fold's scatter matrix is that of all samples less that of its test run, and standardising only
changes the penalty on the diagonal. Solving it needs no labels. What comes out is a reader: the
matrix that turns each condition's sum of training patterns into scores of the test samples.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from voxelsight.core.arrays import Floats, Indices, Precision, centred
from voxelsight.core.errors import ComputationError
from voxelsight.core.mvpa.folds import Problem
from voxelsight.core.mvpa.samples import one_hot, recall_weights

CHOLESKY_WIDTH = 48
"""From this many members on, one call for each system beats NumPy's batched LU."""

_CACHED_VALUES = 120_000
_LABELLINGS_AT_ONCE = 128
_BLOCKS_WORTH_A_GATHER = 5  # for each member of a neighbourhood
_EXCLUDING_PENALTY = 1e20


class _Training(NamedTuple):
    """One fold's view of the features, which are in rows."""

    is_tested: Indices
    test: Floats
    removed: Floats
    penalties: Floats
    block_sums: Floats
    block_shares: Floats


class _Spheres(NamedTuple):
    members: Indices
    sizes: Indices

    def batches(self, values_each: int) -> Iterator[tuple[Indices, Indices]]:
        """Neighbourhoods of like size that fit the processor's cache, and their members."""
        order = np.argsort(self.sizes, kind="stable")
        step = max(_CACHED_VALUES // values_each, 1)
        for start in range(0, len(order), step):
            rows = order[start : start + step]
            yield rows, self.members[rows, : self.sizes[rows[-1]]]


def ridge_scores(problem: Problem, alpha: float, labellings: Indices, members: Indices) -> Floats:
    """Balanced accuracy of each neighbourhood, shape (n_neighbourhoods, n_labellings).

    Parameters
    ----------
    labellings : array of shape (n_labellings, n_blocks)
        The first is scored in double precision, and the others in single.
    members : array of shape (n_neighbourhoods, n_widest)
        Features, padded at the end with -1.
    """
    samples = problem.samples
    used, local = np.unique(members, return_inverse=True)
    features = np.ascontiguousarray(centred(samples.patterns[:, used])[0].T)
    features[used < 0] = 0
    spheres = _Spheres(local, np.count_nonzero(members >= 0, axis=1))
    by_sample = np.ascontiguousarray(features.T)
    folds = [_training(problem, alpha, by_sample, run) for run in samples.tested]
    is_uniform = all(np.allclose(f.penalties, folds[0].penalties, 1e-12, 0) for f in folds)
    solve = _downdated if is_uniform and folds[0].test.shape[1] < local.shape[1] else _solved
    readers = [np.zeros((len(local), fold.test.shape[1], local.shape[1])) for fold in folds]
    for rows, chosen in spheres.batches(local.shape[1] * max(local.shape[1], 16)):
        for reader, solved in zip(readers, solve(features[chosen], chosen, folds), strict=True):
            reader[rows, :, : chosen.shape[1]] = solved
    scores = np.zeros((len(local), len(labellings)))
    groups: list[tuple[slice, Precision]] = [(slice(1), np.float64)]
    for start in range(1, len(labellings), _LABELLINGS_AT_ONCE):
        groups.append((slice(start, start + _LABELLINGS_AT_ONCE), np.float32))
    for some, precision in groups:
        indicators = one_hot(labellings[some], len(samples.conditions)).astype(precision)
        for fold, reader in zip(folds, readers, strict=True):
            truths = labellings[some][:, samples.blocks[fold.is_tested]]
            scores[:, some] += _score(fold, reader, spheres, indicators, truths)
    return scores / len(folds)


def _training(problem: Problem, alpha: float, patterns: Floats, run: int) -> _Training:
    samples = problem.samples
    is_tested = samples.runs == run
    train, means = centred(patterns[~is_tested])
    variances = np.einsum("ij,ij->j", train, train) / len(train)
    penalties = alpha * (variances if problem.selection.standardise else 1)
    blocks, starts, sizes = np.unique(
        samples.blocks[~is_tested], return_index=True, return_counts=True
    )
    shares = np.zeros(len(samples.block_starts))
    shares[blocks] = sizes / len(train)
    sums = np.zeros((len(means), len(shares)))
    sums[:, blocks] = (train if len(blocks) == len(train) else np.add.reduceat(train, starts)).T
    is_kept = variances > problem.selection.min_variance
    sums[~is_kept] = 0
    test = np.ascontiguousarray(patterns[is_tested].T)
    return _Training(
        is_tested,
        test - means[:, None],
        np.column_stack([test, means * np.sqrt(len(train))]),
        np.where(is_kept, penalties, _EXCLUDING_PENALTY),
        sums,
        shares,
    )


def _solved(patterns: Floats, chosen: Indices, folds: list[_Training]) -> Iterator[Floats]:
    """Each fold's readers, from one solve a fold."""
    scatter = patterns @ patterns.mT
    for fold in folds:
        yield _solve(scatter, fold.removed[chosen], fold.penalties[chosen], fold.test[chosen])


def _downdated(patterns: Floats, chosen: Indices, folds: list[_Training]) -> Iterator[Floats]:
    """The same from one solve in all, by Woodbury's identity, where folds share their penalties."""
    removed = [fold.removed[chosen] for fold in folds]
    nothing, penalties = np.zeros((*chosen.shape, 1)), folds[0].penalties[chosen]
    solved = _solve(patterns @ patterns.mT, nothing, penalties, np.dstack(removed)).mT
    ends = np.cumsum([one.shape[2] for one in removed])
    for one, inverse_times in zip(removed, np.dsplit(solved, ends[:-1]), strict=True):
        n_test = one.shape[2] - 1
        centring = np.eye(n_test + 1, n_test)  # from the removed columns to the centred test run
        centring[-1] = -((patterns.shape[2] - n_test) ** -0.5)
        inner = np.eye(n_test + 1) - one.mT @ inverse_times
        yield np.linalg.solve(inner, centring).mT @ inverse_times.mT


def _solve(scatter: Floats, removed: Floats, penalties: Floats, right: Floats) -> Floats:
    """``right' (scatter - removed removed' + diag(penalties))^-1`` for each neighbourhood."""
    width = scatter.shape[1]
    if width < CHOLESKY_WIDTH:
        systems = removed @ removed.mT.copy()  # the copy selects the faster routine
        np.subtract(scatter, systems, out=systems)
        systems.reshape(len(systems), -1)[:, :: width + 1] += penalties
        return np.linalg.solve(systems.mT, right).mT
    from scipy.linalg.blas import dsyrk
    from scipy.linalg.lapack import dposv

    solved, system = right.mT.copy(), np.empty((width, width))
    diagonal = system.reshape(-1)[:: width + 1]
    for whole, part, penalty, rows in zip(scatter, removed, penalties, solved, strict=True):
        system[:] = whole
        diagonal += penalty
        lower = dsyrk(-1, part.T, 1, system.T, trans=1, lower=1, overwrite_c=1)
        _, rows.T[:], failure = dposv(lower, rows.T, lower=1, overwrite_a=1, overwrite_b=1)
        if failure:
            raise ComputationError("A neighbourhood's ridge has no stable solution. Raise alpha.")
    return solved


def _score(
    fold: _Training, reader: Floats, spheres: _Spheres, indicators: Floats, truths: Indices
) -> Floats:
    n_labellings = len(truths)
    shape = (truths.shape[1], *indicators.shape[1:])
    vote, values_each = _voter(fold, spheres, indicators)
    samples, labellings = np.ogrid[: shape[0], :n_labellings]
    true_cells = np.ravel_multi_index((samples, truths.T, labellings), shape)
    weights = recall_weights(truths).T
    scores = np.empty((len(reader), n_labellings))
    for rows, chosen in spheres.batches(values_each):
        votes = vote(reader[rows, :, : chosen.shape[1]], chosen)
        best = votes.reshape(len(rows), *shape).max(axis=2)
        hits = votes.reshape(len(rows), -1).take(true_cells, axis=1) == best
        scores[rows] = np.einsum("stp,tp->sp", hits, weights)
    return scores


def _voter(
    fold: _Training, spheres: _Spheres, indicators: Floats
) -> tuple[Callable[[Floats, Indices], Floats], int]:
    """The cheaper order in which to multiply reader, block sums and labels, and its footprint."""
    n_blocks, n_conditions, n_labellings = indicators.shape
    flat = indicators.reshape(n_blocks, -1)
    # Of equal scores the first condition's wins, as with argmax.
    ranks = 4 * np.finfo(flat.dtype).eps * np.arange(n_conditions).repeat(n_labellings)
    offsets = (fold.block_shares @ flat - ranks).astype(flat.dtype)
    width, n_test = spheres.members.shape[1], fold.test.shape[1]
    if n_labellings > 1 and n_blocks < _BLOCKS_WORTH_A_GATHER * width:

        def by_blocks(readers: Floats, chosen: Indices) -> Floats:
            hat = (readers @ fold.block_sums[chosen]).astype(flat.dtype)
            votes: Floats = hat.reshape(-1, n_blocks) @ flat
            votes += offsets
            return votes

        return by_blocks, n_test * len(offsets) // 2
    class_sums = (fold.block_sums @ flat).astype(flat.dtype)

    def by_classes(readers: Floats, chosen: Indices) -> Floats:
        votes: Floats = readers.astype(flat.dtype) @ class_sums[chosen]
        votes += offsets
        return votes

    return by_classes, max(width, n_test) * len(offsets)
