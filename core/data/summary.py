"""What a data set holds, and descriptive statistics of its recordings."""

from typing import Any

import numpy as np
import pandas as pd

from voxelsight.core.arrays import Floats, Indices, correlate_rows, group_means, standardise
from voxelsight.core.data.dataset import IMAGINED, TRAIN, Dataset, Subject
from voxelsight.core.data.feature_file import open_feature_file
from voxelsight.core.errors import listing


def describe(dataset: Dataset) -> dict[str, Any]:
    """Read every subject, and summarise the data set as JSON values."""
    subjects = [dataset.subject(name) for name in dataset.subject_names]
    notes = [*dataset.notes, *(note for subject in subjects for note in subject.notes)]
    shown = sorted({name for subject in subjects for name in _shown_stimuli(subject)})
    without_picture = [name for name in shown if name not in dataset.stimuli]
    if without_picture:
        notes.append(
            f"{len(without_picture):,} of {len(shown):,} stimuli have no picture "
            f"({listing(without_picture, 3)}). Reconstruction and scoring use the rest. "
            f"{dataset.stimulus_source}".strip()
        )
    layers, without_features = {}, []
    if dataset.feature_file:
        features = open_feature_file(dataset.feature_file)
        layers = features.layers
        notes += features.notes
        if without_features := [name for name in shown if name not in features.stimulus_rows]:
            notes.append(
                f"{len(without_features):,} stimuli have no row in {dataset.feature_file.name} "
                f"({listing(without_features)}). Decoding trains on the rest."
            )
    return {
        "name": dataset.name,
        "layout": dataset.layout,
        "simulated": dataset.simulated,
        "n_pictures": len(dataset.stimuli),
        "feature_layers": layers,
        "subjects": [_describe_subject(subject) for subject in subjects],
        "stimuli_without_picture": without_picture,
        "stimuli_without_features": without_features,
        "notes": list(dict.fromkeys(notes)),
    }


def _shown_stimuli(subject: Subject) -> set[str]:
    return set(subject.trials["stimulus"][subject.trials["split"] != IMAGINED])


def _describe_subject(subject: Subject) -> dict[str, Any]:
    return {
        "name": subject.name,
        "n_trials": len(subject.trials),
        "n_voxels": subject.responses.shape[1],
        "rois": {roi: len(voxels) for roi, voxels in subject.rois.items()},
        "splits": {str(k): int(n) for k, n in subject.trials["split"].value_counts().items()},
        "n_test_stimuli": len(subject.test_stimuli),
    }


def reliability(subject: Subject) -> Floats | None:
    """Each voxel's correlation, across stimuli, between odd and even repeats.

    None unless at least three seen stimuli were repeated. It describes the recordings, test
    trials included, and no decoder uses it.
    """
    seen = subject.trials[subject.trials["split"] != IMAGINED]
    repeated = seen[seen.duplicated("stimulus", keep=False)]
    stimuli, names = pd.factorize(repeated["stimulus"])
    if len(names) < 3:
        return None
    is_odd = repeated.groupby("stimulus").cumcount().to_numpy() % 2 == 1
    responses = subject.responses[repeated.index]
    odd, even = (standardise(group_means(responses[h], stimuli[h]))[0] for h in (is_odd, ~is_odd))
    return np.asarray((odd * even).sum(axis=0) / (len(names) - 1))


def mean_patterns(subject: Subject, voxels: Indices) -> Floats:
    """Mean response to each of ``subject.test_stimuli``, z-scored across those stimuli."""
    tested = subject.trials[~subject.trials["split"].isin([TRAIN, IMAGINED])]
    stimuli, _ = pd.factorize(tested["stimulus"], sort=True)
    return standardise(group_means(subject.responses[tested.index][:, voxels], stimuli))[0]


def pattern_similarity(patterns: Floats) -> tuple[Floats, Indices]:
    """Correlations between patterns, and an order that puts similar ones side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    similarity = correlate_rows(patterns, patterns)
    if len(patterns) < 3:
        return similarity, np.arange(len(patterns))
    distances = np.maximum(1 - similarity[np.triu_indices(len(patterns), 1)], 0)
    return similarity, leaves_list(linkage(distances, "average"))
