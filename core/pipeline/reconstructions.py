"""Reconstructions as stored results, whether computed here or imported."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from voxelsight.core.arrays import Picture
from voxelsight.core.copies import find_copies
from voxelsight.core.data.dataset import Dataset, Subject
from voxelsight.core.errors import InputError, check_option
from voxelsight.core.evaluation.scores import MAX_SIDE
from voxelsight.core.files import file_digest, json_digest
from voxelsight.core.picture_sets import PictureSet, sentences
from voxelsight.core.pictures import encode_png, find_pictures, read_picture, shorter_side
from voxelsight.core.progress import Progress, silent
from voxelsight.core.reconstruction import (
    RECONSTRUCTORS,
    Journal,
    TrainingSettings,
    reconstruct_subject,
)
from voxelsight.core.reconstruction.journal import PREVIEW
from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.store import Recipe, Result, Store, recipe_key

_KIND = "reconstruction"
_MOST_UNLABELLED = {"quick": 2_000, "full": 50_000}


@dataclass(frozen=True, eq=False)
class Training:
    """One method on one subject: its stored result, or how far it has come."""

    workspace: Workspace
    dataset: Dataset
    subject: Subject
    method: str
    settings: TrainingSettings

    @property
    def label(self) -> str:
        """The method, with the options that differ from the defaults."""
        own = self._own
        options = [
            "full" * (own.effort == "full"),
            f"with pictures in {Path(own.unlabelled).name}" if own.unlabelled else "",
            "with unlabelled test recordings" * own.test_recordings,
            f"seed {own.seed}" * bool(own.seed),
        ]
        return ", ".join(filter(None, [self._recipe["method"], *options]))

    def find(self) -> PictureSet | None:
        result = self.workspace.store.find(_KIND, self._recipe)
        return self._pictures(result) if result else None

    def journal(self) -> Journal:
        """The loss curves and the preview, during the run and after it."""
        result = self.workspace.store.find(_KIND, self._recipe)
        return Journal(result.folder if result else self._checkpoints)

    def run(self, progress: Progress = silent) -> PictureSet:
        """Train, or go on from the last checkpoint, unless the result is stored."""
        if pictures := self.find():
            return pictures
        if not self.dataset.stimuli:
            raise InputError(
                f"{self.dataset.root} has no stimulus pictures to learn from. Add them, or import "
                f"outside reconstructions. {self.dataset.stimulus_source}".strip()
            )
        progress(0, "Starting, or waiting for the same training elsewhere")
        with FileLock(self._checkpoints.with_suffix(".lock")):
            return self.find() or self._pictures(self._train(progress))

    def _train(self, progress: Progress) -> Result:
        store, folder = self.workspace.store, self._checkpoints
        tested = self.dataset.pictures_of(self.subject.test_stimuli)
        copies = set(find_copies(self._unlabelled, tested, store) if self._unlabelled else ())
        unlabelled = [file for file in self._unlabelled if file not in copies]
        journal = Journal(folder, progress)
        pictures = reconstruct_subject(
            self.subject, self.dataset.stimuli, self.method, self._own, journal, unlabelled
        )
        info: dict[str, Any] = {"name": self._recipe["method"]}
        if self._unlabelled:
            checked = f"{len(copies)} copies of test stimuli left out"
            info["note"] = (
                f"it learnt from {len(unlabelled):,} unlabelled pictures too "
                f"({checked if tested else 'not checked for copies of test stimuli'})"
            )
        kept = [file for file in (folder / "curves.json", folder / PREVIEW) if file.exists()]
        result = _save(store, self._recipe, pictures, info, {f.name: f.read_bytes() for f in kept})
        shutil.rmtree(folder, ignore_errors=True)
        return result

    @cached_property
    def _own(self) -> TrainingSettings:
        return RECONSTRUCTORS.get(self.method).own(self.settings)

    @cached_property
    def _unlabelled(self) -> list[Path]:
        if self._own.unlabelled is None:
            return []
        folder = self.workspace.locate(self._own.unlabelled)
        files = [file for group in find_pictures(folder).values() for file in group]
        if not files:
            raise InputError(f"{folder} holds no pictures. Give a folder of photographs.")
        order = np.random.default_rng(self._own.seed).permutation(len(files))
        return [files[number] for number in order[: _MOST_UNLABELLED[self._own.effort]]]

    @cached_property
    def _recipe(self) -> Recipe:
        name = check_option("reconstruction method", self.method, RECONSTRUCTORS.names())
        method = RECONSTRUCTORS.get(name)
        options = self._own.model_dump(include=set(method.options))
        if self._unlabelled:
            options["unlabelled"] = json_digest(list(map(file_digest, self._unlabelled)))
        return {
            "method": name,
            "version": method.version,
            "subject": self.subject.digest,
            "stimuli": self.dataset.stimuli_digest,
            **options,
        }

    @property
    def _checkpoints(self) -> Path:
        return self.workspace.root / "training" / recipe_key(self._recipe)

    def _pictures(self, result: Result) -> PictureSet:
        method, _, options = self.label.partition(", ")
        origin = [
            f"{method} reconstruction{f' ({options})' * bool(options)} "
            f"for {self.subject.name} of {self.dataset.name}",
            result.info.get("note", ""),
            *self.subject.overlap_caveats(),
        ]
        return PictureSet(self.label, _files(result), sentences(origin), self.dataset.simulated)


def import_reconstructions(pictures: PictureSet, store: Store) -> str:
    """Copy a set into the workspace, and return its key."""
    info = {
        "name": pictures.name,
        "origin": sentences([f"imported reconstruction: {pictures.origin}"]),
        "simulated": pictures.simulated,
    }
    recipe = {**info, "files": {name: file_digest(file) for name, file in pictures.files.items()}}
    if result := store.find(_KIND, recipe):
        return result.key
    copies = {
        name: read_picture(file, min(shorter_side(file), MAX_SIDE))
        for name, file in pictures.files.items()
    }
    return _save(store, recipe, copies, info, {}).key


def imported_reconstructions(key: str, dataset: Dataset, store: Store) -> PictureSet:
    result = store.get(_KIND, key)
    if result is None:
        raise InputError("These imported reconstructions are no longer stored. Import them again.")
    simulated = dataset.simulated or result.info["simulated"]
    return PictureSet(result.info["name"], _files(result), result.info["origin"], simulated)


def _save(
    store: Store,
    recipe: Recipe,
    pictures: Mapping[str, Picture],
    info: Mapping[str, object],
    others: Mapping[str, bytes],
) -> Result:
    files = {
        f"{number}.png": encode_png(picture) for number, picture in enumerate(pictures.values())
    }
    return store.save(_KIND, recipe, {**info, "stimuli": list(pictures)}, files={**files, **others})


def _files(result: Result) -> dict[str, Path]:
    return {name: result.folder / f"{n}.png" for n, name in enumerate(result.info["stimuli"])}
