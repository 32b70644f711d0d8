"""Pixel scores of a set of pictures against their stimuli."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from voxelsight.core.arrays import Floats, correlate_rows
from voxelsight.core.data.dataset import pictures_digest
from voxelsight.core.errors import InputError
from voxelsight.core.evaluation.intervals import bootstrap_mean
from voxelsight.core.evaluation.nway import Ranks, sampled_n_way
from voxelsight.core.files import file_digest
from voxelsight.core.picture_sets import PictureSet
from voxelsight.core.pictures import PictureFiles, read_mean_picture, shorter_side
from voxelsight.core.workspace.store import Recipe, Store

WAYS = (2, 5, 10)
MEASURES = {"pearson": "Pearson", "ssim": "SSIM"}
N_DRAWS = 50
MIN_SIDE, MAX_SIDE = 11, 512
_VERSION = 1


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores of one picture set, in the order of ``stimuli``.

    Attributes
    ----------
    side : int
        The size in pixels at which pictures were compared.
    rmse : array of shape (n_stimuli,)
        Over RGB levels from 0 to 1; lower is better.
    pearson, ssim : array of shape (n_stimuli, n_stimuli)
        Each picture (row) against each stimulus (column).
    """

    stimuli: Sequence[str]
    side: int
    rmse: Floats
    pearson: Floats
    ssim: Floats

    @property
    def ways(self) -> list[int]:
        return [n for n in WAYS if n <= len(self.stimuli)]

    @property
    def convention(self) -> str:
        return (
            f"Compared at {self.side} px, as RGB from 0 to 1; a block of pictures counts as their "
            "mean. SSIM: luminance, Gaussian window of sigma 1.5, population covariance, range 1. "
            "n-way: how often a picture is closer to its own stimulus than to n - 1 others, "
            "exactly over all draws, with ties split; chance is 1/n."
        )

    def n_way(self, measure: str, n: int) -> Floats:
        return self._ranks[measure].n_way(n)

    @cached_property
    def _ranks(self) -> dict[str, Ranks]:
        return {m: Ranks.of(getattr(self, m), np.arange(len(self.stimuli))) for m in MEASURES}

    def sampled_n_way(self, measure: str, n: int, seed: int = 0) -> Floats:
        """As the paper has it: the mean over 50 random draws of distractors."""
        return sampled_n_way(getattr(self, measure), np.arange(len(self.stimuli)), n, N_DRAWS, seed)

    @cached_property
    def per_stimulus(self) -> pd.DataFrame:
        columns = {
            "rmse": self.rmse,
            "ssim": self.ssim.diagonal(),
            "pixcorr": self.pearson.diagonal(),
        }
        columns |= {f"{m}_{n}way": self.n_way(m, n) for m in MEASURES for n in self.ways}
        return pd.DataFrame(columns, index=pd.Index(self.stimuli, name="stimulus"), dtype=float)

    def summary(self) -> dict[str, Any]:
        """Means and 95% intervals as JSON values."""
        estimates = {str(k): bootstrap_mean(v.to_numpy()) for k, v in self.per_stimulus.items()}
        return {
            **{name: estimates[name].mean for name in ("rmse", "ssim", "pixcorr")},
            "n_way": {
                m: {str(n): estimates[f"{m}_{n}way"].mean for n in self.ways} for m in MEASURES
            },
            "n_way_sampled": {
                m: {str(n): float(self.sampled_n_way(m, n).mean()) for n in self.ways}
                for m in MEASURES
            },
            "means": {name: estimate.mean for name, estimate in estimates.items()},
            "intervals": {name: [low, high] for name, (_, low, high) in estimates.items()},
            "n_stimuli": len(self.stimuli),
            "side": self.side,
            "convention": self.convention,
        }


def common_side(stimuli: PictureFiles, versions: Iterable[PictureSet]) -> int:
    """The largest size, up to 512 px, at which no picture has to be enlarged."""
    files = [
        f
        for v in versions
        for name, file in v.files.items()
        for f in (file, *stimuli.get(name, ()))
    ]
    return min(MAX_SIDE, *map(shorter_side, files))


def scoring_recipe(stimuli: PictureFiles, pictures: PictureSet) -> tuple[list[str], Recipe]:
    """The stimuli that can be scored, and the digests of their pictures on both sides."""
    names = sorted(pictures.files.keys() & stimuli.keys())
    if not names:
        raise InputError(f"No stimulus picture matches {pictures.name}, so nothing can be scored.")
    return names, {
        "stimuli": pictures_digest({name: stimuli[name] for name in names}),
        "pictures": [file_digest(pictures.files[name]) for name in names],
    }


def score_pictures(
    stimuli: PictureFiles, pictures: PictureSet, store: Store, side: int | None = None
) -> Scores:
    """Score the pictures that have a stimulus; those stimuli are also the distractors."""
    names, inputs = scoring_recipe(stimuli, pictures)
    side = side or common_side(stimuli, [pictures])
    if not MIN_SIDE <= side <= MAX_SIDE:
        raise InputError(f"Pictures are compared at {MIN_SIDE} to {MAX_SIDE} px, not {side}.")
    recipe = {"version": _VERSION, "side": side, **inputs}
    result = store.find("scores", recipe)
    if result is None:
        truths = np.stack([read_mean_picture(stimuli[name], side) for name in names])
        levels = np.stack([read_mean_picture([pictures.files[name]], side) for name in names])
        result = store.save("scores", recipe, {"stimuli": names}, pixel_scores(truths, levels))
    return Scores(names, side, **result.arrays())


def pixel_scores(truths: Floats, levels: Floats) -> dict[str, Floats]:
    """The arrays of `Scores`, from RGB levels of shape (n, side, side, 3)."""
    from voxelsight.core.evaluation.ssim import ssim_matrix

    pixels, true_pixels = (part.reshape(len(part), -1).astype(float) for part in (levels, truths))
    return {
        "rmse": np.sqrt(np.mean((pixels - true_pixels) ** 2, axis=1)),
        "pearson": correlate_rows(pixels, true_pixels),
        "ssim": ssim_matrix(levels, truths),
    }
