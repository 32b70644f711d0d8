"""The interface of reconstruction methods, and running one on a subject."""

from collections import defaultdict
from collections.abc import Callable
from typing import Protocol

import numpy as np
import pandas as pd

from voxelsight.core.arrays import Floats, Indices, Picture, group_means
from voxelsight.core.data.dataset import Subject
from voxelsight.core.errors import ComputationError
from voxelsight.core.pictures import PictureFiles, read_mean_picture, shorter_side, to_picture
from voxelsight.core.progress import Progress, silent, span, steps
from voxelsight.core.reconstruction.ridge import RidgeReconstructor
from voxelsight.core.registry import Registry


class Reconstructor(Protocol):
    """From responses (n, n_voxels) to RGB levels from 0 to 1, of shape (n, side, side, 3).

    Attributes
    ----------
    version : int
        Raise it when the method changes, so that stored results are not reused.
    max_side : int
        Larger stimuli are scaled down to this many pixels.
    """

    version: int
    max_side: int

    def fit(self, responses: Floats, pictures: Floats, progress: Progress) -> object: ...

    def predict(self, responses: Floats) -> Floats: ...


RECONSTRUCTORS: Registry[Callable[[], Reconstructor]] = Registry(
    "reconstructor", {"ridge": RidgeReconstructor}
)


def reconstruct_subject(
    subject: Subject, stimuli: PictureFiles, method: str = "ridge", progress: Progress = silent
) -> dict[str, Picture]:
    """Reconstruct each test stimulus from the mean of its trials.

    A fold's method is given that fold's training pictures and no others.
    """
    build = RECONSTRUCTORS.get(method)
    folds = subject.folds(usable=stimuli.__contains__)
    trained = sorted({name for fold in folds for name in subject.trials["stimulus"][fold.train]})
    side = min(build().max_side, *(shorter_side(stimuli[name][0]) for name in trained))
    pictures = {}
    for name, reading in steps(trained, span(progress, 0, 0.5)):
        reading(0, "Reading the training pictures")
        pictures[name] = read_mean_picture(stimuli[name], side)
    predictions = defaultdict(list)
    for fold, fitting in steps(folds, span(progress, 0.5, 1)):
        names, patterns = _mean_patterns(subject, fold.train)
        reconstructor = build()
        reconstructor.fit(patterns, np.stack([pictures[name] for name in names]), fitting)
        names, patterns = _mean_patterns(subject, fold.test)
        for name, levels in zip(names, reconstructor.predict(patterns), strict=True):
            if not np.isfinite(levels).all():
                raise ComputationError(f"{method} gave pixels that are not finite for {name}.")
            predictions[name].append(levels)
    return {name: to_picture(np.mean(predictions[name], axis=0)) for name in sorted(predictions)}


def _mean_patterns(subject: Subject, trials: Indices) -> tuple[list[str], Floats]:
    stimuli, names = pd.factorize(subject.trials["stimulus"][trials])
    return list(names), group_means(subject.responses[trials], stimuli)
