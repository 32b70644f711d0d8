"""Recognising what a path holds."""

from pathlib import Path

from voxelsight.core.data.dataset import Dataset
from voxelsight.core.data.kamitani import find_data_files, open_kamitani
from voxelsight.core.data.plain import find_subjects, open_plain
from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import named_entries


def open_dataset(path: Path | str) -> Dataset:
    """Open a folder in the plain layout, or a file or folder of the Kamitani lab's."""
    root = Path(path).expanduser().resolve()
    if not root.exists():
        raise InputError(f"{root} does not exist. Check the path.")
    if root.is_file():
        return open_kamitani(root)
    entries = named_entries(root)
    if "trials.csv" in entries:
        raise InputError(f"{root} is one subject's folder. Open the folder above it.")
    if find_subjects(root):
        return open_plain(root)
    if find_data_files(root):
        return open_kamitani(root)
    if {"stimuli", "categories.csv"} <= entries.keys():
        return open_plain(root)
    held = listing([entry.name for entry in entries.values()]) or "nothing"
    raise InputError(
        f"{root} is not a data set; it holds {held}. Expected <subject>/trials.csv with "
        "responses.npy, or stimuli/ with categories.csv, or files such as Subject1.h5."
    )
