"""The reconstruction methods, and running one on a subject."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd

from voxelsight.core.arrays import Floats, Indices, Picture, group_means
from voxelsight.core.data.dataset import Subject
from voxelsight.core.errors import ComputationError
from voxelsight.core.pictures import PictureFiles, read_mean_picture, shorter_side, to_picture
from voxelsight.core.progress import span, steps
from voxelsight.core.reconstruction.interface import (
    Examples,
    Method,
    Reconstructor,
    TrainingSettings,
)
from voxelsight.core.reconstruction.journal import Journal
from voxelsight.core.registry import Registry

_MAX_SIDE = {"quick": 128, "full": 256}


def _build(name: str, settings: TrainingSettings) -> Reconstructor:
    """Imported only now, so that looking up a stored result does not load torch."""
    reconstructor: Reconstructor = resolve_name(f"voxelsight.core.reconstruction.{name}")(settings)
    return reconstructor


RECONSTRUCTORS: Registry[Method] = Registry(
    "reconstructor",
    {
        "ridge": Method(
            partial(_build, "ridge:RidgeReconstructor"),
            "Linear regression from voxels to pixels. It takes seconds.",
        ),
        "inversion": Method(
            partial(_build, "inversion:Inversion"),
            "After Shen et al. (a): decode a network's features, and optimise a picture to match.",
            options=("effort", "seed"),
        ),
        "end-to-end": Method(
            partial(_build, "end_to_end:EndToEnd"),
            "After Shen et al. (b): train a generator on pixel, feature and adversarial losses.",
            options=("effort", "seed"),
        ),
        "self-supervised": Method(
            partial(_build, "self_supervised:SelfSupervised"),
            "After Beliy et al.: an encoder lets the decoder learn from unlabelled pictures too.",
            options=("effort", "seed", "unlabelled", "test_recordings"),
        ),
    },
)


def reconstruct_subject(
    subject: Subject,
    stimuli: PictureFiles,
    method: str = "ridge",
    settings: TrainingSettings | None = None,
    journal: Journal | None = None,
    unlabelled: Sequence[Path] = (),
) -> dict[str, Picture]:
    """Reconstruct each test stimulus from the mean of its trials.

    A fold's method is given that fold's training pictures and no others. With a journal that
    has a folder, a run that was interrupted goes on from its last checkpoint.
    """
    chosen, journal = RECONSTRUCTORS.get(method), journal or Journal()
    settings = chosen.own(settings or TrainingSettings())
    folds = subject.folds(usable=stimuli.__contains__)
    trained = sorted({name for fold in folds for name in subject.trials["stimulus"][fold.train]})
    side = min(_MAX_SIDE[settings.effort], *(shorter_side(stimuli[name][0]) for name in trained))
    reading_share = 0.05 if chosen.options else 0.5
    pictures = {}
    for name, reading in steps(trained, span(journal.progress, 0, reading_share)):
        reading(0, "Reading the training pictures")
        pictures[name] = read_mean_picture(stimuli[name], side)
    predictions = defaultdict(list)
    bounds = np.linspace(reading_share, 1, len(folds) + 1)
    for number, fold in enumerate(folds, 1):
        part = journal.part(f"fold {number}" * (len(folds) > 1), *bounds[number - 1 : number + 1])
        tested, test_patterns = _mean_patterns(subject, fold.test)
        levels = part.load().get("levels")
        if levels is None:
            names, patterns = _mean_patterns(subject, fold.train)
            examples = Examples(
                patterns,
                np.stack([pictures[name] for name in names]),
                unlabelled,
                test_patterns if settings.test_recordings else None,
            )
            levels = _fit_and_predict(chosen.build(settings), examples, test_patterns, part)
        for name, one in zip(tested, levels, strict=True):
            predictions[name].append(one)
    return {name: to_picture(np.mean(predictions[name], axis=0)) for name in sorted(predictions)}


def _fit_and_predict(
    reconstructor: Reconstructor, examples: Examples, responses: Floats, journal: Journal
) -> Floats:
    reconstructor.fit(examples, journal)
    levels = reconstructor.predict(responses, journal)
    if not np.isfinite(levels).all():
        raise ComputationError("The method gave pixels that are not finite. Try another.")
    if journal.stage:  # one of several folds
        journal.save({"levels": levels})
        journal.drop_parts()
    return levels


def _mean_patterns(subject: Subject, trials: Indices) -> tuple[list[str], Floats]:
    stimuli, names = pd.factorize(subject.trials["stimulus"][trials])
    return list(names), group_means(subject.responses[trials], stimuli)
