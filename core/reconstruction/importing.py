"""Pairing a folder of outside reconstructions with their stimuli."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from voxelsight.core.errors import InputError, listing
from voxelsight.core.picture_sets import PictureSet, read_picture_set


@dataclass(frozen=True)
class Pairing:
    """The files that were matched, as a set named by stimulus, and what was left over."""

    pictures: PictureSet
    unmatched_files: list[str]
    missing_stimuli: list[str]

    def notes(self) -> list[str]:
        leftovers = {
            "files match no stimulus": self.unmatched_files,
            "stimuli have no picture": self.missing_stimuli,
        }
        return [f"{len(v):,} {cause}: {listing(v)}." for cause, v in leftovers.items() if v]


def pair_folder(folder: Path, stimuli: Iterable[str]) -> Pairing:
    """Match each picture to the stimulus that it is named after, in any letter case.

    The files may share a prefix, as ``recon_image-n01443537_22563.tiff`` has. Subfolders,
    where unfinished snapshots lie, are not searched.
    """
    found = read_picture_set(folder)
    exact = set(stimuli)
    names = {name.casefold(): name for name in sorted(exact)}
    stems = {file: stem.casefold() for stem, file in found.files.items()}
    prefixes = Counter(prefix for stem in stems.values() for prefix in _prefixes(stem, names))
    prefix = min(prefixes, key=lambda prefix: (-prefixes[prefix], len(prefix)), default="")
    files: dict[str, Path] = {}
    unmatched = []
    for file, stem in stems.items():
        name = names.get(stem.removeprefix(prefix)) if stem.startswith(prefix) else None
        name = file.stem[len(prefix) :] if name and file.stem[len(prefix) :] in exact else name
        if name is None:
            unmatched.append(file.name)
        elif files.setdefault(name, file) != file:
            raise InputError(
                f"{folder}: {files[name].name} and {file.name} both stand for {name}. Remove one."
            )
    if not files:
        raise InputError(
            f"No picture in {folder} ({listing(unmatched, 3)}) is named after a stimulus "
            f"({listing(list(names.values()), 3)}). Name each file <stimulus>.png."
        )
    paired = PictureSet(found.name, dict(sorted(files.items())), found.origin, found.simulated)
    return Pairing(paired, unmatched, sorted(exact - files.keys()))


def _prefixes(stem: str, names: Mapping[str, str]) -> list[str]:
    """What could stand before a stimulus's name in this file name."""
    starts = [0, *(match.end() for match in re.finditer(r"[-_ .]", stem))]
    return [stem[:start] for start in starts if stem[start:] in names]
