"""How often the 95% intervals hold the truth, over studies with simulated raters.

Each study draws new raters and new stimuli. A score is the version's level plus normal effects
of the stimulus, the picture, the rater and the rater's taste for the version. A rating adds
noise and is rounded and clipped to 0-10; an answer is right with the sum's logistic.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from voxelsight.studies.intervals import estimate_difference, estimate_mean

N_STUDIES = 2_000


@dataclass(frozen=True)
class Scenario:
    """``sds`` are of stimulus, picture, rater and taste. With no ``noise``, answers are binary."""

    levels: tuple[float, float]
    sds: tuple[float, float, float, float]
    noise: float = 0
    n_raters: int = 20
    n_stimuli: int = 50
    latin_square: bool = False
    drop_outs: float = 0

    def truths(self) -> list[float]:
        """The two versions' means over all raters and stimuli, and their difference."""
        levels, spread = np.array(self.levels)[:, None], np.linalg.norm([*self.sds, self.noise])
        if self.noise:
            means = ndtr((levels - np.arange(0.5, 10)) / spread).sum(axis=1)
        else:
            points, weights = np.polynomial.hermite_e.hermegauss(60)
            means = expit(levels + spread * points) @ weights / weights.sum()
        return [means[0], means[1], means[1] - means[0]]

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        n_raters, n_stimuli = self.n_raters, self.n_stimuli
        shapes = [(1, n_stimuli, 1), (1, n_stimuli, 2), (n_raters, 1, 1), (n_raters, 1, 2)]
        effects = (rng.normal(0, sd, shape) for sd, shape in zip(self.sds, shapes, strict=True))
        latent = sum(effects, np.array(self.levels))
        if self.noise:
            scores = np.clip(np.rint(rng.normal(latent, self.noise)), 0, 10)
        else:
            scores = 1.0 * (rng.random(latent.shape) < expit(latent))
        rater, stimulus, version = np.indices(scores.shape)
        leaves = np.arange(n_raters) < self.drop_outs * n_raters
        reached = np.where(leaves, rng.random(n_raters), 1)[:, None, None]
        seen = (rng.random((n_raters, n_stimuli, 1)) < reached) & (
            ((rater + stimulus) % 2 == version) | (not self.latin_square)
        )
        return pd.DataFrame(
            {
                "rater": rater[seen],
                "stimulus": stimulus[seen],
                "version": pd.Categorical.from_codes(version[seen], pd.Index(["first", "second"])),
                "score": scores[seen],
            }
        )


_RATING = Scenario((3, 5), (1.2, 1, 0.8, 0.6), noise=1.5)
_NAMING = Scenario((-1.5, 0), (1, 1, 0.5, 0.3), latin_square=True)
_RARELY_NAMED = replace(_NAMING, levels=(-4.6, -2.1))
SCENARIOS = {
    "Similarity, 20 raters": _RATING,
    "Similarity, 5 raters": replace(_RATING, n_raters=5),
    "Similarity, 8 raters who differ widely": replace(_RATING, n_raters=8, sds=(0.5, 0.5, 1.5, 1)),
    "Similarity, 30% drop out": replace(_RATING, drop_outs=0.3),
    "Naming, 20 raters": _NAMING,
    "Naming, 6 raters": replace(_NAMING, n_raters=6),
    "Naming, 3% and 18% right": _RARELY_NAMED,
    "Identification, 30% drop out": Scenario(
        (1.5, 0.6), (0.6, 0.5, 0.4, 0.2), latin_square=True, drop_outs=0.3
    ),
    "Naming, 3% and 18% right, the paper's 5 raters": replace(
        _RARELY_NAMED, n_raters=5, latin_square=False
    ),
    "Naming, 3% and 18% right, 100 raters, 20 stimuli": replace(
        _RARELY_NAMED, n_raters=100, n_stimuli=20
    ),
}


def coverage(scenario: Scenario, n_studies: int) -> list[float]:
    """For each mean and for the difference. A study that gets no interval counts as a miss."""
    rng, truths = np.random.default_rng(0), scenario.truths()
    scale = (10, False) if scenario.noise else (1, True)
    held = np.zeros(3)
    for _ in range(n_studies):
        scores = scenario.draw(rng)
        estimates = [
            estimate_mean(scores, "first", *scale),
            estimate_mean(scores, "second", *scale),
            estimate_difference(scores, "second", "first"),
        ]
        held += [
            e is not None and e.low is not None and e.high is not None and e.low <= truth <= e.high
            for e, truth in zip(estimates, truths, strict=True)
        ]
    return list(held / n_studies)


def main() -> None:
    print(f"Coverage of the first mean, the second and their difference, in {N_STUDIES:,} studies")
    for name, scenario in SCENARIOS.items():
        print(
            f"{name:50}", *(f"{share:.1%}" for share in coverage(scenario, N_STUDIES)), flush=True
        )


if __name__ == "__main__":
    main()
