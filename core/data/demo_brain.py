"""Simulated voxels for the demo.

V1 to V4 pool colour and edges within receptive fields. LOC, FFA and PPA respond to random
mixtures of a network's upper layers. It is a toy, and supports no claim about brains.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxelsight.core.arrays import Floats, standardise

GRID = 32
# Number of voxels, receptive field as a share of the picture, and centre in mm (right side).
_EARLY = {
    "V1": (520, 0.025, (9, -90, 2)),
    "V2": (420, 0.04, (16, -86, 14)),
    "V3": (320, 0.06, (25, -85, 6)),
    "V4": (220, 0.09, (27, -77, -12)),
}
_HIGHER = {"LOC": (280, (45, -73, -3)), "FFA": (160, (41, -52, -19)), "PPA": (160, (26, -42, -10))}
_SPREAD_MM = 4.5
_DISTRACTION = 0.5
_OPPONENT_COLOURS = np.array([[1, 1, 1], [1.5, -1.5, 0], [0.75, 0.75, -1.5]])


def write_subject(
    folder: Path,
    trials: pd.DataFrame,
    levels: Floats,
    features: Floats,
    noise: float,
    rng: np.random.Generator,
) -> None:
    """Write one subject in the plain layout.

    Parameters
    ----------
    levels : array of shape (n_trials, GRID, GRID, 3)
    features : array of shape (n_trials, n_units)
    noise : float
        Its standard deviation on one trial, where the signal's is 1.
    """
    colours = levels @ _OPPONENT_COLOURS.T
    edges = 2 * np.hypot(*np.gradient(colours[..., 0], axis=(1, 2)))
    maps = np.concatenate([colours, edges[..., None]], axis=-1).reshape(len(levels), -1)
    signals, voxels = [], []
    for roi, (n_voxels, radius, centre) in _EARLY.items():
        places = rng.uniform(0, 1, (n_voxels, 2))
        signals.append(maps @ _receptive_fields(places, radius, rng).T)
        voxels.append(_voxels(roi, centre, places[:, 1] < 0.5, rng))
    for roi, (n_voxels, centre) in _HIGHER.items():
        signals.append(features @ rng.standard_normal((features.shape[1], n_voxels)))
        voxels.append(_voxels(roi, centre, rng.random(n_voxels) < 0.5, rng))
    signal = standardise(np.hstack(signals))[0]
    # Wandering attention: noise that looks like other pictures, so pooling voxels cannot remove it.
    signal += _DISTRACTION * rng.standard_normal((len(signal),) * 2) @ signal / np.sqrt(len(signal))
    gains = rng.gamma(4, 1 / 4, signal.shape[1])
    responses = gains * signal + noise * rng.standard_normal(signal.shape)
    folder.mkdir()
    np.save(folder / "responses.npy", responses.astype(np.float32))
    trials.to_csv(folder / "trials.csv", index=False)
    pd.concat(voxels).to_csv(folder / "voxels.csv", index=False)


def _receptive_fields(places: Floats, radius: float, rng: np.random.Generator) -> Floats:
    grid = np.moveaxis(np.mgrid[:GRID, :GRID] + 0.5, 0, -1) / GRID
    windows = np.exp(-((grid - places[:, None, None]) ** 2).sum(axis=-1) / (2 * radius**2))
    preferences = rng.standard_normal((len(places), 1, 1, 4))
    return np.asarray((windows[..., None] * preferences).reshape(len(places), -1))


def _voxels(
    roi: str, centre: tuple[int, int, int], is_right: NDArray[np.bool_], rng: np.random.Generator
) -> pd.DataFrame:
    x, y, z = rng.normal(centre, _SPREAD_MM, (len(is_right), 3)).round(1).T
    return pd.DataFrame({"roi": roi, "x": np.where(is_right, x, -x), "y": y, "z": z})
