"""The plain layout, with each trial's category as its condition."""

from functools import partial
from pathlib import Path

import numpy as np

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.data.dataset import IMAGINED, TRAIN
from voxelsight.core.data.plain import find_subjects, open_plain
from voxelsight.core.errors import InputError
from voxelsight.core.mvpa.geometry import from_coordinates
from voxelsight.core.mvpa.recording import Experiment, Recording, Source, refuse_unused
from voxelsight.core.mvpa.settings import Preparation
from voxelsight.core.progress import Progress

_FILES = ("trials.csv", "responses.npy", "responses.csv", "voxels.csv")


def open_trials(root: Path) -> Experiment:
    sources = {
        name: partial(_source, root, name, [files[file] for file in _FILES if file in files])
        for name, files in find_subjects(root).items()
    }
    return Experiment(root.name, root, "Plain layout", sources)


def _source(root: Path, subject: str, files: list[Path], preparation: Preparation) -> Source:
    refuse_unused(preparation, root, "labels", "select", "atlas", "shift", "tr")
    if preparation.space not in (None, "roi" if preparation.mask else "brain"):
        raise InputError(f"{root} has voxels and ROIs alone. Name an ROI as the mask, or none.")
    return Source(files, partial(_read, root, subject, preparation))


def _read(root: Path, name: str, preparation: Preparation, progress: Progress) -> Recording:
    subject = open_plain(root).subject(name)
    is_seen = (subject.trials["split"] != IMAGINED).to_numpy()
    trials = subject.trials[is_seen]
    if trials.empty:
        raise InputError(f"{root / name} has only imagined trials. Check its splits.")
    voxels = subject.voxels([preparation.mask] if preparation.mask else [])
    has_runs = trials["run"].nunique() > 1
    if has_runs and (trials["run"] == "").any():
        raise InputError(f"{root / name}: some trials in trials.csv have no run. Fill them in.")
    if preparation.detrend and not has_runs:
        raise InputError(f"{root / name} has no runs to detrend. Add a run column to trials.csv.")
    nouns = {wnid: wordnet().name(wnid) for wnid in trials["category"].unique()}
    names = list(nouns.values())
    labels = {wnid: n if names.count(n) == 1 else f"{n} ({wnid})" for wnid, n in nouns.items()}
    note = "Runs are left out in turn; the split column is not used."
    places = subject.coordinates
    return Recording(
        subject.responses[is_seen][:, voxels],
        trials["category"].map(labels).to_numpy(str),
        trials["run" if has_runs else "split"].to_numpy(str),
        preparation.mask or "all voxels",
        blocks=None if has_runs else np.arange(len(trials)),
        geometry=None if places is None else from_coordinates(places[voxels]),
        train_only=() if has_runs else (TRAIN,),
        notes=(note if has_runs else "With no run column, the splits take the place of runs.",),
    )
