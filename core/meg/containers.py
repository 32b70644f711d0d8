"""Named arrays in ``.npz`` and MATLAB files, read one at a time."""

import zipfile
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.errors import InputError

Shapes = dict[str, tuple[int, ...]]


class Container(Protocol):
    def shapes(self) -> Shapes: ...

    def read(self, key: str) -> NDArray[Any]: ...


def open_container(path: Path) -> Container:
    """The kind of file is told from its content, not its suffix."""
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"PK"):
        return _Npz(path)
    if start.startswith(b"MATLAB 7.3"):
        return _Matlab73(path)
    if start.startswith(b"MATLAB 5"):
        return _Matlab5(path)
    what = "neither a NumPy .npz nor a MATLAB file" if start else "empty"
    raise InputError(f"{path} is {what}. Give epochs as .mat, .npz or -epo.fif.")


class _Npz:
    def __init__(self, path: Path) -> None:
        self._path = path

    def shapes(self) -> Shapes:
        with zipfile.ZipFile(self._path) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            return {name.removesuffix(".npy"): self._header(archive, name)[0] for name in members}

    def read(self, key: str) -> NDArray[Any]:
        with zipfile.ZipFile(self._path) as archive:
            if self._header(archive, f"{key}.npy")[2].hasobject:
                raise InputError(
                    f"{self._path}: {key!r} holds Python objects, which are unsafe to load. "
                    "Save it as numbers or text, for example with .astype(str)."
                )
            with archive.open(f"{key}.npy") as member:
                return np.lib.format.read_array(member)

    @staticmethod
    def _header(archive: zipfile.ZipFile, name: str) -> Any:
        with archive.open(name) as member:
            if np.lib.format.read_magic(member) == (1, 0):
                return np.lib.format.read_array_header_1_0(member)
            return np.lib.format.read_array_header_2_0(member)


class _Matlab5:
    def __init__(self, path: Path) -> None:
        self._path = path

    def shapes(self) -> Shapes:
        from scipy.io import whosmat

        return {name: shape for name, shape, _ in whosmat(self._path)}

    def read(self, key: str) -> NDArray[Any]:
        from scipy.io import loadmat

        array: NDArray[Any] = loadmat(self._path, variable_names=[key])[key]
        if array.dtype == object:  # a cell array
            return np.array([cell.item() for cell in array.ravel()])
        return array


class _Matlab73:
    """HDF5, in which MATLAB reverses the axes and writes text as 16-bit numbers."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def shapes(self) -> Shapes:
        import h5py

        with h5py.File(self._path) as file:
            return {key: getattr(file[key], "shape", ())[::-1] for key in file if key[0] != "#"}

    def read(self, key: str) -> NDArray[Any]:
        import h5py

        with h5py.File(self._path) as file:
            return self._array(file, file[key])

    def _array(self, file: Any, stored: Any) -> NDArray[Any]:
        array: NDArray[Any] = stored[()].T
        kind = stored.attrs.get("MATLAB_class")
        if kind == b"cell":
            return np.array([self._array(file, file[cell]).item() for cell in array.ravel()])
        if kind == b"char":
            return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
        return array
