"""A map of a volume, cut along the axes of the head."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from voxelsight.core.arrays import Floats
from voxelsight.core.mvpa.geometry import Volume


class Slice(NamedTuple):
    """Images of shape (len(up), len(across)); the map is NaN outside its voxels."""

    position: float
    across: Floats
    up: Floats
    background: Floats
    values: Floats


class UprightMap:
    """A map whose axes run to the right, the front and the top, however its file stores them.

    Positions are in millimetres. In an oblique image they are exact only at the map's centre.
    """

    def __init__(self, volume: Volume, values: Floats) -> None:
        import nibabel

        orientations: Any = nibabel.orientations
        turns = orientations.io_orientation(volume.affine)
        affine = volume.affine @ orientations.inv_ornt_aff(turns, volume.background.shape)
        self._volume, self._turn = volume, partial(orientations.apply_orientation, ornt=turns)
        self._background, self._values = self._turn(volume.background), self._upright(values)
        self._voxels = np.argwhere(~np.isnan(self._values))
        centre = self._voxels.mean(axis=0)
        middle = affine[:3, :3] @ centre + affine[:3, 3]
        self._axes = [
            middle[axis] + (np.arange(length) - centre[axis]) * affine[axis, axis]
            for axis, length in enumerate(self._values.shape)
        ]

    def positions(self, axis: int) -> list[float]:
        """Where the slices that cross the map lie."""
        return [self._position(axis, index) for index in np.unique(self._voxels[:, axis])]

    def peak(self, axis: int) -> float:
        """The position of the slice with the value farthest from 0."""
        strongest = np.abs(self._values[tuple(self._voxels.T)]).argmax()
        return self._position(axis, self._voxels[strongest, axis])

    def around(self, axis: int, position: float, n_slices: int, is_shown: Any) -> list[Slice]:
        """Consecutive slices of the features that are shown, cropped to the map and a margin."""
        values = np.where(self._upright(is_shown) == 1, self._values, np.nan)
        filled = np.unique(self._voxels[:, axis])
        middle = int(np.abs(self._axes[axis][filled] - position).argmin())
        start = max(min(middle - n_slices // 2, len(filled) - n_slices), 0)
        others = [other for other in range(3) if other != axis]
        low, high = self._voxels.min(axis=0), self._voxels.max(axis=0) + 1
        margin = (high - low).max() // 3
        crop = tuple(slice(max(low[other] - margin, 0), high[other] + margin) for other in others)
        across, up = (self._axes[other][part] for other, part in zip(others, crop, strict=True))
        return [
            Slice(
                self._position(axis, index),
                across,
                up,
                self._background.take(index, axis)[crop].T,
                values.take(index, axis)[crop].T,
            )
            for index in filled[start : start + n_slices]
        ]

    def _upright(self, values: Floats) -> Any:
        return self._turn(self._volume.spread(values[None], np.nan)[..., 0])

    def _position(self, axis: int, index: int) -> float:
        return round(float(self._axes[axis][index]), 1) + 0
