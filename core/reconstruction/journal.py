"""What a training run leaves on disk as it goes: checkpoints, loss curves and a preview."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.arrays import Floats
from voxelsight.core.files import replacing, write_whole
from voxelsight.core.pictures import encode_png, resize, to_picture
from voxelsight.core.progress import Progress, silent, span

HELD_OUT = "held-out correlation"
PREVIEW = "preview.png"
_N_PREVIEWED = 8
_TILE = 128
_TOLERANCE = 0.001

Curves = dict[str, list[dict[str, float]]]
"""By stage, one entry for each recorded step: ``step``, the losses, and perhaps `HELD_OUT`."""


def best_step(curve: list[dict[str, float]]) -> int:
    """The earliest step that later ones have not clearly beaten."""
    top = max((entry[HELD_OUT] for entry in curve), default=0)
    return next((int(entry["step"]) for entry in curve if entry[HELD_OUT] > top - _TOLERANCE), 0)


@dataclass(frozen=True)
class Journal:
    """One stage's place in a run. Without a folder nothing is kept, so nothing can resume."""

    folder: Path | None = None
    progress: Progress = silent
    stage: str = ""

    def part(self, name: str, start: float, stop: float) -> "Journal":
        """A stage within this one, which takes that span of its progress."""
        stage = ", ".join(filter(None, [self.stage, name]))
        return replace(self, stage=stage, progress=span(self.progress, start, stop))

    def report(self, share: float) -> None:
        self.progress(share, self.stage.capitalize())

    def load(self) -> dict[str, NDArray[Any]]:
        """The arrays of the last `save`; empty if there was none."""
        if self.folder is None or not (file := self.folder / f"{self.stage}.npz").exists():
            return {}
        with np.load(file) as stored:
            return dict(stored)

    def save(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        if self.folder:
            with replacing(self.folder / f"{self.stage}.npz") as file:
                np.savez(file, allow_pickle=False, **arrays)

    def drop_parts(self) -> None:
        """Delete the checkpoints of the stages within this one."""
        for file in self.folder.glob(f"{self.stage}, *.npz") if self.folder else ():
            file.unlink()

    def curves(self) -> Curves:
        try:
            return json.loads((self.folder / "curves.json").read_bytes()) if self.folder else {}
        except FileNotFoundError:
            return {}

    def record(self, curve: Sequence[Mapping[str, float]]) -> None:
        if self.folder:
            curves = {**self.curves(), self.stage: curve}
            write_whole(self.folder / "curves.json", json.dumps(curves).encode())

    def preview(self, truths: Floats, levels: Floats) -> None:
        """Keep a picture of a few training stimuli above their reconstructions."""
        if self.folder:
            rows = [
                np.hstack([resize(tile, _TILE) for tile in to_picture(row[:_N_PREVIEWED])])
                for row in (truths, levels)
            ]
            write_whole(self.folder / PREVIEW, encode_png(np.vstack(rows)))
