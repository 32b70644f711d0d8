"""WordNet 3.0's nouns, from the table that ships with Voxelsight."""

import gzip
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import numpy as np

from voxelsight.core.arrays import Floats
from voxelsight.core.errors import InputError

_ASSETS = files("voxelsight.core.categories") / "assets"
_ID = re.compile(r"n?(\d{7,8})(?:[-.]?n)?", re.IGNORECASE)
_PERSON = "n00007846"
_ANIMAL = "n00015388"
_PHYSICAL_ENTITY = "n00001930"
_ARTIFACT = "n00021939"
_PLURAL_ENDINGS = {"s": "", "ies": "y", "ves": "f", "men": "man"} | {
    f"{stem}es": stem for stem in ("s", "x", "z", "ch", "sh", "o")
}


class WordNet:
    """Names, definitions and hierarchy of nouns, each known by an id such as ``n01443537``.

    Attributes
    ----------
    ids : list of str
        All 82,115 nouns.
    imagenet : tuple of str
        The 1,000 ImageNet classes, in the order of BigGAN's class indices.
    """

    def __init__(self, table: dict[str, Any]) -> None:
        self._table = table
        self.ids = [f"n{offset:08}" for offset in table["offsets"]]
        self.imagenet: tuple[str, ...] = tuple(table["imagenet"])
        self._rows = {wnid: row for row, wnid in enumerate(self.ids)}
        self._ancestors: dict[str, dict[str, int]] = {}

    def __contains__(self, wnid: str) -> bool:
        return wnid in self._rows

    def names(self, wnid: str) -> list[str]:
        return str(self._table["lemmas"][self._rows[wnid]]).split("|")

    def name(self, wnid: str) -> str:
        return self.names(wnid)[0]

    def definition(self, wnid: str) -> str:
        return str(self._table["definitions"][self._rows[wnid]])

    def hypernyms(self, wnid: str) -> list[str]:
        return [self.ids[row] for row in self._table["hypernyms"][self._rows[wnid]]]

    def ancestors(self, wnid: str) -> dict[str, int]:
        """The noun and everything above it, each with its fewest steps up."""
        if wnid not in self._ancestors:
            found = {wnid: 0}
            for parent in self.hypernyms(wnid):
                for ancestor, steps in self.ancestors(parent).items():
                    found[ancestor] = min(steps + 1, found.get(ancestor, steps + 1))
            self._ancestors[wnid] = found
        return self._ancestors[wnid]

    def climb(self, wnid: str, ancestor: str) -> list[str]:
        """A shortest chain of hypernyms from a noun to its ancestor, both included."""
        chain = [wnid]
        while chain[-1] != ancestor:
            parents = [up for up in self.hypernyms(chain[-1]) if ancestor in self.ancestors(up)]
            chain.append(min(parents, key=lambda up: self.ancestors(up)[ancestor]))
        return chain

    def meanings(self, wnids: list[str] | tuple[str, ...]) -> Floats:
        """Unit-length sentence embeddings of the nouns' names and definitions."""
        vectors = self._meanings[[self._rows[wnid] for wnid in wnids]].astype(np.float32)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    def senses(self, noun: str) -> list[str]:
        """Every sense of a word or of its singular, the likeliest to be pictured first.

        Things come before people and ideas; then ImageNet's classes and their hypernyms before
        other things; then frequent senses before rare ones.
        """
        found = dict.fromkeys(
            wnid for form in self._forms(noun) for _, wnid in sorted(self._index.get(form, []))
        )
        return sorted(found, key=self._unpicturable)

    def resolve(self, category: str) -> str:
        """Turn a WordNet id or a noun into an id. A noun takes the first of its `senses`."""
        if match := _ID.fullmatch(category.strip()):
            wnid = f"n{int(match[1]):08}"
            if wnid not in self:
                raise InputError(f"{category!r} is not a noun id of WordNet 3.0. Check its digits.")
            return wnid
        if senses := self.senses(category):
            return senses[0]
        raise InputError(
            f"{category!r} is not a noun in WordNet. Use a more common noun, or an id such as "
            "n01443537."
        )

    def rival_senses(self, noun: str) -> list[str]:
        """The other animals and artifacts that `resolve` could have taken a noun for."""
        others = self.senses(noun)[1:]
        return [wnid for wnid in others if {_ANIMAL, _ARTIFACT} & self.ancestors(wnid).keys()]

    def _unpicturable(self, wnid: str) -> tuple[bool, bool, bool]:
        above = self.ancestors(wnid)
        is_no_thing = _PHYSICAL_ENTITY not in above or _PERSON in above
        return self._rows[wnid] in self._instances, is_no_thing, wnid not in self._photographed

    def _forms(self, noun: str) -> Iterator[str]:
        word = plain_words(noun)
        yield word
        if word in self._table["plurals"]:
            yield self._table["plurals"][word]
        for ending, singular in _PLURAL_ENDINGS.items():
            if word.endswith(ending):
                yield word.removesuffix(ending) + singular

    @cached_property
    def _index(self) -> dict[str, list[tuple[int, str]]]:
        index = defaultdict(list)
        spellings = plain_words("\0".join(self._table["lemmas"])).split("\0")
        for wnid, names, numbers in zip(
            self.ids, spellings, self._table["sense_numbers"], strict=True
        ):
            for name, number in zip(names.split("|"), numbers, strict=True):
                index[name].append((number, wnid))
        return dict(index)

    @cached_property
    def _photographed(self) -> frozenset[str]:
        return frozenset(above for wnid in self.imagenet for above in self.ancestors(wnid))

    @cached_property
    def _instances(self) -> frozenset[int]:
        return frozenset(self._table["instances"])

    @cached_property
    def _meanings(self) -> Floats:
        with (_ASSETS / "meanings.npz").open("rb") as file:
            return np.asarray(np.load(file)["vectors"])


def plain_words(text: str) -> str:
    """Lower-case words with single spaces between them."""
    spaced = text.casefold().replace("_", " ").replace("-", " ")
    return " ".join(spaced.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())


@cache
def wordnet() -> WordNet:
    """The shipped WordNet, read once."""
    return WordNet(json.loads(gzip.decompress((_ASSETS / "nouns.json.gz").read_bytes())))
