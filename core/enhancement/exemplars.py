"""A generator that draws from a folder of photographs by category."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxelsight.core.arrays import Picture
from voxelsight.core.copies import find_copies
from voxelsight.core.data.labels import find_category_pictures
from voxelsight.core.errors import InputError
from voxelsight.core.files import file_digest
from voxelsight.core.pictures import PictureFiles, read_picture
from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.store import Recipe

_VERSION = 1


@dataclass(frozen=True)
class ExemplarGenerator:
    """Photographs by WordNet id, less the ``left_out`` copies of test stimuli."""

    folder: Path
    scope: str
    pictures: PictureFiles
    left_out: tuple[Path, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.pictures)

    @property
    def label(self) -> str:
        return f"exemplar generator ({len(self.pictures):,} classes in {self.folder.name}/)"

    def recipe(self, wnid: str) -> Recipe:
        return {"exemplars": _VERSION, "files": list(map(file_digest, self.pictures[wnid]))}

    def draw(self, wnid: str, seed: int, most: int, side: int) -> list[Picture]:
        files = self.pictures[wnid]
        order = np.random.default_rng(seed).permutation(len(files))
        return [read_picture(files[position], side) for position in order[:most]]


def open_exemplars(
    folder: Path, workspace: Workspace, test_pictures: Sequence[Path] = ()
) -> ExemplarGenerator:
    """Read the folder, and leave out any photograph that is a copy of a test picture."""
    found = find_category_pictures(folder)
    copies = find_copies(
        [f for files in found.values() for f in files], test_pictures, workspace.store
    )
    kept = {wnid: tuple(f for f in files if f not in copies) for wnid, files in found.items()}
    kept = {wnid: files for wnid, files in kept.items() if files}
    if not kept:
        raise InputError(f"Every picture in {folder} is a test stimulus. Use other photographs.")
    return ExemplarGenerator(
        folder, exemplar_scope(workspace.portable(folder)), kept, tuple(copies)
    )


def exemplar_scope(portable_folder: str) -> str:
    return f"exemplars:{portable_folder}"
