"""A generator that draws from a folder of photographs by category."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from voxelsight.core.arrays import Floats, Picture, unit_rows
from voxelsight.core.data.labels import find_category_pictures
from voxelsight.core.errors import InputError
from voxelsight.core.files import file_digest, json_digest
from voxelsight.core.pictures import PictureFiles, read_picture, read_rgb, square
from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.store import Recipe, Store

_VERSION = 1
_THUMBNAIL_SIDE = 32
_COPY_CORRELATION = 0.75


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
    return ExemplarGenerator(folder, f"exemplars:{workspace.portable(folder)}", kept, tuple(copies))


def find_copies(files: Sequence[Path], originals: Sequence[Path], store: Store) -> list[Path]:
    """The files that show an original, even if resized, recompressed, squared or mirrored."""
    if not originals:
        return []
    digests = [json_digest(list(map(file_digest, group))) for group in (files, originals)]
    recipe = {"version": _VERSION, "files": digests[0], "originals": digests[1]}
    result = store.find("copies", recipe)
    if result is None:
        known = np.vstack([_outlines(original) for original in originals])
        likeness = np.array([(_outlines(file) @ known.T).max() for file in files])
        found = np.flatnonzero(likeness > _COPY_CORRELATION).tolist()
        result = store.save("copies", recipe, {"positions": found})
    return [files[position] for position in result.info["positions"]]


def _outlines(path: Path) -> Floats:
    """Brightness gradients of small versions of a picture, framed in the usual ways."""
    image = read_rgb(path)
    image.thumbnail((128, 128))
    centre = Image.fromarray(square(image))
    margin = centre.width // 16  # the common crop of 224 pixels from 256
    framings = [
        image,
        centre,
        centre.crop((margin, margin, centre.width - margin, centre.height - margin)),
    ]
    size = (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    greys = np.array([framing.convert("L").resize(size) for framing in framings], dtype=np.float32)
    greys = np.concatenate([greys, greys[:, :, ::-1]])
    gradients = [np.gradient(greys, axis=axis).reshape(len(greys), -1) for axis in (1, 2)]
    return unit_rows(np.hstack(gradients))
