"""Grading a typed name against the true category, through WordNet."""

import re
import threading
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from voxelsight.core.categories.wordnet import plain_words, wordnet

SCORING_VERSION = 1
MOST_KINDS = 1_000
"""A noun with more kinds than this below it, like "animal", is too broad to name anything."""

Grade = Literal["correct", "close", "doubtful", "wrong"]
"""Strict scoring counts ``correct``; lenient scoring counts ``close`` too."""

_LOADING = threading.Lock()  # a second thread waits for WordNet instead of reading it again
_ARTICLE = re.compile(r"^(?:a|an|the|some) ")
_LEOPARD = "n02128385"
_HEDGES = frozenset({"or", "not", "no", "nor", "and"})
_LETTERS_FOR_TYPOS = (5, 9)  # a name this long is forgiven one slip, and then two


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    reason: str


def normalise(typed: str) -> str:
    """Lower-case words, less accents, punctuation and a leading article."""
    letters = unicodedata.normalize("NFKD", plain_words(typed))
    unaccented = re.sub("[\u0300-\u036f]", "", letters)
    words = plain_words(re.sub(r"[^\w']", " ", unaccented)).strip("' ")
    return _ARTICLE.sub("", words) or plain_words(typed)


@lru_cache(maxsize=200_000)
def grade_name(text: str, category: str) -> Verdict:
    """Grade `normalise`d text. What no rule settles is doubtful, and wrong until reviewed."""
    with _LOADING:
        return _grade(text, category)


@cache
def load_ahead() -> None:
    """Start loading WordNet and nltk in the background, once; grading would wait a second."""

    def load() -> None:
        for text in ("lepoard", "cat"):
            grade_name(text, _LEOPARD)

    threading.Thread(target=load, daemon=True).start()


def _grade(text: str, category: str) -> Verdict:
    senses, names = _senses(text), _names(category)
    if category in senses or _squeezed(text) in names:
        return Verdict("correct", "a name of the category")
    if senses:
        return _grade_noun(senses, category)
    if any(_is_typo(_squeezed(form), name) for form in {text, text.rstrip("s")} for name in names):
        return Verdict("correct", "a small typo")
    return _grade_phrase(text.split(), category)


def _grade_phrase(words: list[str], category: str) -> Verdict:
    if len(words) < 2 or not _senses(words[-1]):
        return Verdict("doubtful", "not a noun in WordNet")
    if _HEDGES.intersection(words):
        return Verdict("doubtful", "several guesses")
    tails = (" ".join(words[start:]) for start in range(1, len(words)))
    noun = next(filter(_senses, tails))
    if _grade_noun(_senses(noun), category).grade in ("correct", "close"):
        return Verdict("close", "a fitting name with more words")
    if any(_grade_noun(_senses(w), category).grade != "wrong" for w in words if _senses(w)):
        return Verdict("doubtful", "a phrase with a related word")
    return Verdict("wrong", "another thing")


def _grade_noun(senses: tuple[str, ...], category: str) -> Verdict:
    nouns = wordnet()
    if category in senses:
        return Verdict("correct", "a name of the category")
    if category in nouns.ancestors(senses[0]):
        return Verdict("close", "a kind of the category")
    broader = [sense for sense in senses if sense in nouns.ancestors(category)]
    if any(map(_is_narrow, broader)):
        return Verdict("close", "a broader name")
    if broader:
        return Verdict("wrong", "too broad")
    if any(category in nouns.ancestors(sense) for sense in senses):
        return Verdict("doubtful", "a kind of the category, in a rarer sense")
    if not _heads(category).isdisjoint(senses):
        return Verdict("doubtful", "part of the category's name")
    if any(map(_is_narrow, set(nouns.hypernyms(category)) & set(nouns.hypernyms(senses[0])))):
        return Verdict("doubtful", "a close relative")
    return Verdict("wrong", "another thing")


def _is_typo(text: str, name: str) -> bool:
    """A slip is a letter added, lost or changed, or two neighbours swapped."""
    slips = sum(len(name) >= least for least in _LETTERS_FOR_TYPOS)
    if abs(len(text) - len(name)) > slips or len(set(text) ^ set(name)) > 2 * slips:
        return False
    from nltk.metrics.distance import edit_distance  # nltk takes most of a second to import

    return bool(edit_distance(text, name, transpositions=True) <= slips)


def _squeezed(text: str) -> str:
    return text.replace(" ", "").replace("'", "")


@lru_cache(maxsize=100_000)
def _senses(text: str) -> tuple[str, ...]:
    return tuple(wordnet().senses(text))


@cache
def _names(category: str) -> frozenset[str]:
    return frozenset(_squeezed(normalise(name)) for name in wordnet().names(category))


@cache
def _heads(category: str) -> frozenset[str]:
    """The senses of each word of the category's names."""
    words = {word for name in wordnet().names(category) for word in normalise(name).split()}
    return frozenset(sense for word in words for sense in _senses(word))


@cache
def _is_narrow(wnid: str) -> bool:
    kinds, level = set[str](), [wnid]
    while level and len(kinds) <= MOST_KINDS:
        level = [kind for above in level for kind in _hyponyms().get(above, ())]
        kinds.update(level)
    return len(kinds) <= MOST_KINDS


@cache
def _hyponyms() -> dict[str, list[str]]:
    nouns, below = wordnet(), defaultdict(list)
    for wnid in nouns.ids:
        for above in nouns.hypernyms(wnid):
            below[above].append(wnid)
    return below
