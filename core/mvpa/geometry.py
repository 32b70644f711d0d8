"""Where features lie in the brain, and maps over them as NIfTI and GIFTI."""

import gzip
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import check_option

N_VERTICES = 10_242
"""In each hemisphere of fsaverage5."""

HEMISPHERES = ("left", "right")
_APART = 1000  # mm between the hemispheres, so that no neighbourhood spans both
_MAX_GRID = 20_000_000


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels of a grid.

    Attributes
    ----------
    places : array of shape (n_features,)
        Each feature's index in the flattened grid, in C order.
    affine : array of shape (4, 4)
    background : 3-D array
        An image to draw maps on. Its shape is the grid's.
    """

    places: Indices
    affine: Floats
    background: Floats

    @property
    def voxels(self) -> Indices:
        return np.column_stack(np.unravel_index(self.places, self.background.shape))

    @property
    def coordinates(self) -> Floats:
        return self.voxels @ self.affine[:3, :3].T + self.affine[:3, 3]

    def keep(self, features: Indices) -> Self:
        return replace(self, places=self.places[features])

    def spread(self, maps: Floats, outside: float = 0) -> Floats:
        """From (n_maps, n_features) to (x, y, z, n_maps)."""
        grid = np.full((self.background.size, len(maps)), outside, np.float32)
        grid[self.places] = maps.T
        return grid.reshape(*self.background.shape, len(maps))

    def files(
        self, maps: Floats, names: Sequence[str], title: str, outside: float = 0
    ) -> dict[str, bytes]:
        """The maps as one NIfTI image, by file ending."""
        return {".nii.gz": gzip.compress(self.nifti(maps, title, outside), 1, mtime=0)}

    def nifti(
        self, maps: Floats, title: str, outside: float = 0, space: str = "aligned", tr: float = 0
    ) -> bytes:
        import nibabel

        build: Any = nibabel.nifti1.Nifti1Image
        grid = self.spread(maps, outside)
        image = build(grid if len(maps) > 1 else grid[..., 0], self.affine)
        image.set_sform(self.affine, space)
        image.header.set_xyzt_units("mm", "sec" if tr else None)
        image.header["pixdim"][4] = tr or 1
        image.header["descrip"] = title.encode("ascii", "replace")[:79]
        return bytes(image.to_bytes())

    def describe(self, feature: int) -> str:
        return Points(self.coordinates).describe(feature)


@dataclass(frozen=True, eq=False)
class Surface:
    """Vertices of fsaverage5.

    Attributes
    ----------
    places : array of shape (n_features,)
        Each feature's vertex. Those of the right hemisphere count on from `N_VERTICES`.
    inflated : array of shape (2, N_VERTICES, 3)
    faces : array of shape (2, n_faces, 3)
    depth : array of shape (2, N_VERTICES)
        Positive in sulci.
    """

    places: Indices
    inflated: Floats
    faces: Indices
    depth: Floats

    @property
    def coordinates(self) -> Floats:
        apart = self.inflated + np.array([[[0.0, 0, 0]], [[_APART, 0, 0]]])
        return np.take(apart.reshape(-1, 3), self.places, axis=0)

    def describe(self, feature: int) -> str:
        side, vertex = divmod(int(self.places[feature]), N_VERTICES)
        return f"{HEMISPHERES[side]} vertex {vertex}"

    @property
    def hemispheres(self) -> list[int]:
        return [int(side) for side in np.unique(self.places // N_VERTICES)]

    def keep(self, features: Indices) -> Self:
        return replace(self, places=self.places[features])

    def spread(self, maps: Floats, outside: float = 0) -> Floats:
        """From (n_maps, n_features) to (2, N_VERTICES, n_maps)."""
        values = np.full((2 * N_VERTICES, len(maps)), outside, np.float32)
        values[self.places] = maps.T
        return values.reshape(2, N_VERTICES, len(maps))

    def files(
        self, maps: Floats, names: Sequence[str], title: str, outside: float = 0
    ) -> dict[str, bytes]:
        """The maps as one GIFTI file a hemisphere, by file ending."""
        import nibabel

        gifti: Any = nibabel.gifti
        files = {}
        for side in self.hemispheres:
            structure = f"Cortex{HEMISPHERES[side].title()}"
            image = gifti.GiftiImage(
                meta=gifti.GiftiMetaData(AnatomicalStructurePrimary=structure, Description=title),
                darrays=[
                    gifti.GiftiDataArray(values.copy(), meta={"Name": name})
                    for name, values in zip(names, self.spread(maps, outside)[side].T, strict=True)
                ],
            )
            files[f"_hemi-{'LR'[side]}.func.gii"] = image.to_bytes()
        return files


@dataclass(frozen=True, eq=False)
class Points:
    """Features at coordinates, in millimetres, that lie on no grid."""

    coordinates: Floats

    def keep(self, features: Indices) -> Self:
        return replace(self, coordinates=self.coordinates[features])

    def describe(self, feature: int) -> str:
        return ", ".join(f"{value + 0:g}" for value in self.coordinates[feature].round(1)) + " mm"


Geometry = Volume | Surface | Points
_KINDS: dict[str, type[Geometry]] = {"volume": Volume, "surface": Surface, "points": Points}


def to_arrays(geometry: Geometry | None) -> dict[str, NDArray[Any]]:
    if geometry is None:
        return {}
    kind = next(name for name, one in _KINDS.items() if isinstance(geometry, one))
    return {f"{kind}_{field.name}": getattr(geometry, field.name) for field in fields(geometry)}


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Geometry | None:
    for kind, build in _KINDS.items():
        names = [f"{kind}_{field.name}" for field in fields(build)]
        if names[0] in arrays:
            return build(*(arrays[name] for name in names))
    return None


def from_coordinates(coordinates: Floats) -> Volume | Points:
    """A volume if the points are distinct voxels of a grid along the axes, or else points."""
    origin = coordinates.min(axis=0)
    gaps = [np.diff(np.unique(axis.round(3))) for axis in coordinates.T]
    size = np.array([gap.min() if len(gap) else 1 for gap in gaps])
    steps = (coordinates - origin) / size
    if np.prod(steps.max(axis=0) + 1) > _MAX_GRID or np.abs(steps - steps.round()).max() > 0.02:
        return Points(coordinates)
    voxels = steps.round().astype(int)
    inside = np.zeros(voxels.max(axis=0) + 1, np.float32)
    inside[tuple(voxels.T)] = 1
    if inside.sum() < len(voxels):
        return Points(coordinates)
    affine = np.diag([*size, 1.0])
    affine[:3, 3] = origin
    return Volume(np.ravel_multi_index(tuple(voxels.T), inside.shape), affine, inside)


@cache
def fsaverage_files() -> Mapping[str, Any]:
    """The fsaverage5 surfaces that nilearn ships, as lists of arrays. Nothing is downloaded."""
    import nibabel
    from nilearn.datasets import fetch_surf_fsaverage

    paths = fetch_surf_fsaverage("fsaverage5")
    load: Any = nibabel.load
    return {
        name: [[array.data for array in load(paths[f"{name}_{h}"]).darrays] for h in HEMISPHERES]
        for name in ("infl", "sulc", "pial", "white")
    }


def sides_of(mask: str | None) -> list[int]:
    """The hemispheres that a mask's name selects on the surface."""
    return [HEMISPHERES.index(check_option("hemisphere", mask, HEMISPHERES))] if mask else [0, 1]


def fsaverage(sides: Sequence[int] = (0, 1)) -> Surface:
    """Every vertex of these hemispheres of fsaverage5; 0 is the left."""
    inflated, faces = map(np.stack, zip(*fsaverage_files()["infl"], strict=True))
    depth = np.concatenate(fsaverage_files()["sulc"])
    places = np.arange(2 * N_VERTICES).reshape(2, -1)[list(sides)].ravel()
    return Surface(places, inflated, faces.astype(np.uint16), depth)
