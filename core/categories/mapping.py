"""Which of a generator's classes should stand in for a decoded category."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from voxelsight.core.arrays import Floats
from voxelsight.core.categories.wordnet import plain_words, wordnet
from voxelsight.core.errors import InputError

SAME, HYPONYM, HYPERNYM, RELATIVE = "same", "hyponym", "hypernym", "hypernym then hyponym"
WEAK_BELOW = 0.45

# Weights of the evidence; a hyponym or hypernym also gets a bonus, less the further away it is.
_MEANING, _HIERARCHY, _NAME, _LOOKS = 0.55, 0.35, 0.10, 0.35
_BONUS = {HYPONYM: 0.30, HYPERNYM: 0.15, RELATIVE: 0.0}
_DECAY_PER_STEP = 0.9


@dataclass(frozen=True)
class Match:
    """A category and the class that stands in for it.

    Attributes
    ----------
    index : int
        The class's position among the generator's classes.
    path : str
        ``same``, ``hyponym``, ``hypernym`` or ``hypernym then hyponym``.
    via : tuple of str
        The nouns on the way through WordNet, both ends included.
    score : float
        1 for the category itself; below 0.45 a match is weak.
    """

    category: str
    wnid: str
    index: int
    path: str
    via: tuple[str, ...]
    score: float

    @property
    def is_weak(self) -> bool:
        return self.score < WEAK_BELOW


class Mapper:
    """Rank a generator's classes for any WordNet noun.

    The score combines the similarity of definitions, how specific the shared ancestor is,
    shared names and, where given, looks.

    Parameters
    ----------
    classes : sequence of str
        WordNet ids, in the generator's order.
    """

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = tuple(classes)
        self._indices = {wnid: index for index, wnid in enumerate(self.classes)}
        self._nouns = wordnet()

    def __contains__(self, wnid: str) -> bool:
        return wnid in self._indices

    def suggest(
        self, category: str, most: int = 1, looks: Mapping[str, float] | None = None
    ) -> list[Match]:
        """The best classes, best first.

        ``looks`` holds, for ImageNet classes, a classifier's mean score on pictures of the
        category, such as its ``cnn8`` vector.
        """
        if most == 1 and category in self:
            return [self._match(category, category, 1.0)]
        scores = self._scores(category, looks)
        best = np.argsort(-scores, kind="stable")[:most]
        return [self._match(category, self.classes[index], scores[index]) for index in best]

    def match(self, category: str, wnid: str, looks: Mapping[str, float] | None = None) -> Match:
        """Describe a chosen class."""
        if wnid not in self:
            raise InputError(
                f"The generator has no class {wnid} ({self._nouns.name(wnid)}). Choose another."
            )
        return self._match(category, wnid, self._scores(category, looks)[self._indices[wnid]])

    def search(self, text: str) -> list[str]:
        """The classes with this id, or with a name that contains the text."""
        words = plain_words(text)
        return [
            wnid
            for wnid in self.classes
            if words == wnid or any(words in plain_words(name) for name in self._nouns.names(wnid))
        ]

    def _match(self, category: str, wnid: str, score: float) -> Match:
        above, above_class = self._nouns.ancestors(category), self._nouns.ancestors(wnid)
        direct = [end for end in (category, wnid) if end in above and end in above_class]
        turn = min(
            direct or sorted(above.keys() & above_class.keys()),
            key=lambda shared: above[shared] + above_class[shared],
        )
        up, down = self._nouns.climb(category, turn), self._nouns.climb(wnid, turn)[-2::-1]
        paths = {(False, False): SAME, (False, True): HYPONYM, (True, False): HYPERNYM}
        path = paths.get((len(up) > 1, bool(down)), RELATIVE)
        return Match(category, wnid, self._indices[wnid], path, (*up, *down), float(score))

    def _scores(self, category: str, looks: Mapping[str, float] | None) -> Floats:
        meaning = np.maximum(self._meanings @ self._nouns.meanings([category])[0], 0)
        closeness, bonus = self._hierarchy(category)
        scores = _MEANING * meaning + _HIERARCHY * closeness + _NAME * self._shared_names(category)
        if looks:
            values = np.array([looks.get(wnid, np.nan) for wnid in self.classes])
            known = np.array(list(looks.values()))
            likeness = (values - np.median(known)) / (known.max() - np.median(known) or 1)
            mixed = (1 - _LOOKS) * scores + _LOOKS * np.maximum(likeness, 0)
            scores = np.where(np.isnan(values), scores, mixed)
        scores = np.minimum(scores + bonus * (1 - scores), 0.99)
        if category in self:
            scores[self._indices[category]] = 1
        return np.asarray(scores)

    def _hierarchy(self, category: str) -> tuple[Floats, Floats]:
        """How specific and near each class's shared ancestor is, and the direct line's bonus."""
        closeness, bonus = np.zeros((2, len(self.classes)))
        for ancestor, steps_up in self._nouns.ancestors(category).items():
            if ancestor not in self._below:
                continue
            indices, steps_down = np.array(self._below[ancestor]).T
            specificity = 1 - math.log(len(indices)) / math.log(len(self.classes) + 1)
            nearness = _DECAY_PER_STEP ** (steps_up + steps_down - 1.0)
            closeness[indices] = np.maximum(closeness[indices], specificity * nearness)
            if steps_up == 0:
                bonus[indices] = _BONUS[HYPONYM] * nearness
            elif ancestor in self:
                bonus[self._indices[ancestor]] = _BONUS[HYPERNYM] * _DECAY_PER_STEP ** (
                    steps_up - 1
                )
        return closeness, bonus

    def _shared_names(self, category: str) -> Floats:
        """1 where two names end in the same word, and 0.7 where they share another."""
        heads, words = _heads_and_words(category)
        return np.array(
            [1.0 if heads & theirs[0] else 0.7 * bool(words & theirs[1]) for theirs in self._words]
        )

    @cached_property
    def _meanings(self) -> Floats:
        return self._nouns.meanings(self.classes)

    @cached_property
    def _words(self) -> list[tuple[set[str], set[str]]]:
        return [_heads_and_words(wnid) for wnid in self.classes]

    @cached_property
    def _below(self) -> dict[str, list[tuple[int, int]]]:
        """For each ancestor of a class: the classes under it, with the steps down to each."""
        below = defaultdict(list)
        for index, wnid in enumerate(self.classes):
            for ancestor, steps in self._nouns.ancestors(wnid).items():
                below[ancestor].append((index, steps))
        return dict(below)


def _heads_and_words(wnid: str) -> tuple[set[str], set[str]]:
    """The last word of each of a noun's names, and all the words of its first name."""
    names = [plain_words(name).split() for name in wordnet().names(wnid)]
    return {name[-1] for name in names}, {word for word in names[0] if len(word) > 2}


@lru_cache(maxsize=8)
def mapper_for(classes: tuple[str, ...]) -> Mapper:
    return Mapper(classes)
