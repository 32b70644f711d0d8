"""Array types, and the small statistics that several stages share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Precision = type[np.floating[Any]]
Picture = NDArray[np.uint8]
"""RGB, of shape (side, side, 3)."""


def centred(columns: Floats) -> tuple[Floats, Floats]:
    """Return the columns less their means, in float64, and the means."""
    shifted = np.subtract(columns, columns[0], dtype=np.float64)  # exactly zero where constant
    offset = shifted.mean(axis=0)
    shifted -= offset
    return shifted, columns[0] + offset


def standardise(columns: Floats) -> tuple[Floats, Floats, Floats]:
    """Return z-scores (ddof 1), means and scales. A constant column becomes zeros."""
    scores, means = centred(columns)
    scales = np.sqrt(np.einsum("ij,ij->j", scores, scores) / max(len(columns) - 1, 1))
    scales[scales == 0] = 1
    scores /= scales
    return scores, means, scales


def unit_rows(rows: Floats) -> Floats:
    """Centre each row and scale it to length 1. A constant row becomes zeros."""
    unit: Floats = rows - rows[:, :1]  # exactly zero where a row is constant
    unit -= unit.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", unit, unit))[:, None]
    unit /= np.where(lengths > 0, lengths, 1)
    return unit


def correlate_rows(left: Floats, right: Floats) -> Floats:
    """Pearson's r of every pair of rows, shape (n_left, n_right); 0 with a constant row."""
    return unit_rows(left) @ unit_rows(right).T


def group_means(rows: Floats, groups: Indices) -> Floats:
    """Average the rows of each group. Groups are numbered from 0, and none is empty."""
    if rows.ndim == 1:
        return np.asarray(np.bincount(groups, rows) / np.bincount(groups))
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(groups))[:-1])
    return np.stack([rows[member].mean(axis=0) for member in members])
