"""A project, and what was worked out from it, kept for as long as its inputs stay as they are.

Looking up thousands of stored pictures takes seconds; seeing that nothing changed does not.
"""

import os
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

from cachetools import LRUCache

from voxelsight.core.categories.edits import EditLog
from voxelsight.core.files import stamp
from voxelsight.core.pipeline.project import Project
from voxelsight.core.workspace import Workspace

Value = TypeVar("Value")

_PICTURE_FOLDERS = {"stimuli", "images", "candidates", "reconstructions"}
_MADE_ON_DEMAND = {"scores", "copies"}  # no lookup finds these missing
_BUILT_IN_GENERATORS = {"biggan", "exemplar"}
_snapshots: LRUCache[tuple[Path, str], "Snapshot"] = LRUCache(maxsize=3)
_lock = Lock()


class Snapshot:
    def __init__(self, workspace: Workspace, project_id: str) -> None:
        EditLog(workspace, "")  # opening the database touches its files
        self._stamps = {path: stamp(path) for path in _inputs(Project(workspace, project_id))}
        self.project = Project(workspace, project_id)  # read after the stamps, so never older
        self._call: Callable[..., Any] = lru_cache(maxsize=256)(lambda work, *inputs: work(*inputs))

    def is_current(self) -> bool:
        """Never with a user's generator, which may read anything."""
        generators = {s.enhancement.generator for s in self.project.record.all_settings()}
        return generators <= _BUILT_IN_GENERATORS and all(
            stamp(path) == known for path, known in self._stamps.items()
        )

    def remember(self, work: Callable[..., Value], *inputs: Hashable) -> Value:
        """``work(*inputs)``, which must depend on nothing outside the project."""
        value: Value = self._call(work, *inputs)
        return value


def current_snapshot(workspace: Workspace, project_id: str) -> Snapshot:
    with _lock:
        known = _snapshots.get((workspace.root, project_id))
        if known is None or not known.is_current():
            known = _snapshots[workspace.root, project_id] = Snapshot(workspace, project_id)
        return known


def _inputs(project: Project) -> Iterator[str]:
    """Every file that the project reads, and every folder in which a new one would matter."""
    workspace, results = project.workspace, project.workspace.root / "results"
    yield from map(str, [project.file, results, *_own_folders(results)])
    yield from (str(workspace.root / name) for name in ("mappings.db", "mappings.db-wal"))
    data = workspace.locate(project.record.path)
    yield from _walk(str(data.parent if data.is_file() else data), 1 if data.is_file() else 2)
    folders = _own_folders(data.parent if data.is_file() else data)
    elsewhere = {
        workspace.locate(portable)
        for one in project.record.all_settings()
        for portable in (
            one.enhancement.exemplars,
            one.enhancement.weights,
            one.training.unlabelled,
        )
        if portable
    }
    pictured = {folder for folder in folders if folder.name.casefold() in _PICTURE_FOLDERS}
    for folder in {workspace.models, *pictured, *elsewhere}:
        yield from _walk(str(folder), 5)


def _own_folders(folder: Path) -> list[Path]:
    return [entry for entry in folder.glob("*/") if entry.name not in _MADE_ON_DEMAND]


def _walk(path: str, depth: int) -> Iterator[str]:
    yield path
    if depth and os.access(path + os.sep + os.curdir, os.R_OK):  # a folder that can be listed
        for entry in os.scandir(path):
            yield from _walk(entry.path, depth - 1) if entry.is_dir() else [entry.path]
