"""Files that hold the true stimulus to the left of its reconstruction."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from voxelsight.core.arrays import Floats, correlate_rows
from voxelsight.core.data.dataset import pictures_digest
from voxelsight.core.errors import InputError
from voxelsight.core.files import file_digest
from voxelsight.core.pictures import PictureFiles, encode_png, picture_size, read_rgb, square
from voxelsight.core.workspace.store import Store

_SIDE = 24
_SAME_CORRELATION = 0.9
_TIE = 0.02
_LUMA = np.array([0.299, 0.587, 0.114])
_MOST_ASPECT = 2.2
_OTHER_SHAPE = 1.25
_PANEL_CORRELATION, _CENTRE_CORRELATION = 0.8, 0.95


class LeftHalf(NamedTuple):
    """The stimuli, in a near tie, that a file's left half is most like, and more than the whole."""

    stimuli: Sequence[str]
    is_certain: bool


def left_halves(files: Sequence[Path], stimuli: PictureFiles, store: Store) -> dict[Path, LeftHalf]:
    """What each wide file seems to hold on its left, if anything."""
    pictured = {name: pictures[:1] for name, pictures in sorted(stimuli.items()) if pictures}
    if not files or not pictured:
        return {}
    recipe = {"files": list(map(file_digest, files)), "stimuli": pictures_digest(pictured)}
    result = store.find("left-halves", recipe)
    if result is None:
        originals = np.vstack([_framings(read_rgb(first)) for (first,) in pictured.values()])
        found = [_recognise(file, originals, list(pictured)) for file in files]
        result = store.save("left-halves", recipe, {"found": found})
    pairs = zip(files, result.info["found"], strict=True)
    return {file: LeftHalf(*half) for file, half in pairs if half}


def right_half(file: Path, store: Store) -> Path:
    recipe = {"file": file_digest(file)}
    result = store.find("right-half", recipe)
    if result is None:
        image = read_rgb(file)
        if image.width > _MOST_ASPECT * image.height:
            raise InputError(f"{file} holds more than two pictures. Crop it to the reconstruction.")
        half = square(image.crop((image.width - image.width // 2, 0, *image.size)))
        result = store.save("right-half", recipe, {}, files={"picture.png": encode_png(half)})
    return result.folder / "picture.png"


def check_alone(file: Path, stimuli: Sequence[Path]) -> None:
    """Refuse a file of another shape than its stimulus that holds the stimulus as one panel."""
    width, height = picture_size(file)
    shapes = [1.0, *(w / h for w, h in map(picture_size, stimuli[:1]))]
    if not stimuli or any(1 / _OTHER_SHAPE < width / height / s < _OTHER_SHAPE for s in shapes):
        return
    image = read_rgb(file)
    boxes = [(0, 0, 1, 0.5), (0, 0.5, 1, 1)] if height > width else [(0, 0, 0.5, 1), (0.5, 0, 1, 1)]
    panels = [image.crop(tuple(np.multiply(box, image.size * 2))) for box in boxes]
    views = [image, *panels, *map(ImageOps.mirror, panels)]
    likeness = correlate_rows(
        np.vstack(list(map(_framings, views))), _framings(read_rgb(stimuli[0]))
    )
    centre, whole, *halves = likeness.max(axis=1)
    if max(halves) > max(whole + 0.1, _PANEL_CORRELATION) or centre > max(
        whole, _CENTRE_CORRELATION
    ):
        raise InputError(
            f"{file} seems to hold its stimulus as one of several panels. Crop it to the "
            "reconstruction alone."
        )


def _recognise(file: Path, originals: Floats, names: Sequence[str]) -> LeftHalf | None:
    image = read_rgb(file)
    width, height = image.size
    views = [*(image.crop((x, 0, x + height, height)) for x in (0, width - height)), image]
    framed = np.vstack(list(map(_framings, views)))
    if not np.ptp(framed.reshape(-1, 3), axis=1).any():  # a grey file cannot show their colours
        originals = np.repeat(originals.reshape(len(originals), -1, 3) @ _LUMA, 3, axis=1)
    left, right, whole = correlate_rows(framed, originals).reshape(3, 2, -1, 2).max(axis=(1, 3))
    if right.max() > max(left.max(), whole.max(), _SAME_CORRELATION):
        raise InputError(
            f"The right of {file} is the stimulus {names[right.argmax()]} itself. Crop each file "
            "to the reconstruction alone."
        )
    if left.max() <= whole[left.argmax()]:
        return None
    # An exact copy leaves no room for a tie.
    nearest = np.flatnonzero(left >= left.max() - min(_TIE, 1 - left.max()) - 1e-9)
    return LeftHalf([names[at] for at in nearest.tolist()], bool(left.max() > _SAME_CORRELATION))


def _framings(image: Image.Image) -> Floats:
    """RGB of the central square and of the whole picture squeezed, one row each."""
    views = (Image.fromarray(square(image)), image)
    return np.array([view.resize((_SIDE, _SIDE)) for view in views], np.float64).reshape(2, -1)
