"""Pairing a folder of outside reconstructions with their stimuli."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import natural_order
from voxelsight.core.picture_sets import PictureSet, described_set, is_wide, loose_pictures
from voxelsight.core.pictures import PictureFiles, is_picture, picture_size
from voxelsight.core.reconstruction.side_by_side import (
    LeftHalf,
    check_alone,
    left_halves,
    right_half,
)
from voxelsight.core.workspace.store import Store

_SHEN = re.compile(r"(?:.*[-_])?img(\d{4})", re.IGNORECASE)  # counted from 1
_BELIY_OR_GAZIV = re.compile(r"(?:img_)?(\d+)", re.IGNORECASE)  # counted from 0
_N_KAMITANI_TEST = 50
_TEST_FOLDERS = ("test_avg", "test")
_MOST_DEPTH = 4


@dataclass(frozen=True)
class Pairing:
    """The files that were matched, as a set named by stimulus, and what was left over.

    Attributes
    ----------
    pictures : PictureSet
        Reconstructions alone: a file that also held its stimulus has been cut.
    sources : dict
        The user's file for each stimulus.
    remarks : list of str
        How files were matched, where that was not by name.
    """

    pictures: PictureSet
    sources: Mapping[str, Path]
    unmatched_files: list[str]
    missing_stimuli: list[str]
    remarks: list[str]

    def notes(self) -> list[str]:
        leftovers = {
            "files match no stimulus": self.unmatched_files,
            "stimuli have no picture": self.missing_stimuli,
        }
        counts = [f"{len(v):,} {cause}: {listing(v)}." for cause, v in leftovers.items() if v]
        return self.remarks + counts


def result_folders(folder: Path) -> list[Path]:
    """The folder, if it holds pictures; or else those below it that hold finished test pictures."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the pictures.")
    found = []
    for place, subfolders, files in os.walk(folder):
        here = Path(place)
        is_end = any(is_picture(Path(name)) and not name.startswith(".") for name in files)
        found += [here] * is_end
        tested = [name for name in _TEST_FOLDERS if name in subfolders]
        skipped = (".", "__macosx", "snapshot")
        others = [name for name in subfolders if not name.casefold().startswith(skipped)]
        is_deep = len(here.relative_to(folder).parts) >= _MOST_DEPTH
        subfolders[:] = [] if is_end or is_deep else tested[:1] or others
    if not found:
        raise InputError(f"{folder} holds no pictures. Give a folder of <stimulus>.png files.")
    return sorted(found, key=lambda place: natural_order(str(place)))


def only_result_folder(folder: Path) -> Path:
    first, *others = found = result_folders(folder)
    if others:
        names = listing([place.relative_to(folder) for place in found])
        raise InputError(f"{folder} holds several sets of pictures ({names}). Give one of them.")
    return first


def pair_folder(folder: Path, stimuli: PictureFiles, store: Store) -> Pairing:
    """Match each picture to its stimulus: by name, by number, or by its left half.

    Parameters
    ----------
    stimuli : dict
        Every test stimulus, with its picture files or an empty tuple. The pictures serve only to
        recognise a stimulus that a file holds beside its reconstruction.
    """
    files = list(loose_pictures(only_result_folder(folder)).values())
    claims, halved, counts = _match(files, stimuli, store)
    sources: dict[str, Path] = {}
    for file, name in claims.items():
        if sources.setdefault(name, file) != file:
            raise InputError(
                f"{file.parent}: {sources[name].name} and {file.name} both stand for {name}. "
                "Remove one."
            )
    if not sources:
        raise InputError(
            f"No picture in {folder} ({listing([file.name for file in files], 3)}) is named after "
            f"a stimulus ({listing(sorted(stimuli), 3)}), or numbered as one of exactly these "
            f"{len(stimuli):,}. Name each file <stimulus>.png."
        )
    sources = dict(sorted(sources.items()))
    cut = {n: right_half(file, store) if file in halved else file for n, file in sources.items()}
    kept_whole = {name: file for name, file in sources.items() if file not in halved}
    for name, file in kept_whole.items():
        check_alone(file, stimuli[name])
    counts["files were not square, and their central square is used"] = sum(
        len(set(picture_size(file))) > 1 for file in kept_whole.values()
    )
    remarks = [f"{count:,} {remark}." for remark, count in counts.items() if count]
    whole = described_set(folder, sources)
    origin = " ".join([f"{whole.origin.rstrip('.')}.", *remarks]) if remarks else whole.origin
    return Pairing(
        PictureSet(whole.name, cut, origin, whole.simulated),
        sources,
        [file.name for file in files if file not in claims],
        sorted(stimuli.keys() - sources.keys()),
        remarks,
    )


def _match(
    files: Sequence[Path], stimuli: PictureFiles, store: Store
) -> tuple[dict[Path, str], set[Path], dict[str, int]]:
    """Each file's stimulus, the files that are pairs, and how many each remark applies to."""
    wide = [file for file in files if is_wide(file)]
    named = _by_name(files, stimuli)
    numbered = {} if named else _by_number(files, wide, sorted(stimuli))
    halves = left_halves(wide, stimuli, store)
    written = named | numbered
    are_pairs = _are_pairs({f: name for f, name in written.items() if f in wide}, halves, stimuli)
    if are_pairs is None and (doubtful := named.keys() & wide):
        raise InputError(
            f"{min(doubtful)} is about twice as wide as it is high, so it may hold the stimulus "
            "beside its reconstruction, and there is no stimulus picture to tell. Crop it."
        )
    if numbered and are_pairs is None and sorted(stimuli) != sorted(stimuli, key=natural_order):
        raise InputError(
            f"The files in {files[0].parent} are numbered, but the stimuli have two orders, by "
            "letters and by numbers. Name each file <stimulus>.png."
        )
    seen = {file: half.stimuli for file, half in halves.items() if half.is_certain}
    overruled = [file for file in seen if file in written and written[file] not in seen[file]]
    if numbered and (overruled or are_pairs is False):  # then no number can be trusted
        written = numbered = {}
    claims = {file: name for file, name in written.items() if file not in overruled}
    claims |= {file: names[0] for file, names in seen.items() if len(names) == 1}
    halved = {file for file in wide if file in claims and (file in seen or numbered or are_pairs)}
    counted = claims.keys() & numbered.keys() - seen.keys()
    counts = {
        "files were numbered, and were paired with the stimuli in name order": len(counted),
        "files held the stimulus on the left; only their right half is used": len(halved),
        "files showed another stimulus there than their name or number says": len(overruled),
    }
    return claims, halved, counts


def _are_pairs(
    claims: Mapping[Path, str], halves: Mapping[Path, LeftHalf], stimuli: PictureFiles
) -> bool | None:
    """Whether most of these wide files hold their stimulus; None if no picture can tell."""
    checks = [
        file in halves and name in halves[file].stimuli
        for file, name in claims.items()
        if stimuli[name]
    ]
    return 2 * sum(checks) > len(checks) if checks else None


def _by_name(files: Sequence[Path], stimuli: Collection[str]) -> dict[Path, str]:
    """In any letter case, and after a prefix that the files share."""
    names = {name.casefold(): name for name in sorted(stimuli)}
    stems = {file: file.stem.casefold() for file in files}
    prefixes = Counter(prefix for stem in stems.values() for prefix in _prefixes(stem, names))
    prefix = min(prefixes, key=lambda prefix: (-prefixes[prefix], len(prefix)), default="")
    matched = {}
    for file, stem in stems.items():
        if stem.startswith(prefix) and (name := names.get(stem.removeprefix(prefix))):
            as_written = file.stem[len(prefix) :]
            matched[file] = as_written if as_written in stimuli else name
    return matched


def _prefixes(stem: str, names: Mapping[str, str]) -> list[str]:
    """What could stand before a stimulus's name in this file name."""
    starts = [0, *(match.end() for match in re.finditer(r"[-_ .]", stem))]
    return [stem[:start] for start in starts if stem[start:] in names]


def _by_number(files: Sequence[Path], wide: Collection[Path], order: list[str]) -> dict[Path, str]:
    """A number says nothing unless the stimuli are the very list that it counts through."""
    shen = {file: int(m[1]) - 1 for file in files if (m := _SHEN.fullmatch(file.stem))}
    normalised = {file: n for file, n in shen.items() if "normalized" in file.stem.casefold()}
    pairs = {file: int(m[1]) for file in wide if (m := _BELIY_OR_GAZIV.fullmatch(file.stem))}
    numbers = pairs or normalised or shen
    is_all = sorted(numbers.values()) == list(range(len(order)))
    is_some = not pairs and len(order) == _N_KAMITANI_TEST and all(map(_is_imagenet, order))
    if is_all or (is_some and set(numbers.values()) <= set(range(len(order)))):
        return {file: order[number] for file, number in numbers.items()}
    return {}


def _is_imagenet(name: str) -> bool:
    return re.fullmatch(r"n\d{8}_\d+", name) is not None
