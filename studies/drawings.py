"""Pictures for practice and catch trials, drawn here so that they give no stimulus away."""

from PIL import Image, ImageDraw, ImageFilter, ImageFont

from voxelsight.core.arrays import Picture
from voxelsight.core.pictures import square

SHAPES = {
    "circle": (64, "#c0392b"),
    "triangle": (3, "#27865a"),
    "square": (4, "#2f6fb7"),
    "hexagon": (6, "#d68a1c"),
}
"""Corners and colour."""

WORDS = (
    "monday", "winter", "seven", "music", "april", "north", "friday", "summer", "twelve", "story",
)  # fmt: skip

_CANVAS = 512


def draw_shape(name: str, side: int, *, blurred: bool) -> Picture:
    corners, colour = SHAPES[name]
    image = Image.new("RGB", (_CANVAS, _CANVAS), "#f1ede4")
    centre = _CANVAS // 2
    ImageDraw.Draw(image).regular_polygon((centre, centre, _CANVAS // 3), corners, fill=colour)
    return square(image.filter(ImageFilter.GaussianBlur(20)) if blurred else image, side)


def draw_word(word: str, side: int) -> Picture:
    image = Image.new("RGB", (_CANVAS, _CANVAS), "white")
    font = ImageFont.load_default(_CANVAS // 6)
    centre = _CANVAS // 2
    ImageDraw.Draw(image).text((centre, centre), word.upper(), "black", font, anchor="mm")
    return square(image, side)
