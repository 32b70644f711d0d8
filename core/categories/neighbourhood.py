"""The part of WordNet that joins a category to some classes, laid out as a tree."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from voxelsight.core.categories.mapping import Match
from voxelsight.core.categories.wordnet import wordnet


@dataclass(frozen=True)
class Node:
    """A noun, ``depth`` levels from the top, with leaves one unit of ``position`` apart."""

    wnid: str
    parent: str | None
    depth: int
    position: float


def neighbourhood(category: str, matches: Sequence[Match]) -> list[Node]:
    """The category and the matched classes, with the hypernyms at which their paths part."""
    nouns = wordnet()
    parents: dict[str, str] = {}
    for match in matches:
        for one, other in pairwise(match.via):
            child, parent = (one, other) if other in nouns.hypernyms(one) else (other, one)
            parents.setdefault(child, parent)
    if category not in parents and (above := nouns.hypernyms(category)):
        parents[category] = above[0]
    children = defaultdict(list)
    for child, parent in parents.items():
        children[parent].append(child)
    kept = {category, parents.get(category), *(match.wnid for match in matches)}
    nodes: list[Node] = []
    n_leaves = 0

    def place(wnid: str, parent: str | None, depth: int) -> float:
        nonlocal n_leaves
        while wnid not in kept and len(children[wnid]) == 1:
            wnid = children[wnid][0]
        below = [place(child, wnid, depth + 1) for child in children[wnid]]
        n_leaves += not below
        nodes.append(Node(wnid, parent, depth, (below[0] + below[-1]) / 2 if below else n_leaves))
        return nodes[-1].position

    for root in [wnid for wnid in children if wnid not in parents] or [category]:
        place(root, None, 0)
    return nodes
