"""Files that hold the true stimulus to the left of its reconstruction."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from voxelsight.core.arrays import Floats, correlate_rows
from voxelsight.core.data.dataset import pictures_digest
from voxelsight.core.errors import InputError
from voxelsight.core.files import file_digest
from voxelsight.core.pictures import PictureFiles, encode_png, read_rgb, square
from voxelsight.core.workspace.store import Store

_SIDE = 24
_SAME_CORRELATION = 0.9
_MOST_ASPECT = 2.2


class LeftHalf(NamedTuple):
    """The stimulus that a file's left half is most like, and more like than the whole file is."""

    stimulus: str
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


def _recognise(file: Path, originals: Floats, names: Sequence[str]) -> LeftHalf | None:
    image = read_rgb(file)
    width, height = image.size
    views = [*(image.crop((x, 0, x + height, height)) for x in (0, width - height)), image]
    correlations = correlate_rows(np.vstack(list(map(_framings, views))), originals)
    left, right, whole = correlations.reshape(3, 2, len(names), 2).max(axis=(1, 3))
    if right.max() > max(left.max(), whole.max(), _SAME_CORRELATION):
        raise InputError(
            f"The right of {file} is the stimulus {names[right.argmax()]} itself. Crop each file "
            "to the reconstruction alone."
        )
    if left.max() <= whole[left.argmax()]:
        return None
    return LeftHalf(names[left.argmax()], bool(left.max() > _SAME_CORRELATION))


def _framings(image: Image.Image) -> Floats:
    """Brightness of the central square and of the whole picture squeezed, one row each."""
    views = (Image.fromarray(square(image)), image)
    small = [view.convert("L").resize((_SIDE, _SIDE)) for view in views]
    return np.array(small, np.float64).reshape(2, -1)
