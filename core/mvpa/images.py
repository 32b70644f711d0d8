"""NIfTI and GIFTI files, read a few volumes at a time."""

import gzip
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import InputError
from voxelsight.core.mvpa.geometry import N_VERTICES, Volume

_load: Any = nibabel.load

MAX_VOXELS = 100_000_000
_VALUES_AT_ONCE = 8_000_000
_AFFINE_TOLERANCE = 0.01  # mm
_SECONDS = {"msec": 1e-3, "usec": 1e-6}
_MNI = 4  # NIfTI's code for that space
_DAMAGE = (
    *(ImageFileError, HeaderDataError, ExpatError, zlib.error, gzip.BadGzipFile),
    *(OSError, EOFError, ValueError, KeyError, OverflowError),
)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    try:
        with np.errstate(all="ignore"):
            yield
    except (InputError, PermissionError):
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is cut off, damaged, or not a NIfTI or GIFTI image. Copy or export it again."
        ) from error


class Image:
    """A 3-D or 4-D NIfTI image. Opening it reads the header alone."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _reading(path):
            if not isinstance(nibabel.load(path), nibabel.nifti1.Nifti1Pair):
                raise InputError(f"{path} is not a NIfTI image. Save it as .nii or .nii.gz.")
            self._image: Any = _load(path, keep_file_open=True, mmap=False)
            self.affine: Floats = self._image.affine
            shape = tuple(map(int, self._image.shape))
            self.shape, self.n_volumes = shape[:3], math.prod(shape[3:])
            is_placed = np.isfinite(self.affine).all() and np.linalg.matrix_rank(self.affine) == 4
        if len(shape) not in (3, 4) or min(shape) < 1 or math.prod(self.shape) > MAX_VOXELS:
            raise InputError(
                f"{path} has shape {shape}. Give a 3-D or 4-D image of at most {MAX_VOXELS:,} "
                "voxels a volume."
            )
        if self._image.get_data_dtype().kind not in "fiu" or not is_placed:
            raise InputError(
                f"{path} holds no real numbers, or has no usable affine. Export it again."
            )

    @property
    def tr(self) -> float:
        """Seconds between volumes, as the header has it."""
        with _reading(self.path):
            unit = self._image.header.get_xyzt_units()[1]
        seconds = float(self._image.header["pixdim"][4]) * _SECONDS.get(unit, 1)
        if not 0.01 <= seconds <= 60 or (seconds == 1 and unit == "unknown"):
            raise InputError(f"{self.path} has no usable TR in its header. Set the TR.")
        return seconds

    @property
    def claims_mni(self) -> bool:
        header = self._image.header
        return _MNI in (header["sform_code"], header["qform_code"]) or "space-MNI" in self.path.name

    def chunks(self) -> Iterator[Any]:
        """Arrays of shape (x, y, z, n), which together are the image."""
        step = max(_VALUES_AT_ONCE // math.prod(self.shape), 1)
        for start in range(0, self.n_volumes, step):
            with _reading(self.path):
                data = self._image.dataobj
                chunk = data[..., start : start + step] if data.ndim == 4 else data[...][..., None]
            yield chunk

    def signals(self, places: Indices) -> Iterator[Floats]:
        """The voxels at these flat places, in arrays of shape (n, n_places)."""
        voxels = np.unravel_index(places, self.shape)
        stored = np.ravel_multi_index(voxels, self.shape, order="F")
        for chunk in self.chunks():
            with np.errstate(all="ignore"):
                rows = chunk.T.reshape(chunk.shape[3], -1).take(stored, axis=1).astype(np.float32)
            yield rows

    def background(self) -> Floats:
        """The mean of the first few volumes."""
        with np.errstate(all="ignore"):
            mean = next(self.chunks()).mean(axis=3, dtype=np.float32)
        return np.ascontiguousarray(np.nan_to_num(mean, posinf=0, neginf=0))

    def check_grid(self, other: "Image") -> None:
        """Refuse ``other`` unless its voxels are this image's."""
        fix = "Resample it to that grid, for example with nilearn.image.resample_to_img."
        if other.shape != self.shape:
            raise InputError(
                f"{other.path} has shape {other.shape}, but {self.path} has {self.shape}. {fix}"
            )
        if not np.allclose(other.affine, self.affine, 0, _AFFINE_TOLERANCE):
            theirs, ours = ((one.affine[:3].round(3) + 0).tolist() for one in (other, self))
            raise InputError(
                f"{other.path} has the affine {theirs}, but {self.path} has {ours}. {fix}"
            )

    def as_mask(self) -> Volume:
        values = np.nan_to_num(next(self.chunks())[..., 0])
        inside = values != 0
        if self.n_volumes > 1 or not inside.any():
            held = f"{self.n_volumes} volumes" if self.n_volumes > 1 else "only zeros"
            raise InputError(f"{self.path} holds {held}. A mask is one volume, non-zero inside.")
        if values[inside].min() != values[inside].max():
            raise InputError(
                f"{self.path} holds values from {values[inside].min():g} to "
                f"{values[inside].max():g} besides 0, so it is not a mask. Threshold it to 0 and 1."
            )
        return Volume(np.flatnonzero(inside), self.affine, inside.astype(np.float32))


def read_hemispheres(paths: Sequence[Path]) -> Floats:
    """One run's GIFTI series on fsaverage5, side by side, shape (n_volumes, n_vertices)."""
    sides: list[Floats] = []
    for path in paths:
        with _reading(path):
            image = _load(path)
            arrays = [np.atleast_2d(array.data.T) for array in image.darrays]
            sides.append(np.vstack(arrays, dtype=np.float32))
        check_vertices(path, sides[-1].shape[1])
        if len(sides[-1]) != len(sides[0]):
            raise InputError(
                f"{path} has {len(sides[-1])} volumes, but {paths[0]} has {len(sides[0])}. "
                "Export both again."
            )
    return np.hstack(sides)


def check_vertices(where: object, n_vertices: int) -> None:
    if n_vertices != N_VERTICES:
        raise InputError(
            f"{where} has {n_vertices:,} vertices, but a hemisphere of fsaverage5 has "
            f"{N_VERTICES:,}. Resample it to fsaverage5."
        )
