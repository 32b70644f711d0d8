"""Array types, and the row-wise correlation that decoding and evaluation share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Picture = NDArray[np.uint8]
"""RGB, of shape (side, side, 3)."""


def unit_rows(rows: Floats) -> Floats:
    """Centre each row and scale it to length 1. A constant row becomes zeros."""
    centred: Floats = rows - rows[:, :1]  # exactly zero where a row is constant
    centred -= centred.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None]
    centred /= np.where(lengths > 0, lengths, 1)
    return centred


def correlate_rows(left: Floats, right: Floats) -> Floats:
    """Pearson's r of every pair of rows, shape (n_left, n_right); 0 with a constant row."""
    return unit_rows(left) @ unit_rows(right).T


def group_means(rows: Floats, groups: Indices) -> Floats:
    """Average the rows of each group. Groups are numbered from 0, and none is empty."""
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(groups))[:-1])
    return np.stack([rows[member].mean(axis=0) for member in members])
