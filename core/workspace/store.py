"""Results, each kept under a digest of everything that determines it."""

import errno
import io
import json
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelsight import __version__
from voxelsight.core.files import cached_while_unchanged, json_digest, visible_entries, write_whole

Recipe = Mapping[str, Any]
"""Digests of the inputs, the settings, the seed and the method's version, as JSON values."""

_MANIFEST = "result.json"
_ARRAYS = "arrays.npz"


@dataclass(frozen=True)
class Result:
    """One stored result: a folder with its recipe, what it found, and its files."""

    folder: Path
    recipe: Recipe
    info: Mapping[str, Any]
    created: str

    @property
    def key(self) -> str:
        return self.folder.name

    def arrays(self) -> dict[str, NDArray[Any]]:
        with np.load(self.folder / _ARRAYS) as stored:
            return dict(stored)


class Store:
    """The ``results`` folder of a workspace. A result is either whole or absent."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def find(self, kind: str, recipe: Recipe) -> Result | None:
        return self.get(kind, recipe_key(recipe))

    def get(self, kind: str, key: str) -> Result | None:
        try:
            return _read_result(self._root.joinpath(kind, key, _MANIFEST))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def all(self, kind: str) -> list[Result]:
        """Every result of a kind, oldest first."""
        folders = visible_entries(self._root / kind) if (self._root / kind).is_dir() else []
        results = filter(None, (self.get(kind, folder.name) for folder in folders))
        return sorted(results, key=lambda result: result.created)

    def save(
        self,
        kind: str,
        recipe: Recipe,
        info: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]] | None = None,
        files: Mapping[str, bytes] | None = None,
    ) -> Result:
        """Store a result. If another process stored the same one first, keep that."""
        manifest = {
            "recipe": recipe,
            "info": info,
            "created": datetime.now(UTC).isoformat(),
            "voxelsight": __version__,
        }
        contents = {**(files or {}), _MANIFEST: json.dumps(manifest, allow_nan=False).encode()}
        if arrays:
            buffer = io.BytesIO()
            np.savez(buffer, allow_pickle=False, **arrays)
            contents[_ARRAYS] = buffer.getvalue()
        folder = self._root / kind / recipe_key(recipe)
        folder.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=".", dir=folder.parent), "result")
        try:
            for name, content in contents.items():
                write_whole(staging / name, content)
            staging.rename(folder)
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                raise
        finally:
            shutil.rmtree(staging.parent)
        return _read_result(folder / _MANIFEST)


def recipe_key(recipe: Recipe) -> str:
    return json_digest(recipe)[:32]


@cached_while_unchanged(most=50_000)
def _read_result(manifest: Path) -> Result:
    stored = json.loads(manifest.read_bytes())
    return Result(manifest.parent, stored["recipe"], stored["info"], stored["created"])
