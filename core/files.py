"""Content digests, caching by file state, and writes that are whole or absent."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.errors import InputError

Value = TypeVar("Value")


def stamp(path: Path | str) -> tuple[int, ...] | None:
    """Changes whenever a file is written, or a folder gains or loses an entry. None if absent."""
    try:
        state = os.stat(path)  # noqa: PTH116 - making a Path would take longer than this
    except OSError:
        return None
    return state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns


def cached_while_unchanged(
    most: int,
) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Cache a function until one of the files among its `Path` arguments changes."""

    def decorate(read: Callable[..., Value]) -> Callable[..., Value]:
        @lru_cache(maxsize=most)
        def read_once(arguments: tuple[Any, ...], stamps: object) -> Value:
            return read(*arguments)

        @wraps(read)
        def read_if_changed(*arguments: Any) -> Value:
            stamps = tuple(stamp(path) for path in arguments if isinstance(path, Path))
            return read_once(arguments, stamps)

        return read_if_changed

    return decorate


@cached_while_unchanged(most=200_000)
def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def array_digest(array: NDArray[Any]) -> str:
    digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
    digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def visible_entries(folder: Path) -> list[Path]:
    """List a folder by name, without what file managers and archivers leave in it."""
    names = sorted(entry.name for entry in os.scandir(folder))
    return [folder / name for name in names if not name.startswith((".", "__MACOSX"))]


def named_entries(folder: Path) -> dict[str, Path]:
    """A folder's entries by lower-case name."""
    return {entry.name.casefold(): entry for entry in visible_entries(folder)}


def natural_order(name: str) -> list[str]:
    """A sort key that puts ``sub-2`` before ``sub-10``."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of ``path`` only once it is whole and on disk."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
