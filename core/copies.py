"""Finding pictures that are copies of others."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from voxelsight.core.arrays import Floats, unit_rows
from voxelsight.core.files import file_digest, json_digest
from voxelsight.core.pictures import read_rgb, square
from voxelsight.core.workspace.store import Store

_VERSION = 1
_SIDE, _RIM = 56, 12
_COPY_CORRELATION = 0.85


def find_copies(files: Sequence[Path], originals: Sequence[Path], store: Store) -> list[Path]:
    """The files that show an original, even if resized, recompressed, squared or mirrored.

    Their edges must agree both overall and in the middle, since unlike things can have the
    same outline against a plain background.
    """
    if not originals:
        return []
    digests = [json_digest(list(map(file_digest, group))) for group in (files, originals)]
    recipe = {"version": _VERSION, "files": digests[0], "originals": digests[1]}
    result = store.find("copies", recipe)
    if result is None:
        wholes, middles = map(np.vstack, zip(*map(_edges, originals), strict=True))
        found = [
            position
            for position, (whole, middle) in enumerate(map(_edges, files))
            if np.minimum(whole @ wholes.T, middle @ middles.T).max() > _COPY_CORRELATION
        ]
        result = store.save("copies", recipe, {"positions": found})
    return [files[position] for position in result.info["positions"]]


def _edges(path: Path) -> tuple[Floats, Floats]:
    """Brightness gradients of a small picture and of its middle, one row a usual framing."""
    image = read_rgb(path)
    image.thumbnail((128, 128))
    centre = Image.fromarray(square(image))
    margin = centre.width // 16  # the common crop of 224 pixels from 256
    cropped = centre.crop((margin, margin, centre.width - margin, centre.height - margin))
    small = [view.convert("L").resize((_SIDE, _SIDE)) for view in (image, centre, cropped)]
    greys = np.array(small, dtype=np.float32)
    greys = np.concatenate([greys, greys[:, :, ::-1]])
    edges = np.stack([np.gradient(greys, axis=axis) for axis in (1, 2)], axis=-1)
    middle = edges[:, _RIM:-_RIM, _RIM:-_RIM]
    return unit_rows(edges.reshape(len(edges), -1)), unit_rows(middle.reshape(len(edges), -1))
