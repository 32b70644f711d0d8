"""BIDS runs with their events, raw or as fMRIPrep leaves them."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from voxelsight.core.errors import InputError, explain, listing
from voxelsight.core.files import natural_order, visible_entries
from voxelsight.core.mvpa.geometry import fsaverage, sides_of
from voxelsight.core.mvpa.labels import DEFAULT_SHIFT, one_spelling, read_events
from voxelsight.core.mvpa.nifti_layout import space_and_masks
from voxelsight.core.mvpa.recording import Experiment, Recording, Source, refuse_unused
from voxelsight.core.mvpa.settings import SPACE_TITLES, Preparation
from voxelsight.core.progress import Progress

_SERIES = re.compile(r"sub-.*_bold\.(nii|nii\.gz|func\.gii)")
_BETWEEN_RUNS = ("sub", "ses", "run", "dir", "hemi")


class _Sidecar(BaseModel):
    tr: Annotated[float, Field(ge=0.01, le=60)] | None = Field(None, alias="RepetitionTime")


class _Run(NamedTuple):
    name: str
    series: list[Path]
    events: Path
    sidecars: list[Path]


def find_runs(root: Path) -> dict[str, list[Path]]:
    """The series of each subject, in a data set's folder or in one subject's."""
    folders = [root] if root.name.startswith("sub-") else root.glob("sub-*")
    found = {
        folder.name: sorted(
            (
                path
                for pattern in ("func/*", "ses-*/func/*")
                for path in folder.glob(pattern)
                if _SERIES.fullmatch(path.name)
            ),
            key=lambda path: natural_order(path.name),
        )
        for folder in folders
    }
    return {name: found[name] for name in sorted(found, key=natural_order) if found[name]}


def open_bids(root: Path, runs: dict[str, list[Path]]) -> Experiment:
    top = root.parent if root.name.startswith("sub-") else root
    sources = {name: partial(_source, top, files) for name, files in runs.items()}
    return Experiment(root.name, root, "BIDS", sources)


@lru_cache(maxsize=20_000)
def _entities(name: str) -> dict[str, str]:
    pairs = re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)", name)
    return {key: value.lstrip("0") or "0" if key == "run" else value for key, value in pairs}


def _companions(top: Path, folder: Path) -> list[Path]:
    """The events and sidecars that runs in a folder may inherit, in order of precedence."""
    inner = folder.relative_to(top)
    raw = [above.parent for above in (top, top.parent) if above.name == "derivatives"]
    levels = [base / part for base in (top, *raw) for part in (inner, *inner.parents)]
    return [
        path
        for level in filter(Path.is_dir, levels)
        for path in sorted(visible_entries(level), key=lambda path: -len(path.name))
        if path.name.endswith(("events.tsv", "bold.json"))
    ]


def _inherited(companions: list[Path], series: Path, ending: str) -> list[Path]:
    own = _entities(series.name).items()
    return [p for p in companions if p.name.endswith(ending) and _entities(p.name).items() <= own]


def _choose(files: list[Path], preparation: Preparation) -> list[Path]:
    wanted = _entities(re.sub(r"[\s,]+", "_", preparation.select or ""))
    chosen = [path for path in files if wanted.items() <= _entities(path.name).items()]
    on_surface = [path for path in chosen if "space-fsaverage5_" in path.name]
    in_volume = [path for path in chosen if path.suffix != ".gii"]
    chosen = (on_surface if preparation.space == "surface" else []) or in_volume or on_surface
    kinds = {
        "_".join(f"{k}-{v}" for k, v in _entities(path.name).items() if k not in _BETWEEN_RUNS)
        for path in chosen or files
    }
    if len(kinds) > 1 or not chosen or (preparation.select and not wanted):
        raise InputError(
            f"{files[0].parent} holds runs of these kinds: {listing(sorted(kinds), 10)}. "
            "Select one of them."
        )
    return chosen


def _source(top: Path, files: list[Path], preparation: Preparation) -> Source:
    refuse_unused(preparation, top, "labels")
    chosen = _choose(files, preparation)
    is_surface = chosen[0].suffix == ".gii"
    if is_surface and (preparation.atlas or preparation.space not in (None, "surface")):
        raise InputError(f"{chosen[0].parent} holds surface data alone. Use the surface space.")
    runs, companions = [], {f: _companions(top, f) for f in {path.parent for path in chosen}}
    for path in dict.fromkeys(p.with_name(p.name.replace("hemi-R", "hemi-L")) for p in chosen):
        entities = _entities(path.name)
        name = " ".join(entities[key] for key in ("ses", "dir", "run") if key in entities) or "1"
        if not (events := _inherited(companions[path.parent], path, "events.tsv")):
            raise InputError(f"{path} has no events.tsv. Put the run's events beside it.")
        sides = sides_of(preparation.mask) if is_surface else [0]
        series = [path.with_name(re.sub("hemi-.", f"hemi-{'LR'[s]}", path.name)) for s in sides]
        runs.append(
            _Run(name, series, events[0], _inherited(companions[path.parent], path, "bold.json"))
        )
    if len({run.name for run in runs}) < len(runs):
        raise InputError(f"{chosen[0].parent} holds a run twice. Keep one file of each.")
    masks = [p.with_name(re.sub(r"desc-\w+_bold", "desc-brain_mask", p.name)) for p in chosen]
    brain = [mask for mask in masks if "_mask." in mask.name and mask.is_file()]
    space, masks = ("surface", []) if is_surface else space_and_masks(preparation, {}, brain, top)
    used = [path for run in runs for path in (*run.series, run.events, *run.sidecars)]
    used += [*masks, *map(Path, filter(None, [preparation.atlas]))]
    return Source(used, partial(_read, runs, space, masks, preparation))


def _stated_tr(sidecars: Sequence[Path]) -> float | None:
    for path in sidecars:
        try:
            if tr := _Sidecar.model_validate_json(path.read_bytes()).tr:
                return tr
        except ValidationError as error:
            raise InputError(f"{path} cannot be used: {explain(error)} Correct it.") from error
    return None


def _read(
    runs: list[_Run], space: str, masks: list[Path], preparation: Preparation, progress: Progress
) -> Recording:
    from voxelsight.core.mvpa.images import Image, read_hemispheres
    from voxelsight.core.mvpa.spaces import Features, features_of

    is_surface = runs[0].series[0].suffix == ".gii"
    images = [] if is_surface else [Image(run.series[0]) for run in runs]
    read = [read_hemispheres(run.series) for run in runs] if is_surface else []
    lengths = [image.n_volumes for image in images] or list(map(len, read))
    shift = DEFAULT_SHIFT if preparation.shift is None else preparation.shift
    labelled = []
    for number, run in enumerate(runs):
        if not (tr := preparation.tr or _stated_tr(run.sidecars)) and is_surface:
            raise InputError(f"{run.series[0]} has no sidecar with RepetitionTime. Set the TR.")
        labelled.append(read_events(run.events, lengths[number], tr or images[number].tr, shift))
    labels, blocks, n_shared = zip(*labelled, strict=True)
    if is_surface:
        surface = fsaverage(sides_of(preparation.mask))
        features = Features(SPACE_TITLES[space], surface.places, surface)
    else:
        features = features_of(images, space, masks, preparation)
    notes = [*features.notes, f"Events are shifted by {shift:g} s."]
    if sum(n_shared):
        notes.append(
            f"{sum(n_shared):,} volumes fall in events of two conditions and are left out."
        )
    if not {"desc", "space"} & _entities(runs[0].series[0].name).keys():
        notes.append("These runs look raw. Voxelsight does not correct head motion.")
    return Recording(
        np.vstack(read) if is_surface else features.read(images, progress),
        one_spelling(np.concatenate(labels)),
        np.repeat([run.name for run in runs], lengths),
        features.name,
        np.concatenate(blocks),
        features.geometry,
        features.regions,
        is_raw=True,
        notes=tuple(notes),
    )
