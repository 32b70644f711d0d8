"""Which condition each volume belongs to: label tables and BIDS events."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from voxelsight.core.arrays import Indices
from voxelsight.core.errors import InputError
from voxelsight.core.mvpa.recording import REST, UNLABELLED, Texts
from voxelsight.core.tables import (
    MAX_TABLE_BYTES,
    Table,
    decode_text,
    parse_table,
    read_limited,
    read_table,
)

DEFAULT_SHIFT = 5.0
"""Seconds from an event to its response."""

_LABEL_COLUMNS = (
    *("labels", "label", "conditions", "condition"),
    *("trial_type", "targets", "target", "category"),
)
_RUN_COLUMNS = ("chunks", "chunk", "runs", "run", "session")
_MISSING = {"n/a", "na", "nan"}
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?(e[+-]?\d\d?)?", re.IGNORECASE)
_LONGEST_NAME = 200
_GAP_IN_A_BLOCK = 2.0  # seconds
_SLACK = 1e-4  # seconds; a header holds the TR in single precision


def read_labels(path: Path) -> tuple[Texts, Texts]:
    """Each volume's label and run. Without a header, they are the two columns in that order."""
    table = _label_table(path)
    columns = []
    for names in (_LABEL_COLUMNS, _RUN_COLUMNS):
        if not (found := [name for name in names if name in table.columns]):
            raise InputError(
                f"{path} has no column {' or '.join(names[:4:2])}. It needs one row a volume, "
                "under a header such as: labels chunks."
            )
        columns.append(_names(table, found[0], table.filled(found[0])))
    labels, runs = columns
    has_digit = [bool(re.search(r"^\w.*\d$|^\d", run)) for run in runs.tolist()]
    if UNLABELLED in runs or (any(has_digit) and not all(has_digit)):
        row = has_digit.index(False) if any(has_digit) else runs.tolist().index(UNLABELLED)
        raise table.fault(row, "the run has no number. Fill it in.")
    if {"run", "session"} <= table.columns.keys():
        runs = np.strings.add(_names(table, "session", table.filled("session")), "-" + runs)
    return one_spelling(labels), one_spelling(runs)


def one_spelling(names: Texts) -> Texts:
    """Spell names that differ only in letter case as the first of them is spelt."""
    first: dict[str, str] = {}
    return np.array([first.setdefault(name.casefold(), name) for name in names.tolist()])


def shift_labels(labels: Texts, runs: Texts, n_volumes: int) -> Texts:
    """Give each volume the label of the one ``n_volumes`` earlier in its run."""
    shifted = np.full_like(labels, UNLABELLED)
    for run in np.unique(runs):
        rows = np.flatnonzero(runs == run)
        shifted[rows[n_volumes:]] = labels[rows[: max(len(rows) - n_volumes, 0)]]
    return shifted


def read_events(path: Path, n_volumes: int, tr: float, shift: float) -> tuple[Texts, Indices, int]:
    """Label a run's volumes, of which the first is at 0 s.

    Events of one type that follow within 2 s form a block. A block takes the volumes acquired
    during it, ``shift`` seconds later; one shorter than the TR takes the nearest volume.

    Returns
    -------
    labels, blocks : arrays of shape (n_volumes,)
    n_shared : int
        Volumes left unlabelled because blocks of two conditions claim them.
    """
    times = np.arange(n_volumes) * tr - shift + _SLACK
    labels, blocks = np.full(n_volumes, REST, f"U{_LONGEST_NAME}"), np.full(n_volumes, -1)
    is_shared = np.zeros(n_volumes, bool)
    for number, (onset, end, name) in enumerate(_blocks(path, n_volumes * tr)):
        is_inside = (times >= onset) & (times < end)
        if not is_inside.any():
            middle = (onset + end) / 2
            is_inside = (times >= middle - tr / 2) & (times < middle + tr / 2)
        is_shared |= is_inside & (blocks >= 0) & (labels != name)
        labels[is_inside], blocks[is_inside] = name, number
    labels[is_shared] = UNLABELLED
    return np.array(labels.tolist()), blocks, int(is_shared.sum())


def _blocks(path: Path, seconds: float) -> list[tuple[float, float, str]]:
    table = read_table(path, ["onset", "duration", "trial_type"])
    names = one_spelling(_names(table, "trial_type", table.columns["trial_type"]))
    if (names == UNLABELLED).all():
        raise InputError(f"{path} has no event with a trial_type. Fill that column in.")
    lengths = ["0" if cell.casefold() in _MISSING else cell for cell in table.columns["duration"]]
    timing = Table(table.source, table.lines, {"onset": table.columns["onset"], "length": lengths})
    onsets, durations = timing.numbers(["onset", "length"]).T
    blocks: list[tuple[float, float, str]] = []
    for row in np.argsort(onsets, kind="stable"):
        onset, end, name = onsets[row], onsets[row] + durations[row], str(names[row])
        if name == UNLABELLED:
            continue
        if end < onset:
            raise table.fault(row, f"the duration is {durations[row]:g}. Give 0 or more seconds.")
        if onset > seconds:
            raise table.fault(
                row,
                f"the onset is {onset:g} s, but the run lasts {seconds:g} s. Give onsets in "
                "seconds, and check the TR.",
            )
        if blocks and blocks[-1][2] == name and onset - blocks[-1][1] <= _GAP_IN_A_BLOCK:
            earlier = blocks.pop()
            onset, end = earlier[0], max(end, earlier[1])
        blocks.append((onset, end, name))
    return blocks


def _names(table: Table, column: str, cells: Sequence[str]) -> Texts:
    names = []
    for row, cell in enumerate(cells):
        if len(cell) > _LONGEST_NAME:
            raise table.fault(row, f"the {column} has over {_LONGEST_NAME} letters. Shorten it.")
        is_number = _NUMBER.fullmatch(cell)
        name = f"{float(cell.replace(',', '.')):.15g}" if is_number else " ".join(cell.split())
        names.append(UNLABELLED if name.casefold() in _MISSING else name)
    return np.array(names)


def _label_table(path: Path) -> Table:
    """Bring spaces as separators, and a missing header, to the form that `parse_table` reads."""
    lines = re.split(r"\r\n|\r|\n", decode_text(read_limited(path, MAX_TABLE_BYTES), str(path)))
    filled = [line.strip() for line in lines if line.strip(" \t,;|")]
    if not filled:
        raise InputError(f"{path} is empty. Give it one row a volume: a label and a run.")
    separator = next(
        (mark for mark in "\t;|," if sum(mark in line for line in filled) * 2 >= len(filled)), None
    )
    if separator is None:
        try:
            rows = [next(csv.reader([" ".join(line.split())], delimiter=" ")) for line in lines]
        except csv.Error as error:
            raise InputError(f"{path} is not a table: {error}. Save it as CSV.") from error
        lines, separator = ["\t".join(row) for row in rows], "\t"
    words = {word for line in filled[:50] for word in re.findall(r"\w+", line.casefold())}
    is_bare = not words & {*_RUN_COLUMNS, *_LABEL_COLUMNS[:2]}
    if is_bare and not re.search(r"\d\W*$", filled[0]):
        raise InputError(
            f"{path} starts with {filled[0][:60]!r}, which is neither a known header nor a label "
            "and a run number. Put this header above the rows: labels chunks."
        )
    text = "\n".join([f"labels{separator}chunks"] * is_bare + lines)
    source = str(path)
    table = parse_table(text.encode(), source, [], [*_LABEL_COLUMNS, *_RUN_COLUMNS])
    return Table(source, [line - is_bare for line in table.lines], table.columns)
