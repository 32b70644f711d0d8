"""The types that every reader returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import InputError, check_option
from voxelsight.core.files import array_digest, file_digest, json_digest
from voxelsight.core.pictures import PictureFiles

TRAIN, TEST, IMAGINED = "train", "test", "imagined"
MAX_VALUES = 4_000_000_000


@dataclass(frozen=True)
class Fold:
    """Row numbers of the trials to fit on, and of those to test."""

    train: Indices
    test: Indices


@dataclass(frozen=True, eq=False)
class Subject:
    """One person's recordings.

    Attributes
    ----------
    responses : array of shape (n_trials, n_voxels)
    trials : DataFrame of text, one row a trial
        ``stimulus``; ``category``, a WordNet id; ``split``, which is ``train``, ``test``,
        ``imagined`` or a fold number; and ``run``, empty where unknown.
    rois : dict
        Voxel columns by ROI name. ROIs may overlap.
    coordinates : array of shape (n_voxels, 3), or None
    notes : tuple of str
        What the reader noticed, for the user to read.
    """

    name: str
    responses: Floats
    trials: pd.DataFrame
    rois: Mapping[str, Indices] = field(default_factory=dict)
    coordinates: Floats | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        labels = self.trials[["stimulus", "category", "split"]].to_numpy().tolist()
        rois = {name: voxels.tolist() for name, voxels in self.rois.items()}
        return json_digest([array_digest(self.responses), labels, rois])

    @cached_property
    def categories(self) -> dict[str, str]:
        """The true category of each stimulus."""
        return dict(zip(self.trials["stimulus"], self.trials["category"], strict=True))

    @cached_property
    def test_stimuli(self) -> list[str]:
        """The seen stimuli that some fold tests, by name."""
        tested = ~self.trials["split"].isin([TRAIN, IMAGINED])
        return sorted(set(self.trials["stimulus"][tested]))

    def voxels(self, rois: Sequence[str] = ()) -> Indices:
        """Columns of the voxels in any of the ROIs; all voxels if none is named."""
        if not rois:
            return np.arange(self.responses.shape[1])
        known = dict(self.rois)
        if "hV4" in known:
            known.setdefault("V4", known["hV4"])
        what = f"ROI in {self.name} named"
        names = [
            check_option(what, roi if roi in known else roi.removeprefix("ROI_"), known)
            for roi in rois
        ]
        return np.unique(np.concatenate([known[name] for name in names]))

    def folds(self, imagined: bool = False, usable: Callable[[str], bool] = bool) -> list[Fold]:
        """Split the trials as their ``split`` column says.

        Parameters
        ----------
        imagined : bool
            Test the imagined trials in place of the seen ones.
        usable : callable
            Says whether a stimulus can be trained on. Other training trials are left out.
        """
        split = self.trials["split"].to_numpy(dtype=str)
        numbers = sorted(set(split) - {TRAIN, TEST, IMAGINED}, key=int)
        tested = [IMAGINED] if imagined else numbers or [TEST]
        trainable = np.array([usable(name) for name in self.trials["stimulus"]], dtype=bool)
        trainable &= ~np.isin(split, [TEST, IMAGINED])
        folds = [
            Fold(np.flatnonzero(trainable & (split != label)), np.flatnonzero(split == label))
            for label in tested
        ]
        if not len(folds[0].test):
            raise InputError(f"{self.name} has no {tested[0]} trials. Check its splits.")
        if any(self.trials["stimulus"].iloc[fold.train].nunique() < 3 for fold in folds):
            raise InputError(
                f"{self.name} has fewer than 3 training stimuli with a picture or features. "
                "Check its splits, and that the stimuli are in the data set."
            )
        return folds

    def overlap_caveats(self, imagined: bool = False) -> list[str]:
        """Say so if a stimulus is trained on in the fold that tests it."""
        names = self.trials["stimulus"].to_numpy()
        shared = {
            n
            for fold in self.folds(imagined)
            for n in set(names[fold.test]) & set(names[fold.train])
        }
        return [f"{len(shared)} test stimuli also occur in training"] if shared else []


@dataclass(frozen=True, eq=False)
class Dataset:
    """An experiment on disk. Recordings are read when a subject is asked for.

    Attributes
    ----------
    layout : str
        Which layout or release was recognised.
    stimuli : dict
        Picture files by stimulus name. May be incomplete or empty.
    candidates : dict
        Pictures by category, other than the stimuli, from which to take category means.
    labels : dict
        Category by stimulus, for a data set without recordings.
    feature_file, reconstructions, exemplars : Path or None
        Ready-made features, outside reconstructions and exemplars that lie in the folder.
    stimulus_source : str
        Where to get missing stimulus pictures, if that is known.
    """

    name: str
    root: Path
    layout: str
    readers: Mapping[str, Callable[[], Subject]]
    stimuli: PictureFiles
    candidates: PictureFiles = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    feature_file: Path | None = None
    reconstructions: Path | None = None
    exemplars: Path | None = None
    simulated: bool = False
    credit: str = ""
    stimulus_source: str = ""
    notes: tuple[str, ...] = ()

    @property
    def subject_names(self) -> list[str]:
        return list(self.readers)

    def subject(self, name: str) -> Subject:
        return self.readers[self.choose_subjects([name])[0]]()

    def pictures_of(self, stimuli: Sequence[str]) -> list[Path]:
        return [file for name in stimuli for file in self.stimuli.get(name, ())]

    def choose_subjects(self, names: Sequence[str] | None) -> list[str]:
        """These subjects, in their own spelling, or all of them."""
        if not self.readers:
            raise InputError(f"{self.root} holds no recordings. Add a subject's folder to it.")
        chosen = (
            check_option(f"subject in {self.root} named", n, self.readers)
            for n in names or self.readers
        )
        return list(dict.fromkeys(chosen))

    @cached_property
    def stimuli_digest(self) -> str:
        return pictures_digest(self.stimuli)

    @cached_property
    def candidates_digest(self) -> str:
        return pictures_digest(self.candidates)


def pictures_digest(pictures: PictureFiles) -> str:
    return json_digest({name: list(map(file_digest, files)) for name, files in pictures.items()})


def finite_responses(matrix: Floats, path: Path) -> Floats:
    """Convert to float32, and refuse missing or infinite values."""
    with np.errstate(over="ignore"):
        responses = np.ascontiguousarray(matrix, dtype=np.float32)
    if not np.isfinite(responses).all():
        faults = np.argwhere(~np.isfinite(responses))
        raise InputError(
            f"{path} has {len(faults):,} missing or infinite values, first at trial "
            f"{faults[0, 0] + 1}, voxel {faults[0, 1] + 1}. Remove those voxels or trials."
        )
    return responses
