"""Sets of pictures that stand for stimuli, as evaluation and rater studies take them."""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import ZipFile

from voxelsight.core.errors import InputError
from voxelsight.core.files import write_whole
from voxelsight.core.pictures import (
    PictureFiles,
    Provenance,
    encode_png,
    find_pictures,
    picture_size,
    read_picture,
    read_provenance,
)

_SIDE_BY_SIDE = 1.9


@dataclass(frozen=True)
class PictureSet:
    """One version of each stimulus: its reconstruction, say, or its enhanced picture.

    Attributes
    ----------
    name : str
        A short label, such as ``Enhanced``.
    files : dict
        Picture file by stimulus name.
    origin : str
        How the pictures were made: methods, generator and source of categories.
    simulated : bool
        Whether they derive from simulated data.
    """

    name: str
    files: Mapping[str, Path]
    origin: str
    simulated: bool = False

    def export(self, folder: Path) -> None:
        """Write ``<stimulus>.png`` files that carry their origin inside them."""
        for stimulus in self.files:
            write_whole(folder / f"{stimulus}.png", self.png(stimulus))

    def png(self, stimulus: str) -> bytes:
        provenance = Provenance(origin=self.origin, simulated=self.simulated)
        return encode_png(read_picture(self.files[stimulus]), provenance)


@dataclass(frozen=True)
class Comparison:
    """Stimuli, their true categories, and the versions of them to be judged.

    Attributes
    ----------
    categories : dict
        WordNet id by stimulus name.
    decoded_correctly : dict
        For each version made from decoded categories, by its name: whether each
        stimulus's category was decoded right.
    """

    stimuli: PictureFiles
    categories: Mapping[str, str]
    versions: tuple[PictureSet, ...]
    decoded_correctly: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)


def sentences(parts: Iterable[str]) -> str:
    """Join the parts of an origin."""
    return " ".join(f"{part[0].upper()}{part[1:].rstrip('.')}." for part in parts if part)


def zip_sets(sets: Iterable[PictureSet]) -> bytes:
    """An archive with one folder a set."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for pictures in sets:
            folder = re.sub(r"\W+", "-", pictures.name).strip("-")
            for stimulus in pictures.files:
                archive.writestr(f"{folder}/{stimulus}.png", pictures.png(stimulus))
    return buffer.getvalue()


def check_destination(folder: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    """Refuse to export over the inputs, or over any picture that Voxelsight did not write."""
    if folder.exists() and folder.resolve() in {file.parent.resolve() for file in inputs}:
        raise InputError(f"{folder} holds the input pictures. Choose another output folder.")
    for file in (folder / f"{name}.png" for name in names):
        if file.exists() and not read_provenance(file):
            raise InputError(
                f"{file} exists, and Voxelsight did not write it. Choose another output folder."
            )


def read_picture_set(folder: Path, name: str = "") -> PictureSet:
    """Read a folder of ``<stimulus>.png`` files, with the origin that `export` gave them."""
    files = loose_pictures(folder)
    if wide := next(filter(is_wide, files.values()), None):
        raise InputError(
            f"{wide} may hold the stimulus beside its reconstruction. Crop each file to the "
            "reconstruction alone, or import the folder on the Reconstruct page."
        )
    return described_set(folder, files, name)


def loose_pictures(folder: Path) -> dict[str, Path]:
    """The pictures of a folder by stem, without those in its subfolders."""
    found = find_pictures(folder)
    files = {stem: paths[0] for stem, paths in found.items() if paths[0].parent == folder}
    if not files:
        raise InputError(f"{folder} holds no pictures. Give a folder of <stimulus>.png files.")
    return files


def is_wide(file: Path) -> bool:
    """Whether there is room in it for two pictures side by side."""
    width, height = picture_size(file)
    return width >= _SIDE_BY_SIDE * height


def described_set(folder: Path, files: Mapping[str, Path], name: str = "") -> PictureSet:
    unknown = Provenance(origin=f"pictures in {folder.name}")
    records = [read_provenance(file) or unknown for file in files.values()]
    origins = dict.fromkeys(record.origin for record in records)
    simulated = any(record.simulated for record in records)
    return PictureSet(name or folder.resolve().name, files, " / ".join(origins), simulated)
