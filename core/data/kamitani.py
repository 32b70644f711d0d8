"""A folder of Kamitani lab files: which are whose, and what else lies beside them."""

import re
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from voxelsight.core.data.bdata import BData, open_bdata
from voxelsight.core.data.dataset import Dataset
from voxelsight.core.data.feature_file import is_feature_file
from voxelsight.core.data.kamitani_subject import SPLIT_IN_NAME, has_voxels, read_subject
from voxelsight.core.data.plain import read_description
from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import named_entries, natural_order, visible_entries
from voxelsight.core.pictures import find_pictures

STIMULUS_REQUEST_FORM = "https://forms.gle/ujvA34948Xg49jdn9"
_SUFFIXES = (".h5", ".hdf5", ".mat")
_SUBJECT = re.compile(r"sub(?:ject)?[-_]?\d+", re.IGNORECASE)


def find_data_files(folder: Path) -> list[Path]:
    return [path for path in visible_entries(folder) if path.suffix.lower() in _SUFFIXES]


def open_kamitani(path: Path) -> Dataset:
    """Open a folder of files, or one subject's file with whatever belongs to it."""
    folder = path if path.is_dir() else path.parent
    files = find_data_files(folder)
    if path.is_file():
        related = [f for f in files if _recording(f) == _recording(path) or "feature" in _stem(f)]
        files = [path, *(file for file in related if _stem(file) != _stem(path))]
    # Of one file in two formats, the .h5 is the newer release.
    by_stem = {_stem(file): file for file in sorted(files, key=lambda f: f.suffix != ".mat")}
    opened = _open_all(list(by_stem.values()))
    feature_files = [bdata.path for bdata in opened if is_feature_file(bdata)]
    if len(feature_files) > 1:
        names = listing([file.name for file in feature_files])
        raise InputError(f"{folder} holds several feature files ({names}). Keep one there.")
    recordings: dict[str, list[Path]] = defaultdict(list)
    for bdata in opened:
        if has_voxels(bdata) and (bdata.find("DataType") or SPLIT_IN_NAME.search(bdata.path.stem)):
            recordings[_recording(bdata.path)].append(bdata.path)
    if not recordings:
        held = "; ".join(f"{b.path.name} has the keys {listing(list(b.keys))}" for b in opened[:3])
        raise InputError(
            f"{path} holds no recordings ({held}). Expected a subject's file, such as "
            "Subject1.h5, with VoxelData, stimulus labels and DataType."
        )
    used = {*feature_files, *(file for group in recordings.values() for file in group)}
    unused = [file.name for file in files if file not in used]
    containers = sorted({bdata.container for bdata in opened})
    entries, description = named_entries(folder), read_description(folder)
    return Dataset(
        name=description.name or path.stem,
        root=path,
        layout=f"Kamitani lab files ({', '.join(containers)})",
        readers={
            name: partial(read_subject, name, *sorted(recordings[recording]))
            for recording, name in _short_names(sorted(recordings, key=natural_order)).items()
        },
        stimuli=_find_stimuli(entries),
        feature_file=feature_files[0] if feature_files else None,
        reconstructions=entries.get("reconstructions"),
        exemplars=entries.get("exemplars"),
        simulated=description.simulated,
        credit=description.credit,
        stimulus_source=f"The lab sends the stimulus images on request: {STIMULUS_REQUEST_FORM}",
        notes=(f"Not used, as duplicates, other experiments or unreadable: {listing(unused)}.",)
        * bool(unused),
    )


def _open_all(files: list[Path]) -> list[BData]:
    """Pass over an unreadable file only beside readable ones, and if its name is not the lab's."""
    opened, faults = [], []
    for file in files:
        try:
            opened.append(open_bdata(file))
        except InputError as error:
            if _SUBJECT.match(file.name) or "feature" in _stem(file):
                raise
            faults.append(error)
    if not opened:
        raise faults[0]
    return opened


def _stem(path: Path) -> str:
    return path.stem.casefold()


def _recording(path: Path) -> str:
    """The part of a name that a subject's training and test files share."""
    return SPLIT_IN_NAME.sub("", path.stem).strip("_- ") or "subject"


def _short_names(recordings: list[str]) -> dict[str, str]:
    short = {name: match[0] if (match := _SUBJECT.match(name)) else name for name in recordings}
    uses = Counter(short.values())
    return {name: name if uses[brief] > 1 else brief for name, brief in short.items()}


def _find_stimuli(entries: dict[str, Path]) -> dict[str, tuple[Path, ...]]:
    """Pictures in ``images`` or ``stimuli``, directly or in subfolders such as ``training``."""
    folders = [entries[name] for name in ("images", "stimuli") if name in entries]
    return {
        file.stem: (file,)
        for folder in folders
        for files in find_pictures(folder).values()
        for file in files
    }
