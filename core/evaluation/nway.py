"""n-way identification: how often the truth beats n - 1 distractors drawn at random.

Chance is 1 / n. A tie is broken at random, so in 2-way it counts half.
"""

from dataclasses import dataclass

import numpy as np

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import InputError

_TIE_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Ranks:
    """For each item, how many of the other candidates the truth beats, and ties with."""

    beaten: Indices
    tied: Indices
    n_candidates: int

    @classmethod
    def of(cls, similarity: Floats, truths: Indices) -> "Ranks":
        """From similarities of shape (n_items, n_candidates) and each item's true column."""
        margins = similarity[np.arange(len(truths)), truths][:, None] - similarity
        tied = (np.abs(margins) <= _TIE_TOLERANCE).sum(axis=1) - 1
        return cls((margins > _TIE_TOLERANCE).sum(axis=1), tied, similarity.shape[1])

    def n_way(self, n: int) -> Floats:
        """Each item's exact accuracy: C(beaten, n - 1) / C(n_candidates - 1, n - 1)."""
        if not 2 <= n <= self.n_candidates:
            raise InputError(
                f"{n}-way identification needs n from 2 to {self.n_candidates}, the number of "
                "candidates."
            )
        beaten = np.arange(self.n_candidates - 1, 0, -1)
        # C(b - 1, k) / C(b, k) = (b - k) / b, starting from certainty when all are beaten.
        from_top: Floats = np.cumprod(
            np.r_[1, np.maximum(beaten - (n - 1), 0) / beaten], dtype=float
        )
        return self._averaged_over_ties(from_top[::-1])

    def top(self, k: int) -> Floats:
        """Each item's chance of being among the first ``k`` of all candidates."""
        return self._averaged_over_ties(
            (np.arange(self.n_candidates) >= self.n_candidates - k).astype(float)
        )

    def _averaged_over_ties(self, by_beaten: Floats) -> Floats:
        sums = np.r_[0, np.cumsum(by_beaten)]
        return np.asarray((sums[self.beaten + self.tied + 1] - sums[self.beaten]) / (self.tied + 1))


def draw_candidates(n_candidates: int, truth: int, n: int, rng: np.random.Generator) -> Indices:
    """The truth, first, and ``n - 1`` others drawn without replacement."""
    others = rng.choice(n_candidates - 1, n - 1, replace=False)
    return np.concatenate([[truth], others + (others >= truth)])


def sampled_n_way(similarity: Floats, truths: Indices, n: int, n_draws: int, seed: int) -> Floats:
    """Each item's accuracy over ``n_draws`` random sets of distractors, as the paper does it."""
    rng = np.random.default_rng(seed)
    n_items, n_candidates = similarity.shape
    keys = rng.random((n_draws, n_items, n_candidates), dtype=np.float32)
    keys[:, np.arange(n_items), truths] = -1
    drawn = np.take_along_axis(similarity[None], np.argpartition(keys, [0, n - 1])[..., :n], axis=2)
    hits = Ranks.of(drawn.reshape(-1, n), np.zeros(n_draws * n_items, dtype=int)).top(1)
    return np.asarray(hits.reshape(n_draws, n_items).mean(axis=0))
