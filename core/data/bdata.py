"""The Kamitani lab's BData container, as HDF5, MATLAB v7.3 or MATLAB v5.

A file holds one matrix, with labels and data mixed in its columns, and a table of keys. A key
owns the columns where its row of that table equals 1.
"""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.data.dataset import MAX_VALUES
from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import cached_while_unchanged

_ROWS_PER_READ = 256
_EXPECTED = "Expected a Kamitani lab data file (.h5 or .mat) with 'dataset' and 'metadata'."
_SIGNATURES = {
    b"<": "a web page, which a failed download leaves behind",
    b"PK": "a zip archive; unpack it first",
    b"\x1f\x8b": "a gzip archive; unpack it first",
    b"\x93NUMPY": "a NumPy array",
    b"version https://git-lfs": "a Git LFS pointer, not the data itself",
}


@dataclass(frozen=True, eq=False)
class BData:
    """The keys of one file. Its matrix is read on demand.

    Attributes
    ----------
    container : str
        ``HDF5``, ``MATLAB v7.3`` or ``MATLAB v5``.
    keys : dict
        For each key, its value at every column.
    vmaps : dict
        For keys whose numbers stand for text: the text of each number.
    """

    path: Path
    container: str
    keys: Mapping[str, Floats]
    vmaps: Mapping[str, Mapping[float, str]]

    def find(self, *spellings: str) -> str | None:
        """The first of these keys that the file has, in any letter case."""
        present = {key.casefold(): key for key in self.keys}
        return next((present[s.casefold()] for s in spellings if s.casefold() in present), None)

    def columns(self, key: str) -> Indices:
        return np.flatnonzero(self.keys[key] == 1)

    def n_rows(self) -> int:
        with self._matrix() as (matrix, is_transposed):
            return int(matrix.shape[int(is_transposed)])

    def labels(self, key: str) -> Floats:
        """A key's columns in the file's own precision, shape (n_rows, n_columns)."""
        with self._matrix() as (matrix, is_transposed):
            columns = self.columns(key)
            if not len(columns):
                raise InputError(f"{self.path}: the key {key!r} owns no column. {_EXPECTED}")
            return np.asarray(matrix[columns].T if is_transposed else matrix[:, columns])

    def read(self, columns: Indices, rows: Indices | None = None) -> Floats:
        """Read columns as float32, a few rows at a time, with the rows in the order given."""
        first, stop = columns.min(), columns.max() + 1
        is_run = np.array_equal(columns, np.arange(first, stop))
        with self._matrix() as (matrix, is_transposed):
            n_rows = matrix.shape[int(is_transposed)]
            rows = np.arange(n_rows) if rows is None else rows
            values = np.empty((len(rows), len(columns)), np.float32)
            if is_transposed:
                for start in range(0, len(columns), _ROWS_PER_READ):
                    part = slice(start, start + _ROWS_PER_READ)
                    low = columns[part].min()
                    slab = matrix[low : columns[part].max() + 1]
                    values[:, part] = slab[columns[part] - low][:, rows].T
                return values
            for start in range(0, n_rows, _ROWS_PER_READ):
                wanted = np.flatnonzero((rows >= start) & (rows < start + _ROWS_PER_READ))
                if len(wanted):
                    slab = matrix[start : start + _ROWS_PER_READ, first:stop].astype(np.float32)
                    slab = slab if is_run else slab.take(columns - first, axis=1)
                    values[wanted] = slab[rows[wanted] - start]
            return values

    @contextmanager
    def _matrix(self) -> Iterator[tuple[Any, bool]]:
        with _damage_explained(self.path):
            if self.container == "MATLAB v5":
                yield self._checked(_read_v5(self.path, "dataset"), False), False
                return
            with h5py.File(self.path) as file:
                is_transposed = self.container == "MATLAB v7.3"
                yield (
                    self._checked(_member(file, "dataset", self.path), is_transposed),
                    is_transposed,
                )

    def _checked(self, matrix: Any, is_transposed: bool) -> Any:
        n_columns = len(next(iter(self.keys.values())))
        shape = getattr(matrix, "shape", ())[:: -1 if is_transposed else 1]
        if len(shape) != 2 or shape[1] != n_columns or not shape[0]:
            raise InputError(
                f"{self.path}: 'dataset' has shape {shape}, but 'metadata' describes "
                f"{n_columns} columns. Download the file again."
            )
        if matrix.size > MAX_VALUES:
            raise InputError(f"{self.path} holds more than {MAX_VALUES:,} values, the limit.")
        return matrix


@cached_while_unchanged(most=64)
def open_bdata(path: Path) -> BData:
    """Read a file's keys. The container is told from the content, not the suffix."""
    with path.open("rb") as file:
        start = file.read(128)
    with _damage_explained(path):
        if start.startswith(b"MATLAB 5"):
            metadata = _read_v5(path, "metadata")
            entries = metadata if isinstance(metadata, list) else [metadata]
            names = [str(key).strip() for entry in entries for key in np.atleast_1d(entry["key"])]
            values = np.vstack([entry["value"] for entry in entries])
            return _described(path, "MATLAB v5", names, values, {})
        if not start.startswith((b"\x89HDF", b"MATLAB 7.3")):
            known = [what for sign, what in _SIGNATURES.items() if start.lstrip().startswith(sign)]
            what = known[0] if known else "neither HDF5 nor a MATLAB file" if start else "empty"
            raise InputError(f"{path} is {what}. {_EXPECTED}")
        with h5py.File(path) as file:
            return _open_hdf5(path, file)


def _open_hdf5(path: Path, file: Any) -> BData:
    metadata = _member(file, "metadata", path)
    keys, values = metadata["key"][()].ravel(), metadata["value"][()]
    if "MATLAB_class" not in _member(file, "dataset", path).attrs:
        vmaps = {
            key: {float(number): text.asstr()[()] for number, text in group.items()}
            for key, group in file.get("vmap", {}).items()
        }
        return _described(path, "HDF5", [key.decode() for key in keys], values, vmaps)
    names = [file[key][()].astype("<u2").tobytes().decode("utf-16-le") for key in keys]
    if values.dtype == object:  # an array of structs, one a key
        values = np.column_stack([file[value][()].ravel() for value in values.ravel()])
    return _described(path, "MATLAB v7.3", names, values.T, {})


def _described(
    path: Path,
    container: str,
    names: list[str],
    values: Floats,
    vmaps: Mapping[str, Mapping[float, str]],
) -> BData:
    if not names or values.ndim != 2 or len(values) != len(names):
        raise InputError(
            f"{path} has {len(names)} keys but key values of shape {values.shape}. {_EXPECTED}"
        )
    return BData(path, container, dict(zip(names, values.astype(float), strict=True)), vmaps)


def _member(contents: Mapping[str, Any], name: str, path: Path) -> Any:
    """Look up a top-level name, which old releases spell ``dataSet`` and ``metaData``."""
    for spelling in contents:
        if spelling.casefold() == name:
            return contents[spelling]
    held = listing(list(contents)) or "nothing"
    raise InputError(f"{path} has no {name!r}; it holds {held}. {_EXPECTED}")


@cached_while_unchanged(most=2)
def _read_v5(path: Path, name: str) -> Any:
    from scipy.io import loadmat, whosmat

    held = {entry[0]: entry[0] for entry in whosmat(path)}
    if name not in map(str.casefold, held):
        loadmat(path)  # fails if that is because the file is cut off
    spelling = _member(held, name, path)
    return loadmat(path, variable_names=[spelling], simplify_cells=True)[spelling]


@contextmanager
def _damage_explained(path: Path) -> Iterator[None]:
    from scipy.io.matlab import MatReadError

    try:
        yield
    except InputError:
        raise
    except (OSError, zlib.error, MatReadError) as error:
        raise InputError(
            f"{path} is cut off or damaged at {path.stat().st_size:,} bytes ({error}). "
            "Download it again."
        ) from error
    except (KeyError, ValueError, TypeError, IndexError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged or of another kind ({error}). {_EXPECTED}") from error
