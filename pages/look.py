"""The pieces from which every page is built, so that all look alike."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from voxelsight.core.arrays import Picture
from voxelsight.core.errors import EXPECTED_ERRORS, explain
from voxelsight.core.files import cached_while_unchanged, stamp
from voxelsight.core.pictures import encode_png, read_mosaic, shorter_side
from voxelsight.core.report.style import (
    ACCENT,
    CHART_CONFIG,
    COLOURS,
    MUTED,
    WARM,
    chart_text,
    finish,
)

__all__ = ["ACCENT", "COLOURS", "MUTED", "WARM", "chart_text"]

_MOST_TILE = 192  # Streamlit would scale down a row wider than 1,460 px
View = TypeVar("View")
PictureRows = Mapping[str, Sequence[tuple[Path, ...]]]


def plain(text: object) -> str:
    """Escape users' text for the many places where Streamlit reads Markdown."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))
    # Directives, emoji codes and links are found after escapes are gone; a word joiner ends them.
    return re.sub(r"(\\[:@]|www)(?=\S)", "\\1\N{WORD JOINER}", escaped)


def heading(title: str, purpose: str) -> None:
    st.title(title, anchor=False)
    st.caption(purpose)


def simulated_badge() -> None:
    st.badge("Simulated data: no brain was recorded", icon=":material/science:", color="orange")


def empty_state(message: str, page: str | None = None, label: str = "") -> None:
    """Say what is missing, and link to the page, by its URL path, that supplies it."""
    with st.container(border=True):
        st.markdown(message)
        if page is not None:
            link_to(page, label)


def link_to(page: str, label: str) -> None:
    st.page_link(st.session_state["pages"][page], label=label, icon=":material/arrow_forward:")


@contextmanager
def errors_shown() -> Iterator[None]:
    """Show an error that the user can act on, and carry on below it."""
    try:
        yield
    except EXPECTED_ERRORS as error:
        st.error(plain(explain(error)), icon=":material/error:")


def show_picture(picture: Picture | Path | tuple[Path, ...], caption: str | None = None) -> None:
    """Fill the column with a picture, a picture file or a block's files, losslessly."""
    if isinstance(picture, Path | tuple):
        content = picture_png(256, *(picture if isinstance(picture, tuple) else (picture,)))
    else:
        content = encode_png(picture)
    st.image(content, caption and plain(caption), width="stretch", output_format="PNG")


@cached_while_unchanged(most=2_000)
def picture_png(side: int, *files: Path) -> bytes:
    return encode_png(read_mosaic(files, side))


def show_chart(figure: go.Figure, x: str, y: str, height: int = 340) -> None:
    """Draw a figure in the dashboard's style. Both axes must be named."""
    figure.update_xaxes(title_text=x)
    figure.update_yaxes(title_text=y)
    show_figure(figure, height)


def show_figure(figure: go.Figure, height: int) -> None:
    finish(figure, height, simulated=bool(st.session_state.get("simulated")))
    st.plotly_chart(figure, config=CHART_CONFIG)


def picture_rows(rows: PictureRows, across: int) -> None:
    """Rows of pictures, each with its label on the left."""
    for label, blocks in rows.items():
        first, rest = st.columns([1, across], vertical_alignment="center", gap="xsmall")
        first.caption(f"**{plain(label)}**")
        stamps = tuple(stamp(file) for files in blocks for file in files)
        rest.image(_strip(tuple(blocks), across, stamps), width="stretch", output_format="PNG")


@lru_cache(maxsize=200)
def _strip(blocks: tuple[tuple[Path, ...], ...], across: int, stamps: object) -> bytes:
    """A row as one picture, which a browser lays out far sooner than many."""
    side = min(max([112, *(shorter_side(files[0]) for files in blocks)]), _MOST_TILE)
    pitch = side + side // 16
    strip = np.zeros((side, pitch * (across - 1) + side, 4), np.uint8)
    for number, files in enumerate(blocks):
        tile = strip[:, number * pitch : number * pitch + side]
        tile[..., :3], tile[..., 3] = read_mosaic(files, side), 255
    return encode_png(strip)


def choose_view(views: Mapping[str, View], key: str) -> View:
    """A row of buttons, of which the first starts pressed. Only the chosen view is drawn."""
    first = next(iter(views))
    name = st.segmented_control(
        "View", list(views), default=first, required=True, key=key, label_visibility="collapsed"
    )
    return views[name or first]


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        st.caption(f":material/info: {plain(note)}")


def offer_download(label: str, make: Callable[[], bytes], name: str) -> None:
    """A button that makes its file only when clicked. Simulated data say so in the name."""
    prefix = "simulated-" * bool(st.session_state.get("simulated"))
    st.download_button(label, make, prefix + name, on_click="ignore", icon=":material/download:")


def path_input(label: str, value: str = "", hint: str | None = None) -> Path | None:
    """A path on the machine that serves the dashboard; quotes from a file manager are dropped."""
    typed = st.text_input(label, value, help=hint).strip().strip("\"'")
    return Path(os.path.expanduser(typed)) if typed else None  # noqa: PTH111 - never raises


def choice(place: DeltaGenerator, label: str, options: Mapping[Any, str], value: object) -> Any:
    """A select box over the keys of ``options``, shown by their values."""
    keys = list(options)
    index = keys.index(value) if value in keys else 0
    texts = list(options.values())
    return keys[place.selectbox(label, range(len(keys)), index, format_func=texts.__getitem__)]
