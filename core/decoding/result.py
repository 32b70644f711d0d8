"""What a decoding found, and the scores that follow from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.arrays import Floats, Indices, group_means
from voxelsight.core.decoding.projection import Projection
from voxelsight.core.decoding.settings import PAPER_CANDIDATES
from voxelsight.core.evaluation.intervals import Estimate, bootstrap_mean
from voxelsight.core.evaluation.nway import Ranks, draw_candidates

_USUAL_WAYS = (2, 5, 10, 30)


class Candidate(NamedTuple):
    """A category, its correlation with the decoded features, and its chance of being right."""

    wnid: str
    similarity: float
    confidence: float | None


@dataclass(frozen=True, eq=False)
class Decoding:
    """One subject's decoding. An item is one averaged pattern of one test stimulus.

    Attributes
    ----------
    info : dict
        ``stimuli`` and their ``truths``; the ``candidates``; the ``description`` of the
        recipe; ``notes``; the ``seed``; and ``among_30``, whether categories are chosen from
        the paper's 30 candidates.
    arrays : dict
        For each item, ``item_stimulus``, ``beaten``, ``tied`` and ``paper_hits``. For each
        stimulus's first item, unless only scores were asked for: ``similarity``,
        ``sharpness``, ``predicted`` and ``fold``. Also each fold's projection, ``voxel_weights``,
        and ``curve``, whose rows are trials averaged, 2-way accuracy, and its interval.
    """

    info: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]

    @property
    def stimuli(self) -> list[str]:
        return list(self.info["stimuli"])

    @property
    def n_candidates(self) -> int:
        return int(self.info["n_candidates"])

    @cached_property
    def ranks(self) -> Ranks:
        return Ranks(self.arrays["beaten"], self.arrays["tied"], self.n_candidates)

    def n_way(self, n: int) -> Estimate:
        """Exact accuracy among the true category and ``n - 1`` random others."""
        return self._over_stimuli(self.ranks.n_way(n))

    def open_set(self, k: int = 1) -> Estimate:
        """How often the true category is among the first ``k`` of all candidates."""
        return self._over_stimuli(self.ranks.top(k))

    def among_30(self) -> Estimate:
        """Accuracy in one seeded draw of the paper's candidate set for each stimulus."""
        return self._over_stimuli(self.arrays["paper_hits"])

    def ranked(self, stimulus: str, most: int = 10) -> list[Candidate]:
        """The best candidates for a stimulus. Confidences sum to 1 over all that competed."""
        if (stimulus, most) not in self._rankings:
            self._rankings[stimulus, most] = self._rank(stimulus, most)
        return list(self._rankings[stimulus, most])

    @cached_property
    def _rankings(self) -> dict[tuple[str, int], list[Candidate]]:
        return {}

    def _rank(self, stimulus: str, most: int) -> list[Candidate]:
        row = self.info["stimuli"].index(stimulus)
        columns: Indices = np.arange(self.n_candidates)
        if self.info["among_30"]:
            truth = self.info["candidates"].index(self.info["truths"][row])
            columns = np.sort(paper_candidates(self.n_candidates, truth, row, self.info["seed"]))
        similarity = self.arrays["similarity"][row, columns]
        sharpness = self.arrays["sharpness"][row]
        shares = np.exp(sharpness * (similarity - similarity.max()))
        shares /= shares.sum()
        return [
            Candidate(
                self.info["candidates"][columns[at]],
                float(similarity[at]),
                None if np.isnan(sharpness) else float(shares[at]),
            )
            for at in np.argsort(-similarity, kind="stable")[:most]
        ]

    def feature_fit(self, stimulus: str, features: Floats) -> Floats:
        """Correlate rows of features with those decoded for a stimulus, as candidates are."""
        row = self.info["stimuli"].index(stimulus)
        fold = self.arrays["fold"][row]
        projection = Projection(self.arrays[f"origin_{fold}"], self.arrays[f"axes_{fold}"])
        return projection.correlate(projection(self.arrays["predicted"][[row]]), features).ravel()

    def true_rank(self, stimulus: str) -> int:
        """The true category's place among all candidates, from 1; ties count against it."""
        item = np.argmax(self.arrays["item_stimulus"] == self.info["stimuli"].index(stimulus))
        return self.n_candidates - int(self.arrays["beaten"][item])

    def scores(self, extra_ways: Sequence[int] = ()) -> dict[str, Any]:
        """Every score as JSON values."""
        ways = sorted({*(n for n in _USUAL_WAYS if n <= self.n_candidates), *extra_ways})
        estimates = {str(n): self.n_way(n) for n in ways}
        return {
            "n_stimuli": len(self.stimuli),
            "n_candidates": self.n_candidates,
            "n_way": {n: estimate.mean for n, estimate in estimates.items()},
            "n_way_interval": {n: [e.low, e.high] for n, e in estimates.items()},
            "paper_30": self.among_30().mean if self.n_candidates >= PAPER_CANDIDATES else None,
            "open_set": {f"top{k}": self.open_set(k).mean for k in (1, 5)},
        }

    def _over_stimuli(self, per_item: Floats) -> Estimate:
        return bootstrap_mean(group_means(per_item, self.arrays["item_stimulus"]))


def paper_candidates(n_candidates: int, truth: int, position: int, seed: int) -> Indices:
    """The true category, first, and 29 random others for the stimulus at this position."""
    rng = np.random.default_rng([seed, position])
    return draw_candidates(n_candidates, truth, min(PAPER_CANDIDATES, n_candidates), rng)


def score_items(
    similarity: Floats, truths: Indices, item_stimulus: Indices, seed: int
) -> dict[str, NDArray[Any]]:
    """The per-item arrays of a `Decoding`, from each item's similarities and true column."""
    ranks = Ranks.of(similarity, truths)
    drawn = [
        row[paper_candidates(len(row), truth, position, seed)]
        for row, truth, position in zip(similarity, truths, item_stimulus, strict=True)
    ]
    return {
        "item_stimulus": item_stimulus,
        "beaten": ranks.beaten,
        "tied": ranks.tied,
        "paper_hits": Ranks.of(np.stack(drawn), np.zeros_like(truths)).top(1),
    }


def combine_subjects(decodings: Sequence[Decoding]) -> Decoding | None:
    """Identify from the mean of several subjects' similarities, on the stimuli they share.

    None unless there are several subjects with the same candidates and a stimulus in common.
    """
    first = decodings[0]
    shared = sorted(set.intersection(*(set(decoding.stimuli) for decoding in decodings)))
    if len(decodings) < 2 or not shared:
        return None
    if any(decoding.info["candidates"] != first.info["candidates"] for decoding in decodings):
        return None
    rows = [[d.info["stimuli"].index(name) for name in shared] for d in decodings]
    truths = [first.info["truths"][row] for row in rows[0]]
    similarity = np.mean(
        [d.arrays["similarity"][r] for d, r in zip(decodings, rows, strict=True)], axis=0
    )
    columns = np.array([first.info["candidates"].index(truth) for truth in truths])
    arrays = score_items(similarity, columns, np.arange(len(shared)), first.info["seed"])
    arrays |= {"similarity": similarity, "sharpness": np.full(len(shared), np.nan)}
    return Decoding({**first.info, "stimuli": shared, "truths": truths}, arrays)
