"""Finding pictures that are copies of others."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from voxelsight.core.arrays import Floats, unit_rows
from voxelsight.core.files import file_digest, json_digest
from voxelsight.core.pictures import read_rgb, square
from voxelsight.core.workspace.store import Store

_VERSION = 2
_SIDE, _RIM = 56, 12
_COPY_CORRELATION = 0.85
_N_FRAMINGS = 6
_FAINT_EDGE = 30
_FILES_AT_ONCE = 256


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
        wholes, middles = _all_edges(originals)
        found = []
        for start in range(0, len(files), _FILES_AT_ONCE):
            whole, middle = _all_edges(files[start : start + _FILES_AT_ONCE])
            rows, columns = np.nonzero(middle @ middles.T > _COPY_CORRELATION)
            for row, column in zip(rows.tolist(), columns, strict=True):
                if whole[row] @ wholes[column] > _COPY_CORRELATION:
                    found.append(start + row // _N_FRAMINGS)
        result = store.save("copies", recipe, {"positions": sorted(set(found))})
    return [files[position] for position in result.info["positions"]]


def _all_edges(files: Sequence[Path]) -> tuple[Floats, Floats]:
    with ThreadPoolExecutor() as pool:
        wholes, middles = zip(*pool.map(_edges, files), strict=True)
    return np.vstack(wholes), np.vstack(middles)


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
    return _directions(edges), _directions(middle)


def _directions(edges: Floats) -> Floats:
    """One faint edge is added to each row, so that a flat region matches another."""
    faint = np.full((len(edges), 1), _FAINT_EDGE, np.float32)
    return unit_rows(np.hstack([edges.reshape(len(edges), -1), faint]))
