"""``ImageFeatures.h5``: features of the stimuli, and the mean features of 15,372 categories."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxelsight.core.data.bdata import BData, open_bdata
from voxelsight.core.data.stimulus_ids import category_of, stimulus_of
from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import cached_while_unchanged, natural_order

_LABEL_KEYS = ("FeatureType", "ImageID", "CatID")
_ROW_TYPES = {
    1: ("training images", 1200),
    2: ("test images", 50),
    3: ("test-category means", 50),
    4: ("other category means", 15322),
}


@dataclass(frozen=True, eq=False)
class FeatureFile:
    """Which row holds what.

    Attributes
    ----------
    layers : dict
        Number of units by layer.
    stimulus_rows, category_rows : dict
        Row by stimulus name, and by WordNet id.
    """

    bdata: BData
    layers: dict[str, int]
    stimulus_rows: dict[str, int]
    category_rows: dict[str, int]
    notes: tuple[str, ...]


def is_feature_file(bdata: BData) -> bool:
    return bdata.find("FeatureType") is not None


@cached_while_unchanged(most=4)
def open_feature_file(path: Path) -> FeatureFile:
    bdata = open_bdata(path)
    label_keys = [key for name in _LABEL_KEYS if (key := bdata.find(name))]
    if len(label_keys) < len(_LABEL_KEYS):
        raise InputError(
            f"{path} has the keys {listing(list(bdata.keys))}. A feature file needs "
            f"{', '.join(_LABEL_KEYS)} and its layers."
        )
    types, image_ids, category_ids = (bdata.labels(key)[:, 0].tolist() for key in label_keys)
    stimulus_rows: dict[str, int] = {}
    category_rows: dict[str, int] = {}
    n_unknown = 0
    for row, row_type in enumerate(types):
        is_image = row_type in (1, 2)
        name = stimulus_of(image_ids[row]) if is_image else category_of(category_ids[row])
        if name is None or row_type not in _ROW_TYPES:
            n_unknown += 1
        else:
            (stimulus_rows if is_image else category_rows).setdefault(name, row)
    label_columns = np.concatenate([bdata.columns(key) for key in label_keys])
    layers = {
        key: len(columns)
        for key in sorted(bdata.keys, key=natural_order)
        if len(columns := np.setdiff1d(bdata.columns(key), label_columns)) > 1
    }
    notes = _count_notes(path, Counter(types))
    if n_unknown:
        notes.append(f"{n_unknown:,} rows of {path.name} have no usable id and are left out.")
    return FeatureFile(
        bdata, layers, stimulus_rows, dict(sorted(category_rows.items())), tuple(notes)
    )


def _count_notes(path: Path, counts: Counter[float]) -> list[str]:
    found = ", ".join(f"{counts[code]:,} {what}" for code, (what, _) in _ROW_TYPES.items())
    notes = [f"{path.name} has {counts.total():,} rows: {found}."]
    published = [count for _, count in _ROW_TYPES.values()]
    if [counts[code] for code in _ROW_TYPES] != published:
        notes.append(
            f"The published feature file has {sum(published):,} rows "
            f"({' + '.join(f'{count:,}' for count in published)}). If this is meant to be that "
            "file, download it again."
        )
    return notes
