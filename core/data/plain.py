"""The plain layout, for anyone's own experiment. ``docs/data.md`` describes it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tokenize import TokenError

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.data import labels
from voxelsight.core.data.dataset import (
    IMAGINED,
    MAX_VALUES,
    TEST,
    TRAIN,
    Dataset,
    Subject,
    finite_responses,
)
from voxelsight.core.errors import InputError, explain
from voxelsight.core.files import cached_while_unchanged, named_entries, natural_order
from voxelsight.core.pictures import find_pictures
from voxelsight.core.tables import Table, read_matrix, read_table

_SPLITS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST, "imagined": IMAGINED}
_FOLD_NUMBER = re.compile(r"(?:fold[\s_-]*)?(\d{1,6})(?:[.,]0+)?")
_NO_ROI = {"", "none", "nan", "na", "n/a"}


class Description(BaseModel):
    """The optional ``dataset.json``."""

    name: str = ""
    simulated: bool = False
    credit: str = ""


def find_subjects(root: Path) -> dict[str, dict[str, Path]]:
    """The files of each subfolder that holds trials or responses."""
    folders = [entry for entry in named_entries(root).values() if entry.is_dir()]
    contents = {folder.name: named_entries(folder) for folder in folders}
    return {
        name: contents[name]
        for name in sorted(contents, key=natural_order)
        if {"trials.csv", "responses.npy", "responses.csv"} & contents[name].keys()
    }


def read_description(root: Path) -> Description:
    path = named_entries(root).get("dataset.json")
    try:
        return Description.model_validate_json(path.read_bytes()) if path else Description()
    except ValidationError as error:
        raise InputError(f"{path} cannot be used: {explain(error)} Correct it.") from error


def open_plain(root: Path) -> Dataset:
    entries = named_entries(root)
    stimuli = find_pictures(entries["stimuli"]) if "stimuli" in entries else {}
    subjects = find_subjects(root)
    description = read_description(root)
    given = entries.get("categories.csv") if not subjects else None
    candidates = entries.get("candidates")
    return Dataset(
        name=description.name or root.name,
        root=root,
        layout="Plain layout" if subjects else "Pictures without recordings",
        readers={
            name: partial(_open_subject, root / name, files, tuple(stimuli))
            for name, files in subjects.items()
        },
        stimuli=stimuli,
        candidates=labels.find_category_pictures(candidates) if candidates else {},
        labels=_true_categories(given, stimuli) if given else {},
        reconstructions=entries.get("reconstructions"),
        exemplars=entries.get("exemplars"),
        simulated=description.simulated,
        credit=description.credit,
    )


def _true_categories(path: Path, stimuli: Iterable[str]) -> dict[str, str]:
    categories, table = labels.read_categories(path, stimuli)
    if any("decoded by" in source for source in table.columns.get("source", [])):
        raise InputError(f"{path} holds decoded categories. A data set needs the true ones there.")
    return categories


def _open_subject(folder: Path, files: dict[str, Path], stimuli: tuple[str, ...]) -> Subject:
    responses = [files[name] for name in ("responses.npy", "responses.csv") if name in files]
    if len(responses) != 1 or "trials.csv" not in files:
        raise InputError(
            f"{folder} needs trials.csv and exactly one of responses.npy and responses.csv."
        )
    return _read_subject(files["trials.csv"], responses[0], files.get("voxels.csv"), stimuli)


@cached_while_unchanged(most=12)
def _read_subject(
    trials_file: Path, responses_file: Path, voxels_file: Path | None, stimuli: tuple[str, ...]
) -> Subject:
    table = read_table(trials_file, ["stimulus", "category", "split"], ["run"])
    names, categories = labels.stimulus_column(table, stimuli), labels.category_column(table)
    labels.pair_labels(table, names, categories)
    trials = pd.DataFrame(
        {
            "stimulus": names,
            "category": categories,
            "split": _read_splits(table),
            "run": [_run_name(cell) for cell in table.columns.get("run", [""] * len(names))],
        }
    )
    responses = _read_responses(responses_file, len(trials))
    rois, coordinates = _read_voxels(voxels_file, responses.shape[1]) if voxels_file else ({}, None)
    notes = tuple(labels.ambiguity_notes(table))
    return Subject(trials_file.parent.name, responses, trials, rois, coordinates, notes)


def _run_name(cell: str) -> str:
    """``01``, ``1.0`` and ``1e+00`` are all run 1."""
    with suppress(ValueError):
        if (number := float(cell.replace(",", "."))).is_integer():
            return str(int(number))
    return cell


def _read_splits(table: Table) -> list[str]:
    splits = []
    for row, cell in enumerate(table.filled("split")):
        if number := _FOLD_NUMBER.fullmatch(cell.casefold()):
            splits.append(str(int(number[1])))
        elif cell.casefold() in _SPLITS:
            splits.append(_SPLITS[cell.casefold()])
        else:
            raise table.fault(row, f"the split is {cell!r}. Write train, test or a fold number.")
    if TEST in splits and any(split.isdigit() for split in splits):
        raise table.fault(
            splits.index(TEST), "'test' is mixed with fold numbers. Use one or the other."
        )
    return splits


def _read_responses(path: Path, n_trials: int) -> Floats:
    matrix = read_matrix(path, n_trials) if path.suffix.lower() == ".csv" else _read_npy(path)
    if matrix.ndim != 2 or len(matrix) != n_trials or not matrix.size:
        turned = matrix.ndim == 2 and matrix.shape[1] == n_trials
        fix = "Transpose it." if turned else "Give it one row a trial and one column a voxel."
        raise InputError(
            f"{path} has shape {matrix.shape}, but trials.csv lists {n_trials} trials. {fix}"
        )
    return finite_responses(matrix, path)


def _read_npy(path: Path) -> Floats:
    try:
        matrix = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, SyntaxError, TypeError, OverflowError, TokenError) as error:
        raise InputError(
            f"{path} is cut off, or is not a NumPy array of numbers. Write it with numpy.save."
        ) from error
    if matrix.dtype.kind not in "fiub":
        raise InputError(f"{path} holds {matrix.dtype} values. Save the responses as real numbers.")
    if matrix.size > MAX_VALUES:
        raise InputError(f"{path} holds more than {MAX_VALUES:,} values, the limit.")
    return np.array(matrix)


def _read_voxels(path: Path, n_voxels: int) -> tuple[dict[str, Indices], Floats | None]:
    table = read_table(path, [], ["roi", "x", "y", "z"])
    if len(table.lines) != n_voxels:
        raise InputError(
            f"{path} lists {len(table.lines)} voxels, but the responses have {n_voxels}. "
            "Give it one row a voxel; write 'none' for a voxel outside every ROI."
        )
    axes = [axis for axis in "xyz" if axis in table.columns]
    if len(axes) in (1, 2):
        raise InputError(f"{path} has only {' and '.join(axes)}. Give x, y and z, or none of them.")
    spellings: dict[str, str] = {}
    members: dict[str, list[int]] = {}
    for voxel, roi in enumerate(table.columns.get("roi", [])):
        if roi.casefold() not in _NO_ROI:
            members.setdefault(spellings.setdefault(roi.casefold(), roi), []).append(voxel)
    rois: dict[str, Indices] = {roi: np.array(voxels) for roi, voxels in members.items()}
    return rois, table.numbers(axes) if axes else None
