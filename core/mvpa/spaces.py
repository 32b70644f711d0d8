"""Features from the voxels of NIfTI series: a mask's, an atlas's regions, or the surface."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import InputError
from voxelsight.core.mvpa.geometry import Geometry, Volume, fsaverage, fsaverage_files, sides_of
from voxelsight.core.mvpa.images import Image
from voxelsight.core.mvpa.recording import check_size
from voxelsight.core.mvpa.settings import SPACE_TITLES, Preparation
from voxelsight.core.progress import Progress

_N_DEPTHS = 10
_MAX_REGIONS = 5000
_DARK = 0.1  # of the 98th percentile of the mean image
_RAW_MEAN_TO_SPREAD = 5


@dataclass(frozen=True, eq=False)
class Features:
    """Voxels to read, and the matrices that, applied in turn from the right, make features."""

    name: str
    places: Indices
    geometry: Geometry
    steps: tuple[Any, ...] = ()
    regions: Any = None
    notes: tuple[str, ...] = ()

    def read(self, series: Sequence[Image], progress: Progress) -> Floats:
        n_features = self.steps[-1].shape[1] if self.steps else len(self.places)
        n_volumes, done = sum(image.n_volumes for image in series), 0
        check_size(series[0].path, n_volumes, n_features)
        signals = np.empty((n_volumes, n_features), np.float32)
        for image in series:
            for chunk in image.signals(self.places):
                for step in self.steps:
                    chunk = chunk @ step
                signals[done : done + len(chunk)] = chunk
                done += len(chunk)
                progress(done / n_volumes, f"Reading {image.path.name}")
        return signals


def features_of(
    series: Sequence[Image], space: str, masks: Sequence[Path], preparation: Preparation
) -> Features:
    """Plan the reading of runs on one grid, within the voxels common to ``masks``."""
    first = series[0]
    if first.n_volumes < 2:
        raise InputError(f"{first.path} holds one volume. Give the 4-D series.")
    given = [Image(mask) for mask in masks]
    for other in (*series[1:], *given):
        first.check_grid(other)
    notes = []
    places: Indices
    if given:
        counts = np.bincount(np.concatenate([mask.as_mask().places for mask in given]))
        places = np.flatnonzero(counts == len(given))
    else:
        places = _head(first)
        notes.append(f"With no brain mask, the {len(places):,} voxels that hold signal are used.")
    if not len(places):
        raise InputError(f"No voxel of {first.path} varies, or lies in every mask. Check them.")
    volume = Volume(places, first.affine, first.background())
    is_masked = space == "roi" or (space == "brain" and preparation.mask)
    name = masks[0].name.split(".")[0] if is_masked else SPACE_TITLES[space]
    features = Features(name, places, volume, notes=tuple(notes))
    if space == "atlas":
        features = _on_atlas(features, volume, Image(Path(str(preparation.atlas))), first)
    elif space == "surface":
        features = _on_surface(features, volume, sides_of(preparation.mask), first)
    if features.steps and not first.claims_mni:
        warning = (
            f"{first.path.name} does not say that it is in MNI space. Unless it is aligned with "
            f"the {space}, signals land in the wrong places."
        )
        return replace(features, notes=(*features.notes, warning))
    return features


def _head(image: Image) -> Indices:
    """The voxels that vary; in the scanner's units, less the dark ones around the head."""
    low, high, total = np.inf, -np.inf, 0.0
    with np.errstate(all="ignore"):
        for chunk in image.chunks():
            low, high = np.minimum(low, chunk.min(axis=3)), np.maximum(high, chunk.max(axis=3))
            total = total + chunk.sum(axis=3, dtype=float)
        mean, spread = np.ravel(total) / image.n_volumes, np.ravel(np.subtract(high, low)) / 5
    varying = np.flatnonzero(np.isfinite(mean) & (spread > 0))
    if not len(varying):
        return varying
    bright = varying[mean[varying] > _DARK * np.quantile(mean[varying], 0.98)]
    is_raw = len(bright) and np.median(mean[bright] / spread[bright]) > _RAW_MEAN_TO_SPREAD
    return bright if is_raw else varying


def _on_atlas(features: Features, volume: Volume, atlas: Image, series: Image) -> Features:
    """Least-squares loadings of the maps; for numbered regions, those are their means."""
    positions = _positions(volume.coordinates, atlas)
    if atlas.n_volumes == 1:
        numbers = _sampler(np.floor(positions + 0.5), atlas) @ _flat(next(atlas.chunks()))[:, 0]
        if (numbers % 1).any():
            raise InputError(f"{atlas.path} holds fractions. Number its regions, or give 4-D maps.")
        inside = np.flatnonzero(numbers)
        found, rows = np.unique(numbers[inside], return_inverse=True)
        maps = csr_array((np.ones(len(inside)), (rows, inside)), (len(found), len(numbers)))
    else:
        sampler = _sampler(positions, atlas)
        maps = vstack([csr_array((sampler @ _flat(chunk)).T) for chunk in atlas.chunks()], "csr")
        maps = maps[np.flatnonzero(np.diff(maps.indptr))]
    if not 0 < maps.shape[0] <= _MAX_REGIONS:
        raise InputError(
            f"{maps.shape[0]:,} regions of {atlas.path} overlap {series.path}, and 1 to "
            f"{_MAX_REGIONS:,} are needed. Check that it is an atlas, and in the same space."
        )
    unmixing = np.linalg.pinv((maps @ maps.T).toarray(), hermitian=True)
    name = atlas.path.name.split(".")[0]
    return replace(features, name=name, steps=(maps.T, unmixing), regions=maps)


def _on_surface(features: Features, volume: Volume, sides: list[int], series: Image) -> Features:
    """Each vertex's mean over its part of the cortical ribbon that lies in the brain."""
    surface = fsaverage(sides)
    pial, white = (
        np.vstack([fsaverage_files()[name][side][0] for side in sides], dtype=float)
        for name in ("pial", "white")
    )
    weights = sum(
        _sampler(_positions(pial + depth * (white - pial), series), series)
        for depth in np.linspace(0, 1, _N_DEPTHS)
    )
    weights = csr_array(weights)[:, volume.places]
    totals = weights.sum(axis=1)
    covered = np.flatnonzero(totals >= _N_DEPTHS / 4)
    if not len(covered):
        raise InputError(
            f"{series.path} lies outside fsaverage5. Normalise it to MNI space first, or stay in "
            "the volume."
        )
    means = diags_array(1 / totals[covered]) @ weights[covered]
    note = f"The volumes cover {len(covered):,} of {len(totals):,} vertices."
    notes = (*features.notes, note) if len(covered) < len(totals) else features.notes
    return replace(features, geometry=surface.keep(covered), steps=(means.T,), notes=notes)


def _flat(chunk: Floats) -> Floats:
    return np.nan_to_num(chunk.reshape(-1, chunk.shape[3]), posinf=0, neginf=0)


def _positions(coordinates: Floats, image: Image) -> Floats:
    """From millimetres to fractional voxel indices."""
    inverse = np.linalg.inv(image.affine)
    positions: Floats = coordinates @ inverse[:3, :3].T + inverse[:3, 3]
    return positions.round(6)


def _sampler(positions: Floats, image: Image) -> csr_array:
    """Trilinear interpolation, with zero outside, as a matrix of shape (n_positions, n_voxels)."""
    corners = np.floor(positions)[:, None] + np.array(list(product((0, 1), repeat=3)))
    weights = np.prod(1 - np.abs(corners - positions[:, None]), axis=2)
    is_used = ((corners >= 0) & (corners < image.shape)).all(axis=2) & (weights > 0)
    voxels = np.ravel_multi_index(tuple(corners[is_used].astype(int).T), image.shape)
    shape = (len(positions), int(np.prod(image.shape)))
    return csr_array((weights[is_used], (np.nonzero(is_used)[0], voxels)), shape)
