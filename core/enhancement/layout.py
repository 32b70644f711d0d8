"""Fitting a generated picture to a reconstruction's layout and colours."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from PIL import Image
from scipy import sparse
from scipy.ndimage import gaussian_filter1d, gaussian_gradient_magnitude, zoom
from scipy.sparse.linalg import splu

from voxelsight.core.arrays import Floats, Picture, correlate_rows
from voxelsight.core.pictures import resize, to_picture

_ZOOM = 0.9
_BACKGROUND_DETAIL = 0.7
# Layout is worked out at this size, and the lengths below are in its pixels.
_WORKING_SIDE = 112
_FINEST, _COARSEST, _AGREEMENT_RADIUS = 2, 11, 5
_EDGE_CONTRAST = 0.015
# At fidelity 0, 0.5 and 1:
_FIDELITIES = (0, 0.5, 1)
_SHARE_OF_CHANGE = (0, 1, 1)
_DETAIL = (0.8, 0.8, 0.45)
_LOG_STIFFNESS = (3.0, 3.0, 2.0)
_SHARPENING = (1.5, 1.5, 0)
_AGREEMENT_GAIN = (0.5, 0.5, 0)


def best_framing(generated: Picture, reconstruction: Picture) -> tuple[Picture, float]:
    """The flip and crop whose shapes correlate best with the reconstruction's, and that r."""
    framings = [view for crop in _safe_crops(generated) for view in (crop, crop[:, ::-1].copy())]
    shapes = np.stack([_shapes(_working(view)).ravel() for view in [reconstruction, *framings]])
    fits = correlate_rows(shapes[:1], shapes[1:])[0]
    return framings[fits.argmax()], float(fits.max())


def recolour(generated: Picture, reconstruction: Picture, fidelity: float) -> Picture:
    """Keep the generated detail, and shift its regions towards the reconstruction's colours.

    The shift is the difference between the two, smoothed by weighted least squares (Farbman
    et al. 2008). It can change quickly only where the generated picture has an edge, so the
    reconstruction's blobs do not show through as patches. Local contrast is then raised
    where the two pictures' shapes agree, and lowered where they conflict.
    """
    share, detail, log_stiffness, sharpening, agreement_gain = (
        float(np.interp(fidelity, _FIDELITIES, values))
        for values in (_SHARE_OF_CHANGE, _DETAIL, _LOG_STIFFNESS, _SHARPENING, _AGREEMENT_GAIN)
    )
    guide, target = _working(generated), _working(reconstruction)
    wanted = _shapes(target)
    difference = target + sharpening * wanted - detail * guide  # smoothing will dull the shapes
    shift = _smooth_within_regions(difference, guide, 10**log_stiffness)
    shifted = detail * guide + shift
    gain = agreement_gain * _local_correlation(_shapes(shifted), wanted)
    offset = (1 + gain) * shift - gain * _blur(shifted, _COARSEST)
    scale = len(generated) / _WORKING_SIDE
    gain, offset = (
        zoom(field, (scale, scale, 1), order=1, mode="nearest", grid_mode=True)
        for field in (gain, offset)
    )
    levels = generated / 255
    return to_picture((1 - share) * levels + share * ((1 + gain) * detail * levels + offset))


def _working(picture: Picture) -> Floats:
    return resize(picture, _WORKING_SIDE) / 255


def _blur(levels: Floats, radius: float) -> Floats:
    matrix, channels = _blur_matrix(radius), levels.transpose(2, 0, 1).copy()
    return np.asarray(matrix @ channels @ matrix.T).transpose(1, 2, 0)


@cache
def _blur_matrix(radius: float) -> Floats:
    """A Gaussian filter as a product, which is far quicker for wide ones."""
    return np.asarray(gaussian_filter1d(np.eye(_WORKING_SIDE), radius, axis=0))


def _shapes(levels: Floats) -> Floats:
    """The scales between fine texture and overall lighting."""
    return _blur(levels, _FINEST) - _blur(levels, _COARSEST)


def _local_correlation(one: Floats, other: Floats) -> Floats:
    both, first, second = (
        _blur((left * right).sum(axis=2, keepdims=True), _AGREEMENT_RADIUS)
        for left, right in ((one, other), (one, one), (other, other))
    )
    return np.asarray(both / np.sqrt(first * second + 1e-6))


def _safe_crops(picture: Picture) -> Iterator[Picture]:
    """The whole picture, and closer views that keep the top and lose only plain background."""
    yield picture
    side = len(picture)
    kept = round(side * _ZOOM)
    detail = gaussian_gradient_magnitude(np.asarray(Image.fromarray(picture).convert("F")), 1)
    for left in (0, (side - kept) // 2, side - kept):
        strips = (detail[kept:], detail[:, :left], detail[:, left + kept :])
        if all(s.mean() <= _BACKGROUND_DETAIL * detail.mean() for s in strips if s.size):
            yield resize(picture[:kept, left : left + kept], side)


def _smooth_within_regions(values: Floats, guide: Floats, stiffness: float) -> Floats:
    """Minimise ``|u - values|^2 + stiffness * sum w_ij (u_i - u_j)^2``, w small across edges."""
    pixels = np.arange(guide.shape[0] * guide.shape[1]).reshape(guide.shape[:2])
    first = np.r_[pixels[:, :-1].ravel(), pixels[:-1].ravel()]
    second = np.r_[pixels[:, 1:].ravel(), pixels[1:].ravel()]
    colours = _blur(guide, 1).reshape(-1, 3)
    contrasts = np.linalg.norm(colours[first] - colours[second], axis=1)
    weights = stiffness / (1 + (contrasts / _EDGE_CONTRAST) ** 2)
    links = sparse.coo_array((weights, (first, second)), shape=(pixels.size, pixels.size))
    links = links + links.T
    system = sparse.diags_array(1 + links.sum(axis=1)) - links
    solved = splu(system.tocsc(), permc_spec="MMD_AT_PLUS_A").solve(values.reshape(-1, 3))
    return np.asarray(solved.reshape(values.shape))
