"""What categories look like to an ImageNet classifier, from a feature file's ``cnn8`` layer."""

from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from voxelsight.core.categories.edited import Looks
from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.data.feature_file import FeatureFile, open_feature_file

CLASS_LAYER = "cnn8"


def looks_from(feature_file: Path | None) -> Looks | None:
    """None unless the file has the layer with one unit for each ImageNet class, in order."""
    file = open_feature_file(feature_file) if feature_file else None
    if file is None or file.layers.get(CLASS_LAYER) != len(wordnet().imagenet):
        return None
    return partial(_class_scores, file)


@lru_cache(maxsize=1000)
def _class_scores(file: FeatureFile, category: str) -> Mapping[str, float] | None:
    if category not in file.category_rows:
        return None
    row = np.array([file.category_rows[category]])
    scores = file.bdata.read(file.bdata.columns(CLASS_LAYER), row)[0]
    return dict(zip(wordnet().imagenet, scores.tolist(), strict=True))
