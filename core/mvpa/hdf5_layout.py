"""The two HDF5 layouts of Poldrack's Haxby notebooks: ``sub-N/run-M/<array>``."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from voxelsight.core.arrays import Floats
from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import cached_while_unchanged, natural_order, visible_entries
from voxelsight.core.mvpa.geometry import Geometry, fsaverage, sides_of
from voxelsight.core.mvpa.labels import one_spelling
from voxelsight.core.mvpa.recording import Experiment, Recording, Source, check_size, refuse_unused
from voxelsight.core.mvpa.settings import Preparation
from voxelsight.core.progress import Progress

_ARRAYS = {"roi": "vtmaskdata", "brain": "braindata", "atlas": "difumodata", "surface": "L"}
_TITLES = {"roi": "ventral temporal", "brain": "whole brain", "atlas": "DiFuMo"}


def find_files(root: Path) -> list[Path]:
    entries = [root] if root.is_file() else visible_entries(root)
    return [path for path in entries if path.suffix.lower() in (".h5", ".hdf5")]


def open_hdf5(root: Path, files: list[Path]) -> Experiment:
    subjects = sorted({name for path in files for name in _contents(path)}, key=natural_order)
    sources = {name: partial(_source, files, name) for name in subjects}
    return Experiment(root.stem, root, "HDF5 runs", sources)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path) as file:
            yield file
    except (InputError, PermissionError):
        raise
    except (OSError, KeyError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(
            f"{path} is cut off, damaged, or not HDF5 with arrays in sub-N/run-M. Write it again."
        ) from error


@cached_while_unchanged(most=50)
def _contents(path: Path) -> dict[str, list[str]]:
    """The feature spaces of each subject."""
    with _opened(path) as file:
        held = {
            name: {key.removeprefix("mean_") for run in file[name].values() for key in run}
            for name in file
            if name.startswith("sub-")
        }
        spaces = {name: [s for s in _ARRAYS if _ARRAYS[s] in held[name]] for name in held}
        if not any(spaces.values()):
            raise InputError(
                f"{path} holds {listing(list(file)) or 'nothing'}. To classify, it needs groups "
                "such as sub-1/run-1 with conditions and vtmaskdata, or L and R."
            )
    return {name: found for name, found in spaces.items() if found}


def _source(files: list[Path], subject: str, preparation: Preparation) -> Source:
    refuse_unused(preparation, files[0], "labels", "select", "atlas", "shift", "tr")
    held = [(space, path) for path in files for space in _contents(path).get(subject, [])]
    usual = next(space for space in _ARRAYS if space in dict(held))
    space: str = preparation.space or usual
    paths = [path for one, path in held if one == space]
    if len(paths) != 1:
        raise InputError(
            f"{files[0].parent}: {len(paths)} of the files hold the {space} space of {subject}. "
            f"Open one file, and choose from: {listing(list(dict(held)))}."
        )
    if space == "atlas":
        refuse_unused(preparation, paths[0], "mask")
    masks = sorted(paths[0].parent.parent.glob(f"vtmasks/{subject}_mask4vt_*res-3.nii.gz"))
    masks = masks[:1] if space == "roi" else []
    if preparation.mask and space != "surface":
        masks = [Path(preparation.mask)]
    return Source([*paths, *masks], partial(_read, paths[0], subject, space, masks, preparation))


def _read(
    path: Path,
    subject: str,
    space: str,
    masks: list[Path],
    preparation: Preparation,
    progress: Progress,
) -> Recording:
    from voxelsight.core.mvpa.images import Image

    sides = sides_of(preparation.mask) if space == "surface" else []
    keys = ["LR"[side] for side in sides] or [_ARRAYS[space]]
    signals, labels, runs = [], [], []
    with _opened(path) as file:
        names = sorted(file[subject], key=natural_order)
        first = file[subject][names[0]]
        is_averaged = preparation.block_means and f"mean_{keys[0]}" in first
        is_averaged &= not (preparation.detrend or preparation.scale)
        prefix = "mean_" * is_averaged
        for number, name in enumerate(names):
            progress(number / len(names), f"Reading {path.name}")
            run = file[subject][name]
            signals.append(
                _run_signals(path, run, [prefix + key for key in keys], prefix, len(names))
            )
            labels += [
                (label.decode() if isinstance(label, bytes) else str(label)).strip()
                for label in run[f"{prefix}conditions"][:]
            ]
            runs += [name.removeprefix("run-")] * len(signals[-1])
    if len(widths := sorted({part.shape[1] for part in signals})) > 1:
        raise InputError(
            f"{path}: runs of {subject} have {widths[0]:,} and {widths[-1]:,} features. "
            "Extract all with one mask."
        )
    geometry: Geometry | None = fsaverage(sides) if sides else None
    for mask in masks:
        geometry = Image(mask).as_mask()
        if len(geometry.places) != widths[0]:
            raise InputError(
                f"{mask} has {len(geometry.places):,} voxels, but {keys[0]} in {path} has "
                f"{widths[0]:,}. Give the mask that the data were extracted with."
            )
    return Recording(
        np.vstack(signals),
        one_spelling(np.array(labels)),
        np.array(runs),
        _TITLES.get(space, "fsaverage5"),
        geometry=geometry,
        is_averaged=is_averaged,
    )


def _run_signals(path: Path, run: Any, keys: list[str], prefix: str, n_runs: int) -> Floats:
    from voxelsight.core.mvpa.images import check_vertices

    if lacking := [key for key in (*keys, f"{prefix}conditions") if key not in run]:
        raise InputError(
            f"{path}: {run.name} has no {lacking[0]}; it holds {listing(list(run), 10)}. "
            "Choose other features or samples."
        )
    n_labels = len(run[f"{prefix}conditions"])
    for key in keys:
        if run[key].ndim != 2 or len(run[key]) != n_labels:
            raise InputError(
                f"{path}: {run[key].name} has shape {run[key].shape}, but the run has {n_labels} "
                "conditions. Give it one row for each."
            )
        check_size(path, n_labels * n_runs, run[key].shape[1])
        if key[-1] in "LR":
            check_vertices(f"{path}: {run[key].name}", run[key].shape[1])
    with np.errstate(over="ignore"):
        return np.hstack([run[key][:] for key in keys], dtype=np.float32)
