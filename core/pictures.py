"""Reading, resizing and writing pictures. Inside Voxelsight every picture is square RGB."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin
from pydantic import BaseModel, ValidationError

from voxelsight.core.arrays import Floats, Picture
from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import cached_while_unchanged, visible_entries

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".gif"})
MAX_PIXELS = 64_000_000
_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF")
_PROVENANCE_CHUNK = "Voxelsight"

PictureFiles = Mapping[str, tuple[Path, ...]]
"""Files by name: one picture, or several that were shown as one block."""


class Provenance(BaseModel):
    """What made a picture. It travels inside the PNG file."""

    origin: str
    simulated: bool = False


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def picture_name(written: str) -> str:
    """Drop a picture suffix from a name that a table gives."""
    stem, dot, suffix = written.rpartition(".")
    return stem if dot + suffix.lower() in SUFFIXES else written


def find_pictures(folder: Path) -> dict[str, tuple[Path, ...]]:
    """Name each picture of a folder by its stem, and each subfolder of pictures by its name."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the pictures.")
    found: dict[str, tuple[Path, ...]] = {}
    for entry in visible_entries(folder):
        files: tuple[Path, ...] = ()
        if is_picture(entry):
            name, files = entry.stem, (entry,)
        elif entry.is_dir():
            name, files = entry.name, tuple(filter(is_picture, visible_entries(entry)))
        if not files:
            continue
        if name in found:
            both = listing([found[name][0].relative_to(folder), entry.name])
            raise InputError(f"{folder} holds two pictures named {name!r} ({both}). Remove one.")
        found[name] = files
    return found


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = f"{path} has more than {MAX_PIXELS:,} pixels. Scale it down."
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=_FORMATS)
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(too_large)
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except (OSError, SyntaxError) as error:
        raise InputError(
            f"{path} cannot be read as a picture ({error}). Replace it or remove it."
        ) from error


def read_rgb(path: Path) -> Image.Image:
    """Read a picture upright and in 8-bit RGB, with white behind any transparency."""
    with _opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):
            full_scale = 1 if image.mode == "F" else 65535
            levels = np.asarray(image) / full_scale
            if not (levels.min() >= 0 and levels.max() <= 1):
                raise InputError(f"{path} has values outside 0 to {full_scale}. Save it as 8-bit.")
            image = Image.fromarray(to_picture(levels))
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        return image.convert("RGB")


def square(image: Image.Image, side: int | None = None) -> Picture:
    """Cut the central square and, if asked, resize it."""
    short = min(image.size)
    left, top = (image.width - short) // 2, (image.height - short) // 2
    return resize(np.asarray(image)[top : top + short, left : left + short], side or short)


def read_picture(path: Path, side: int | None = None) -> Picture:
    return square(read_rgb(path), side)


def read_mean_picture(files: Sequence[Path], side: int) -> Floats:
    """The stimulus as pixels from 0 to 1: for a block, the mean of its pictures."""
    return np.asarray(np.mean([read_picture(file, side) for file in files], axis=0) / 255, "f4")


def read_mosaic(files: Sequence[Path], side: int) -> Picture:
    """The stimulus for people to look at: for a block, up to nine of its pictures."""
    across = min(math.isqrt(len(files)), 3)
    tiles = [read_picture(file, side // across) for file in files[: across**2]]
    rows = [np.hstack(tiles[start : start + across]) for start in range(0, len(tiles), across)]
    return resize(np.vstack(rows), side)


@cached_while_unchanged(most=200_000)
def picture_size(path: Path) -> tuple[int, int]:
    with _opened(path) as image:
        return image.size


def shorter_side(path: Path) -> int:
    return min(picture_size(path))


def resize(picture: Picture, side: int) -> Picture:
    if picture.shape[:2] == (side, side):
        return picture
    return np.asarray(Image.fromarray(picture).resize((side, side), Image.Resampling.BICUBIC))


def to_picture(levels: Floats) -> Picture:
    """Round levels from 0 to 1 to 8 bits."""
    return np.asarray(np.rint(np.clip(levels, 0, 1) * 255), np.uint8)


def encode_png(picture: Picture, provenance: Provenance | None = None) -> bytes:
    """Encode losslessly."""
    chunks = PngImagePlugin.PngInfo()
    if provenance:
        chunks.add_text(_PROVENANCE_CHUNK, provenance.model_dump_json())
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "PNG", pnginfo=chunks, compress_level=1)
    return buffer.getvalue()


def read_provenance(path: Path) -> Provenance | None:
    """What `encode_png` recorded in the file; None for a picture from elsewhere."""
    with _opened(path) as image:
        text = image.info.get(_PROVENANCE_CHUNK)
    try:
        return Provenance.model_validate_json(text) if text else None
    except ValidationError as error:
        raise InputError(f"{path} has a damaged record of its origin. Write it again.") from error
