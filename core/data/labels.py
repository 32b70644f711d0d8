"""Stimulus names and categories in users' tables and folders."""

import re
from collections.abc import Iterable
from pathlib import Path

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.errors import InputError, listing
from voxelsight.core.pictures import find_pictures, picture_name
from voxelsight.core.tables import Table, read_table

_LEADING_ID = re.compile(r"n\d{8}(?!\d)", re.IGNORECASE)


def stimulus_column(table: Table, known: Iterable[str]) -> list[str]:
    """Read the ``stimulus`` column, spelling each name as the ``known`` pictures do."""
    exact = set(known)
    spellings = {name.casefold(): name for name in exact}
    names = []
    for row, cell in enumerate(table.filled("stimulus")):
        name = picture_name(re.split(r"[\\/]", cell)[-1])
        if not name or name.startswith("."):
            raise table.fault(row, f"{cell!r} cannot name a picture file. Rename the stimulus.")
        names.append(name if name in exact else spellings.setdefault(name.casefold(), name))
    return names


def category_column(table: Table, column: str = "category") -> list[str]:
    """Read a column of WordNet ids or nouns as ids."""
    cells = table.filled(column)
    resolved = {}
    for cell in dict.fromkeys(cells):
        try:
            resolved[cell] = wordnet().resolve(cell)
        except InputError as error:
            raise table.fault(cells.index(cell), str(error)) from error
    return [resolved[cell] for cell in cells]


def pair_labels(table: Table, stimuli: list[str], categories: list[str]) -> dict[str, str]:
    """Give each stimulus its category, and refuse a stimulus that has two."""
    labels: dict[str, str] = {}
    for row, (stimulus, category) in enumerate(zip(stimuli, categories, strict=True)):
        if labels.setdefault(stimulus, category) != category:
            raise table.fault(
                row, f"{stimulus!r} has another category further up. Give each stimulus one."
            )
    return labels


def ambiguity_notes(table: Table) -> list[str]:
    """Say which sense was taken for each noun that names several things."""
    nouns = wordnet()
    words = [cell for cell in dict.fromkeys(table.columns["category"]) if cell not in nouns]
    taken = [
        f"{word} = {nouns.resolve(word)} ({nouns.definition(nouns.resolve(word))[:60]})"
        for word in words
        if nouns.rival_senses(word)
    ]
    if not taken:
        return []
    return [f"Nouns with several senses were read as: {listing(taken, 50)}. Give an id to choose."]


def read_categories(path: Path, known: Iterable[str]) -> tuple[dict[str, str], Table]:
    """Read a table of ``stimulus`` and ``category``."""
    table = read_table(path, ["stimulus", "category"], ["source", "confidence", "simulated"])
    return pair_labels(table, stimulus_column(table, known), category_column(table)), table


def find_category_pictures(folder: Path) -> dict[str, tuple[Path, ...]]:
    """Group pictures by category: ``<wnid>_*.jpg`` files, or one subfolder a category.

    A subfolder or file may also be named by a noun.
    """
    grouped: dict[str, tuple[Path, ...]] = {}
    for name, files in find_pictures(folder).items():
        leading = _LEADING_ID.match(name)
        try:
            wnid = wordnet().resolve(leading[0] if leading else re.sub(r"[\s_-]*\d+$", "", name))
        except InputError as error:
            raise InputError(
                f"{folder}: {name!r} names no category. Name pictures <WordNet id>_<anything>.jpg, "
                "or put them in one subfolder a category."
            ) from error
        grouped[wnid] = grouped.get(wnid, ()) + files
    if not grouped:
        raise InputError(f"{folder} holds no pictures. Give a folder of photographs by category.")
    return dict(sorted(grouped.items()))
