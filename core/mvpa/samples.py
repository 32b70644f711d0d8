"""Labelled patterns, their folds, and shuffles of their labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import natural_order
from voxelsight.core.mvpa.geometry import Geometry

MAX_SAMPLES = 20_000
MAX_CONDITIONS = 200
_FEW_SHUFFLES = 200


@dataclass(frozen=True, eq=False)
class Samples:
    """What a classifier is given. Make one with `make_samples` or `Experiment.samples`.

    Attributes
    ----------
    patterns : array of shape (n_samples, n_features)
    labels, runs : arrays of shape (n_samples,)
        Positions in ``conditions`` and in ``run_names``.
    blocks : array of shape (n_samples,)
        Numbered from 0. A block's samples share a run, a label and some noise.
    tested : tuple of int
        The runs that are left out in turn.
    regions : sparse array of shape (n_features, n_voxels), or None
        For an atlas, each feature's map over the voxels of ``geometry``.
    """

    patterns: Floats
    labels: Indices
    runs: Indices
    blocks: Indices
    conditions: tuple[str, ...]
    run_names: tuple[str, ...]
    tested: tuple[int, ...]
    geometry: Geometry | None = None
    regions: Any = None
    notes: tuple[str, ...] = ()

    @cached_property
    def block_starts(self) -> Indices:
        """The first sample of each block."""
        return np.unique(self.blocks, return_index=True)[1]

    @property
    def labelling(self) -> Indices:
        """The true label of each block, shape (1, n_blocks)."""
        return self.labels[None, self.block_starts]

    def shuffles(self, n_permutations: int, seed: int) -> Indices:
        """Labels of the blocks, exchanged within runs, shape (n_permutations, n_blocks).

        The first rows do not depend on how many are asked for.
        """
        shuffled = np.repeat(self.labelling.astype(np.uint8), n_permutations, axis=0)
        for run in range(len(self.run_names)):
            own = self.runs[self.block_starts] == run
            shuffled[:, own] = np.random.default_rng([seed, run]).permuted(shuffled[:, own], axis=1)
        return shuffled

    def shuffle_notes(self) -> list[str]:
        """Say so if the design allows too few shuffles for a small p."""
        labels, runs = self.labelling[0], self.runs[self.block_starts]
        log_count = 0.0
        for run in np.unique(runs):
            counts = np.bincount(labels[runs == run])
            log_count += math.lgamma(counts.sum() + 1) - sum(math.lgamma(n + 1) for n in counts)
        if log_count > math.log(_FEW_SHUFFLES):
            return []
        return [
            f"Shuffling whole blocks within runs gives only {math.exp(log_count):.0f} distinct "
            "labellings, so p cannot be small. If neighbouring samples share no noise, mark them "
            "as independent."
        ]


def make_samples(
    patterns: ArrayLike,
    labels: ArrayLike,
    runs: ArrayLike,
    blocks: ArrayLike | None = None,
    geometry: Geometry | None = None,
    train_only: Sequence[str] = (),
) -> Samples:
    """Check and number labelled patterns.

    Parameters
    ----------
    patterns : array of shape (n_samples, n_features)
    labels, runs : arrays of shape (n_samples,)
    blocks : array of shape (n_samples,), optional
        Neighbouring samples with one value here, one label and one run form a block, which
        permutations keep whole. By default label and run alone decide. Give
        ``range(n_samples)`` if the samples are independent.
    geometry : Volume, Surface or Points, optional
        Needed for searchlights and maps.
    train_only : list of str
        Runs that are never tested.
    """
    matrix = np.asarray(patterns)
    matrix = matrix if matrix.dtype.kind == "f" else matrix.astype(float)
    columns = [
        np.asarray(column) for column in (labels, runs, labels if blocks is None else blocks)
    ]
    if matrix.ndim != 2 or not matrix.size or any(c.shape != matrix.shape[:1] for c in columns):
        raise InputError(
            f"The patterns have shape {matrix.shape}, with {columns[0].size} labels and "
            f"{columns[1].size} runs. Give one row, one label and one run for each sample."
        )
    if geometry is not None and len(geometry.coordinates) != matrix.shape[1]:
        raise InputError(
            f"The patterns have {matrix.shape[1]:,} features, but the geometry has "
            f"{len(geometry.coordinates):,}. Give one place for each feature."
        )
    if not np.isfinite(matrix).all():
        raise InputError("The patterns hold missing or infinite values. Remove those features.")
    (conditions, classes), (run_names, folds) = _numbered(columns[0]), _numbered(columns[1])
    tested = tuple(run for run, name in enumerate(run_names) if name not in train_only)
    samples = Samples(
        matrix, classes, folds, stretches(*columns), conditions, run_names, tested, geometry
    )
    _check_design(samples)
    return samples


def stretches(*columns: NDArray[Any]) -> Indices:
    """Number the stretches of rows over which no column changes, from 0."""
    changes = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.concatenate([[0], np.cumsum(changes)])


def one_hot(labels: Indices, n_conditions: int) -> Floats:
    """From labellings of shape (n_labellings, n_rows) to (n_rows, n_conditions, n_labellings)."""
    indicators: Floats = np.equal(labels.T[:, None, :], np.arange(n_conditions)[:, None], order="C")
    return indicators.astype(float)


def recall_weights(labels: Indices) -> Floats:
    """Weights of shape (n_labellings, n_samples) under which hits sum to balanced accuracy."""
    width = int(labels.max()) + 1
    cells = labels + width * np.arange(len(labels))[:, None]
    counts = np.bincount(cells.ravel(), minlength=width * len(labels))
    n_present = np.count_nonzero(counts.reshape(-1, width), axis=1)
    weights: Floats = 1 / (counts[cells] * n_present[:, None])
    return weights


def _numbered(column: NDArray[Any]) -> tuple[tuple[str, ...], Indices]:
    values, positions = np.unique(column.astype(str), return_inverse=True)
    order = sorted(range(len(values)), key=lambda at: natural_order(values[at].casefold()))
    return tuple(values[order].tolist()), np.argsort(order)[positions]


def _check_design(samples: Samples) -> None:
    conditions = samples.conditions
    if len(samples.labels) > MAX_SAMPLES or len(conditions) > MAX_CONDITIONS:
        raise InputError(
            f"There are {len(samples.labels):,} samples of {len(conditions):,} conditions, and "
            f"the limits are {MAX_SAMPLES:,} and {MAX_CONDITIONS}. Use block means or a subset."
        )
    if len(conditions) < 2:
        raise InputError(f"The only condition is {conditions[0]!r}. Choose at least two.")
    if len(samples.run_names) < 2 or not samples.tested:
        raise InputError(
            f"All samples are in {listing(samples.run_names)}, so no run can be left out for "
            "testing. Give at least two runs."
        )
    for run in samples.tested:
        if lacking := np.setdiff1d(samples.labels, samples.labels[samples.runs != run]).tolist():
            raise InputError(
                f"Only run {samples.run_names[run]} has {listing([conditions[c] for c in lacking])}"
                ", so nothing is left to learn that from when the run is tested. Choose "
                "conditions that occur in at least two runs."
            )
