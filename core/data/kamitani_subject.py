"""One subject's trials and voxels, from any release of the Kamitani files."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.data.bdata import BData, open_bdata
from voxelsight.core.data.dataset import IMAGINED, TEST, TRAIN, Subject, finite_responses
from voxelsight.core.data.stimulus_ids import stimulus_of
from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import cached_while_unchanged
from voxelsight.core.pictures import picture_name

SPLIT_IN_NAME = re.compile(
    r"[-_ ]?(?:ImageNet|perceptionNaturalImage)?(train|test|imagery)(?:ing)?(?![a-z])",
    re.IGNORECASE,
)
_SPLIT_OF_WORD = {"train": TRAIN, "test": TEST, "imagery": IMAGINED}
_SPLIT_OF_DATA_TYPE = {1.0: TRAIN, 2.0: TEST, 3.0: IMAGINED}
_ID_KEYS = ("stimulus_name", "stimulus_id", "Label")


def has_voxels(bdata: BData) -> bool:
    return bdata.find("VoxelData") is not None or bool(_roi_keys(bdata))


@cached_while_unchanged(most=10)
def read_subject(name: str, *paths: Path) -> Subject:
    """Read one file, or join a subject's separate training and test files."""
    parts = [_read_file(name, open_bdata(path)) for path in paths]
    first = parts[0]
    for path, part in zip(paths[1:], parts[1:], strict=True):
        if not _same_voxels(first, part):
            raise InputError(
                f"{paths[0]} and {path} hold different voxels ({first.responses.shape[1]:,} and "
                f"{part.responses.shape[1]:,}). Take both files from the same release."
            )
    if len(parts) == 1:
        return first
    return replace(
        first,
        responses=np.vstack([part.responses for part in parts]),
        trials=pd.concat([part.trials for part in parts], ignore_index=True),
        notes=tuple(note for part in parts for note in part.notes),
    )


def _same_voxels(one: Subject, other: Subject) -> bool:
    places = [part.coordinates for part in (one, other) if part.coordinates is not None]
    return (
        one.responses.shape[1] == other.responses.shape[1]
        and (len(places) < 2 or np.allclose(places[0], places[1]))
        and all(
            np.array_equal(one.rois[roi], other.rois[roi]) for roi in one.rois.keys() & other.rois
        )
    )


def _read_file(name: str, bdata: BData) -> Subject:
    splits = _read_splits(bdata)
    stimuli, origin = _read_stimuli(bdata)
    run_key = bdata.find("Run")
    trials = pd.DataFrame(
        {
            # An imagined trial has a category but no picture.
            "stimulus": [
                stimulus[:9] if split == IMAGINED else stimulus
                for stimulus, split in zip(stimuli, splits, strict=True)
            ],
            "category": [stimulus[:9] for stimulus in stimuli],
            "split": splits,
            "run": [f"{run:g}" for run in bdata.labels(run_key)[:, 0]] if run_key else "",
        }
    )
    kept = np.flatnonzero((trials["stimulus"] != "") & (trials["split"] != ""))
    notes = [f"{bdata.path.name}: {bdata.container}, with stimuli taken from {origin}."]
    if n_dropped := len(trials) - len(kept):
        notes.append(f"{n_dropped:,} rows of {bdata.path.name} are no ImageNet trials; left out.")
    columns = _voxel_columns(bdata)
    rois = {key[4:]: np.flatnonzero(bdata.keys[key][columns] == 1) for key in _roi_keys(bdata)}
    axes = [key for axis in "xyz" if (key := bdata.find(f"voxel_{axis}"))]
    return Subject(
        name,
        finite_responses(bdata.read(columns, kept), bdata.path),
        trials.iloc[kept].reset_index(drop=True),
        {roi: voxels for roi, voxels in rois.items() if len(voxels)},
        np.column_stack([bdata.keys[key][columns] for key in axes]) if len(axes) == 3 else None,
        tuple(notes),
    )


def _roi_keys(bdata: BData) -> list[str]:
    return [key for key in bdata.keys if key.upper().startswith("ROI_")]


def _voxel_columns(bdata: BData) -> Indices:
    key = bdata.find("VoxelData")
    columns = np.unique(
        np.concatenate([bdata.columns(k) for k in ([key] if key else _roi_keys(bdata))])
    )
    if not len(columns):
        raise InputError(f"{bdata.path} marks no column as a voxel. Download it again.")
    return columns


def _read_splits(bdata: BData) -> list[str]:
    """Go by ``DataType``, unless the file holds one kind of trial and its name says which."""
    key = bdata.find("DataType")
    named = SPLIT_IN_NAME.search(bdata.path.stem)
    codes = bdata.labels(key)[:, 0].tolist() if key else [0.0] * bdata.n_rows()
    if named and len(set(codes)) == 1:
        return [_SPLIT_OF_WORD[named[1].lower()]] * len(codes)
    return [_SPLIT_OF_DATA_TYPE.get(code, "") for code in codes]


def _read_stimuli(bdata: BData) -> tuple[list[str], str]:
    """Find the column that holds ImageNet ids. Index columns are never used.

    Returns each row's stimulus, empty where it has none, and where they were found.
    """
    keys = [key for name in _ID_KEYS if (key := bdata.find(name))]
    for key in dict.fromkeys([*keys, *(key for key in bdata.vmaps if key in bdata.keys)]):
        for position, numbers in enumerate(bdata.labels(key).T):
            stimuli = _name_stimuli(bdata, key, numbers)
            if sum(map(bool, stimuli)) > len(stimuli) / 3:
                through = " through its vmap" if key in bdata.vmaps else ""
                return stimuli, f"{key}{through}" + f", column {position + 1}" * (position > 0)
    raise InputError(
        f"{bdata.path} has no ImageNet stimulus ids (such as 1443537.022563) under "
        f"{', '.join(_ID_KEYS)} or a vmap. Its keys are {listing(list(bdata.keys), 8)}."
    )


def _name_stimuli(bdata: BData, key: str, numbers: Floats) -> list[str]:
    if key in bdata.vmaps:
        texts = [picture_name(bdata.vmaps[key].get(number, "")) for number in numbers.tolist()]
        return [text if text[:9] in wordnet() else "" for text in texts]
    stimuli = [stimulus_of(number) or "" for number in numbers.tolist()]
    if numbers.dtype == np.float32 and any(stimuli):
        raise InputError(
            f"{bdata.path} stores its ids as float32, which loses the picture numbers. "
            "Use the float64 original."
        )
    return stimuli
