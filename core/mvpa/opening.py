"""Recognising what a path holds."""

from dataclasses import replace
from pathlib import Path

from voxelsight.core.data.plain import find_subjects, read_description
from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import named_entries
from voxelsight.core.mvpa import bids_layout, hdf5_layout, nifti_layout, plain_layout
from voxelsight.core.mvpa.recording import Experiment


def open_experiment(path: Path | str) -> Experiment:
    """Open NIfTI series with label tables, BIDS, the notebooks' HDF5 files or the plain layout."""
    given = Path(path).expanduser().absolute()
    if not given.exists():
        raise InputError(f"{given} does not exist. Check the path.")
    root = given.resolve() if given.is_dir() else given.parent.resolve() / given.name
    experiment = _recognise(root)
    folder = root if root.is_dir() else root.parent
    own = read_description(folder)
    above = folder.parent / "dataset.json"  # a subject's folder is as simulated as its data set
    is_simulated = own.simulated or (above.is_file() and read_description(above.parent).simulated)
    name = own.name if own.name and root.is_dir() else experiment.name
    return replace(experiment, name=name, simulated=is_simulated)


def _recognise(root: Path) -> Experiment:
    if root.is_dir():
        if find_subjects(root):
            return plain_layout.open_trials(root)
        if "trials.csv" in named_entries(root):
            raise InputError(f"{root} is one subject's folder. Open the folder above it.")
        if runs := bids_layout.find_runs(root):
            return bids_layout.open_bids(root, runs)
    if series := nifti_layout.find_series(root):
        return nifti_layout.open_series(root, series)
    if files := hdf5_layout.find_files(root):
        return hdf5_layout.open_hdf5(root, files)
    if (root / "haxby2001").is_dir():
        return _recognise(root / "haxby2001")
    names = [entry.name for entry in named_entries(root).values()] if root.is_dir() else []
    held = f"; it holds {listing(names) or 'nothing'}" if root.is_dir() else ""
    raise InputError(
        f"{root} is not a data set to classify{held}. Expected bold.nii.gz with labels.txt, BIDS "
        "runs in sub-*/func, an .h5 file of runs, or <subject>/trials.csv."
    )
