"""Fitting a generated picture to a reconstruction's layout and colours."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy import sparse
from scipy.ndimage import gaussian_filter, gaussian_gradient_magnitude, zoom
from scipy.sparse.linalg import splu

from voxelsight.core.arrays import Floats, Picture, correlate_rows
from voxelsight.core.pictures import resize, to_picture

_LAYOUT_SIDE = 14
_ZOOM = 0.9
_BACKGROUND_DETAIL = 0.7
_SOLVE_SIDE = 112
_EDGE_CONTRAST = 0.015
# At fidelity 0, 0.5 and 1:
_FIDELITIES = (0, 0.5, 1)
_SHARE_OF_CORRECTION = (0, 1, 1)
_DETAIL = (1, 1, 0.45)
_LOG_STIFFNESS = (3.1, 3.1, 1.7)


def best_framing(generated: Picture, reconstruction: Picture) -> tuple[Picture, float]:
    """The flip and crop whose coarse layout correlates best with the reconstruction's."""
    framings = [view for crop in _safe_crops(generated) for view in (crop, crop[:, ::-1])]
    layouts = np.stack([_layout(framing) for framing in framings])
    fits = correlate_rows(_layout(reconstruction)[None], layouts)[0]
    return np.ascontiguousarray(framings[fits.argmax()]), float(fits.max())


def recolour(generated: Picture, reconstruction: Picture, fidelity: float) -> Picture:
    """Keep the generated detail, and shift its regions towards the reconstruction's colours.

    The shift is the difference between the two, smoothed by weighted least squares (Farbman
    et al. 2008). It can change quickly only where the generated picture has an edge, so the
    reconstruction's blobs do not show through as patches.
    """
    share, detail, log_stiffness = (
        float(np.interp(fidelity, _FIDELITIES, values))
        for values in (_SHARE_OF_CORRECTION, _DETAIL, _LOG_STIFFNESS)
    )
    guide, target = (resize(picture, _SOLVE_SIDE) / 255 for picture in (generated, reconstruction))
    shift = _smooth_within_regions(target - detail * guide, guide, 10**log_stiffness)
    scale = len(generated) / _SOLVE_SIDE
    shift = zoom(shift, (scale, scale, 1), order=1, mode="nearest", grid_mode=True)
    levels = generated / 255
    return to_picture(levels + share * (shift - (1 - detail) * levels))


def _layout(picture: Picture) -> Floats:
    coarse = resize(np.ascontiguousarray(picture), _LAYOUT_SIDE).astype(float)
    return np.asarray((coarse - coarse.mean(axis=(0, 1))).ravel())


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
    colours = gaussian_filter(guide, (1, 1, 0)).reshape(-1, 3)
    contrasts = np.linalg.norm(colours[first] - colours[second], axis=1)
    weights = stiffness / (1 + (contrasts / _EDGE_CONTRAST) ** 2)
    links = sparse.coo_array((weights, (first, second)), shape=(pixels.size, pixels.size))
    links = links + links.T
    system = sparse.diags_array(1 + links.sum(axis=1)) - links
    solved = splu(system.tocsc(), permc_spec="MMD_AT_PLUS_A").solve(values.reshape(-1, 3))
    return np.asarray(solved.reshape(values.shape))
