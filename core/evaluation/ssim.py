"""Structural similarity of every pair from two sets of pictures.

The convention is Wang et al. (2004): luminance, an 11-pixel Gaussian window of sigma 1.5,
population covariance, and a data range of 1.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from joblib import cpu_count
from skimage.color import rgb2gray
from threadpoolctl import threadpool_limits

from voxelsight.core.arrays import Floats

WINDOW = 11
_SIGMA = 1.5
_C1, _C2 = 0.01**2, 0.03**2
_BAND = 22
_PIXELS_PER_PASS = 140_000  # small enough to stay in the processor's cache


def ssim_matrix(left: Floats, right: Floats) -> Floats:
    """SSIM of RGB levels of shape (n, side, side, 3); the result is (n_left, n_right)."""
    ours, theirs = _Terms(left), _Terms(right)
    step = max(_PIXELS_PER_PASS // ours.centred[0].size, 1)

    def row(index: int) -> Floats:
        centred, mean = 2 * ours.centred[index], 2 * ours.mean[index]
        offset = 2 * ours.offset[index]
        scores = []
        for start in range(0, len(right), step):
            part = slice(start, start + step)
            similarity = _smooth(centred * theirs.centred[part])
            similarity -= offset * theirs.offset[part]
            similarity += _C2
            work = mean * theirs.mean[part]
            work += _C1
            similarity *= work
            np.add(ours.brightness[index], theirs.brightness[part], out=work)
            work *= ours.contrast[index] + theirs.contrast[part]
            similarity /= work
            scores.append(similarity.mean(axis=(1, 2)))
        return np.concatenate(scores)

    with threadpool_limits(1), ThreadPoolExecutor(cpu_count()) as pool:
        return np.stack(list(pool.map(row, range(len(left)))))


class _Terms:
    """What SSIM needs of each picture alone, with half of each constant added."""

    def __init__(self, levels: Floats) -> None:
        grey = rgb2gray(levels.astype(np.float32, copy=False))
        overall = grey.mean(axis=(1, 2), keepdims=True)
        self.centred = grey - overall  # keeps float32 accurate in the variances
        self.offset = _smooth(self.centred)
        self.mean = self.offset + overall
        self.brightness = self.mean**2 + _C1 / 2
        self.contrast = _smooth(self.centred**2) - self.offset**2 + _C2 / 2


def _band_matrix() -> Floats:
    taps = np.exp(-0.5 * ((np.arange(WINDOW) - WINDOW // 2) / _SIGMA) ** 2)
    rows = [np.pad(taps / taps.sum(), (shift, _BAND - 1 - shift)) for shift in range(_BAND)]
    return np.array(rows, dtype=np.float32)


_WINDOWS = _band_matrix()


def _smooth(stack: Floats) -> Floats:
    """Apply the window wherever it fits whole, as banded matrix products. Output is transposed."""
    for _ in range(2):
        n_out = stack.shape[1] - WINDOW + 1
        smoothed = np.empty((len(stack), n_out, stack.shape[2]), np.float32)
        for start in range(0, n_out, _BAND):
            size = min(_BAND, n_out - start)
            rows = stack[:, start : start + size + WINDOW - 1]
            np.matmul(
                _WINDOWS[:size, : size + WINDOW - 1], rows, out=smoothed[:, start : start + size]
            )
        stack = smoothed.transpose(0, 2, 1)
    return smoothed
