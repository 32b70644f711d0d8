"""A 4-D NIfTI series with a label table, as in nilearn's Haxby folders."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from voxelsight.core.errors import InputError, check_option, listing
from voxelsight.core.files import named_entries, natural_order
from voxelsight.core.mvpa.labels import read_labels, shift_labels
from voxelsight.core.mvpa.recording import REST, Experiment, Recording, Source, refuse_unused
from voxelsight.core.mvpa.settings import Preparation
from voxelsight.core.progress import Progress

NIFTI = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)
_TABLE = re.compile(r".*(label|attributes|condition).*\.(txt|csv|tsv)")
_USUAL_MASKS = ("mask4_vt", "mask")


def find_series(root: Path) -> dict[str, Path]:
    """The series of each subject: ``root`` itself, one in it, or one in each subfolder."""
    if root.is_file():
        return {NIFTI.sub("", root.name): root} if NIFTI.search(root.name) else {}
    if own := _series_in(root):
        return {root.name: own}
    folders = [entry for entry in named_entries(root).values() if entry.is_dir()]
    found = {folder.name: path for folder in folders if (path := _series_in(folder))}
    return {name: found[name] for name in sorted(found, key=natural_order)}


def open_series(root: Path, series: Mapping[str, Path]) -> Experiment:
    sources = {name: partial(_source, path) for name, path in series.items()}
    masks = sorted({name for path in series.values() for name in _masks_in(path.parent)})
    return Experiment(NIFTI.sub("", root.name), root, "NIfTI and labels", sources, tuple(masks))


def space_and_masks(
    preparation: Preparation, own: Mapping[str, Path], brain: Sequence[Path], where: Path
) -> tuple[str, list[Path]]:
    """The feature space, and the masks to read within, given a folder's own and its brain's."""
    space = preparation.space or (
        "atlas" if preparation.atlas else "roi" if own or preparation.mask else "brain"
    )
    if space == "atlas" and not preparation.atlas:
        raise InputError(f"The atlas space of {where} needs an atlas. Give its image.")
    if space == "surface" or (space != "roi" and not preparation.mask):
        return space, list(brain)
    if name := preparation.mask:
        if NIFTI.search(name) and (Path(name).is_absolute() or Path(name).is_file() or not own):
            return space, [Path(name)]
        return space, [own[check_option(f"mask in {where} named", NIFTI.sub("", name), own)]]
    usual = [name for name in _USUAL_MASKS if name in own] or list(own)
    if not usual or (len(usual) > 1 and usual[0] not in _USUAL_MASKS):
        raise InputError(f"{where} has {listing(usual) or 'no mask'}. Say which mask to use.")
    return space, [own[usual[0]]]


def _series_in(folder: Path) -> Path | None:
    entries = named_entries(folder)
    images = [path for name, path in entries.items() if NIFTI.search(name) and "mask" not in name]
    has_table = any(map(_TABLE.fullmatch, entries))
    series = [path for path in images if "bold" in path.name.casefold()] or images * has_table
    if len(series) > 1:
        names = listing([path.name for path in series])
        raise InputError(f"{folder} holds several images: {names}. Open the series itself.")
    return series[0] if series else None


def _masks_in(folder: Path) -> dict[str, Path]:
    entries = named_entries(folder).items()
    return {NIFTI.sub("", n): path for n, path in entries if "mask" in n and NIFTI.search(n)}


def _source(series: Path, preparation: Preparation) -> Source:
    folder = series.parent
    refuse_unused(preparation, series, "select")
    tables = [path for name, path in named_entries(folder).items() if _TABLE.fullmatch(name)]
    tables = [Path(preparation.labels)] if preparation.labels else tables
    if len(tables) != 1:
        held = listing([table.name for table in tables]) or "no labels.txt"
        raise InputError(f"{series} has {held} beside it. Say which label table to use.")
    shared = folder.parent / "mask.nii.gz"  # where nilearn keeps Haxby's brain mask
    brain = [shared] if re.fullmatch(r"subj\d", folder.name) and shared.is_file() else []
    space, masks = space_and_masks(preparation, _masks_in(folder), brain, folder)
    files = [series, *tables, *masks, *map(Path, filter(None, [preparation.atlas]))]
    return Source(files, partial(_read, series, tables[0], space, masks, preparation))


def _read(
    series: Path,
    table: Path,
    space: str,
    masks: list[Path],
    preparation: Preparation,
    progress: Progress,
) -> Recording:
    from voxelsight.core.mvpa.images import Image
    from voxelsight.core.mvpa.spaces import features_of

    image, (labels, runs), notes = Image(series), read_labels(table), []
    if len(labels) != image.n_volumes:
        raise InputError(
            f"{table} has {len(labels):,} rows, but {series} has {image.n_volumes:,} volumes. "
            "Give it one row a volume, rest included."
        )
    if (preparation.shift or preparation.detrend) and REST not in map(str.casefold, labels):
        notes.append(
            "No volume is labelled rest. If rest was cut out, shifting and detrending treat "
            "volumes as neighbours that were not."
        )
    if preparation.shift:
        tr = preparation.tr or image.tr
        n_volumes = int(preparation.shift / tr + 0.5)
        labels = shift_labels(labels, runs, n_volumes)
        notes.append(f"Labels are shifted by {n_volumes * tr:g} s, at a TR of {tr:g} s.")
    features = features_of([image], space, masks, preparation)
    return Recording(
        features.read([image], progress),
        labels,
        runs,
        features.name,
        geometry=features.geometry,
        regions=features.regions,
        is_raw=True,
        notes=(*features.notes, *notes),
    )
