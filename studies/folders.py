"""A comparison from folders of pictures."""

from collections.abc import Sequence
from pathlib import Path

from voxelsight.core.data.labels import ambiguity_notes, read_categories
from voxelsight.core.picture_sets import Comparison, read_picture_set
from voxelsight.core.pictures import find_pictures


def read_comparison(
    stimuli: Path, folders: Sequence[str], categories: Path | None
) -> tuple[Comparison, list[str]]:
    """Read the folders, each written as ``PATH`` or ``NAME=PATH``, with notes on the categories."""
    originals = find_pictures(stimuli.expanduser())
    labels: dict[str, str] = {}
    notes: list[str] = []
    if categories is not None:
        labels, table = read_categories(categories.expanduser(), originals)
        notes = ambiguity_notes(table)
    versions = []
    for written in folders:
        is_named = "=" in written and not Path(written).expanduser().is_dir()
        name, path = written.split("=", 1) if is_named else ("", written)
        versions.append(read_picture_set(Path(path.strip()).expanduser(), name.strip()))
    return Comparison(originals, labels, tuple(versions)), notes
