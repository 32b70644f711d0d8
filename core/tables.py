"""Tables as people save them, and tables that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from voxelsight.core.arrays import Floats
from voxelsight.core.errors import InputError, listing

MAX_TABLE_BYTES = 50_000_000
MAX_MATRIX_BYTES = 2_000_000_000
_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 50
# Where a cell could start, also for a spreadsheet that splits on semicolons or tabs.
_BEFORE_FORMULA = re.compile(r"^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[ \"]*[=+\-@])")

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    """Text cells by column, with the line of the file that each row came from."""

    source: str
    lines: list[int]
    columns: Mapping[str, list[str]]

    def fault(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.source}, line {self.lines[row]}: {cause}")

    def filled(self, column: str) -> list[str]:
        """The cells of a column in which none may be empty."""
        cells = self.columns[column]
        if "" in cells:
            raise self.fault(cells.index(""), f"the {column} is empty. Fill it in.")
        return cells

    def numbers(self, columns: Sequence[str]) -> Floats:
        """The columns as finite numbers, shape (n_rows, n_columns)."""
        cells = zip(*(self.columns[column] for column in columns), strict=True)
        return _parse_numbers(self.source, list(zip(self.lines, map(list, cells), strict=True)))


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Read the named columns of a delimited text file. See `parse_table`."""
    return parse_table(read_limited(path, MAX_TABLE_BYTES), str(path), required, optional)


def parse_table(
    content: bytes, source: str, required: Sequence[str], optional: Sequence[str] = ()
) -> Table:
    """Find the header, whatever the separator and letter case, and read the rows below it.

    Empty rows, titles above the header and other columns are passed over. With no
    ``required`` column, one ``optional`` column is enough.
    """
    text = decode_text(content, source)
    wanted = [*required, *optional]
    separator, header_line, header = _find_header(text, source, required, wanted)
    if repeated := [name for name in wanted if header.count(name) > 1]:
        raise InputError(f"{source} has the column {repeated[0]!r} twice. Remove one.")
    rows = [row for row in _rows(text, separator, source) if row[0] > header_line]
    if not rows:
        raise InputError(f"{source} has a header but no rows. Add them below it.")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(
                f"{source}, line {line}: {len(cells)} cells, but the header has {len(header)}. "
                f"Put quotes around any cell that contains {separator!r}."
            )
        cells.extend([""] * (len(header) - len(cells)))
    positions = {name: header.index(name) for name in wanted if name in header}
    columns = {name: [cells[at] for _, cells in rows] for name, at in positions.items()}
    return Table(source, [line for line, _ in rows], columns)


def read_matrix(path: Path, n_rows: int) -> Floats:
    """Read a table of numbers, less any title, header row or column of row numbers.

    ``n_rows`` is the number of rows expected: one more than that, in a first row that
    counts up from 0 or 1, is a header.
    """
    text = decode_text(read_limited(path, MAX_MATRIX_BYTES), str(path))
    last_line = text.rstrip("\r\n\t ,;|").rpartition("\n")[2]
    separator = next((mark for mark in ";\t|," if mark in last_line), " ")
    rows = list(_rows(text, separator, str(path)))
    while rows and _is_heading(rows[0][1], spare=len(rows) > n_rows):
        del rows[0]
    if not rows:
        raise InputError(f"{path} holds no numbers. Write one row a trial, one column a voxel.")
    for line, cells in rows:
        while not cells[-1]:
            cells.pop()
        if len(cells) != len(rows[0][1]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} values, but line {rows[0][0]} has "
                f"{len(rows[0][1])}. Give every trial a value for every voxel."
            )
    matrix = _parse_numbers(str(path), rows)
    return matrix[:, 1:] if len(matrix) > 2 and _counts_up(matrix[:, 0]) else matrix


def to_csv(frame: pd.DataFrame) -> bytes:
    """Write CSV in which no text can run as a spreadsheet formula."""

    def as_text(cell: object) -> object:
        return _BEFORE_FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    return frame.astype(object).map(as_text).to_csv(index=False).encode("utf-8-sig")


def read_limited(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than {limit // 10**6:,} MB, the limit for this table.")
    return path.read_bytes()


def decode_text(content: bytes, source: str) -> str:
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{source} is not a text table. Save it as CSV.")
    return text


def _rows(text: str, separator: str, source: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for written in reader:
            cells = [_unguarded(cell.strip()) for cell in written]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(
            f"{source}, line {reader.line_num}: {error}. Look for a quote that is not closed."
        ) from error


def _unguarded(cell: str) -> str:
    """Drop the apostrophe with which `to_csv` keeps text from running as a formula."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def _find_header(
    text: str, source: str, required: Sequence[str], wanted: Sequence[str]
) -> tuple[str, int, list[str]]:
    candidates = [
        (separator, line, [re.sub(r"[\s-]+", "_", cell.casefold()) for cell in cells])
        for separator in _SEPARATORS
        for line, cells in islice(_rows(text, separator, source), _HEADER_SEARCH_LINES)
    ]
    nothing: tuple[str, int, list[str]] = (",", 0, [])
    best = max(candidates, key=lambda row: len(set(wanted) & set(row[2])), default=nothing)
    missing = [name for name in required if name not in best[2]]
    if missing or not set(wanted) & set(best[2]):
        raise InputError(
            f"{source} has no column {listing(missing or wanted)}. "
            f"Its header row should name these: {', '.join(required or wanted)}."
        )
    return best


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


def _counts_up(values: Floats) -> bool:
    return bool(values[0] in (0, 1) and (np.diff(values) == 1).all())


def _is_heading(cells: list[str], spare: bool) -> bool:
    values = np.array([_number(cell) for cell in cells if cell])
    return bool(np.isnan(values).all()) or (spare and _counts_up(values))


def _parse_numbers(source: str, rows: list[Row]) -> Floats:
    texts = [(line, "\t".join(cells)) for line, cells in rows]
    with_comma = [line for line, text in texts if "," in text]
    if with_comma and any("." in text for _, text in texts):
        raise InputError(
            f"{source}, line {with_comma[0]}: numbers here use both ',' and '.', so either could "
            "be the decimal mark. Save them without thousands separators."
        )
    matrix = np.array([[_number(cell) for cell in cells] for _, cells in rows])
    for row, column in np.argwhere(~np.isfinite(matrix))[:1]:
        line, cells = rows[row]
        raise InputError(f"{source}, line {line}: {cells[column]!r} is not a number. Correct it.")
    return matrix
