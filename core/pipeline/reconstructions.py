"""Reconstructions as stored results, whether computed here or imported."""

from collections.abc import Mapping
from pathlib import Path

from voxelsight.core.arrays import Picture
from voxelsight.core.data.dataset import Dataset, Subject
from voxelsight.core.errors import InputError, check_option
from voxelsight.core.evaluation.scores import MAX_SIDE
from voxelsight.core.files import file_digest
from voxelsight.core.picture_sets import PictureSet, sentences
from voxelsight.core.pictures import encode_png, read_picture, shorter_side
from voxelsight.core.progress import Progress, silent
from voxelsight.core.reconstruction import RECONSTRUCTORS, reconstruct_subject
from voxelsight.core.workspace.store import Recipe, Result, Store

_KIND = "reconstruction"


def find_reconstructions(
    dataset: Dataset, subject: Subject, method: str, store: Store
) -> PictureSet | None:
    result = store.find(_KIND, _recipe(dataset, subject, method))
    return _computed(result, dataset, subject) if result else None


def run_reconstruction(
    dataset: Dataset, subject: Subject, method: str, store: Store, progress: Progress = silent
) -> PictureSet:
    recipe = _recipe(dataset, subject, method)
    result = store.find(_KIND, recipe)
    if result is None:
        if not dataset.stimuli:
            raise InputError(
                f"{dataset.root} has no stimulus pictures to learn from. Add them, or import "
                f"outside reconstructions. {dataset.stimulus_source}".strip()
            )
        pictures = reconstruct_subject(subject, dataset.stimuli, method, progress)
        result = _save(store, recipe, pictures, {"name": recipe["method"]})
    return _computed(result, dataset, subject)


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
    return _save(store, recipe, copies, info).key


def imported_reconstructions(key: str, dataset: Dataset, store: Store) -> PictureSet:
    result = store.get(_KIND, key)
    if result is None:
        raise InputError("These imported reconstructions are no longer stored. Import them again.")
    simulated = dataset.simulated or result.info["simulated"]
    return PictureSet(result.info["name"], _files(result), result.info["origin"], simulated)


def _recipe(dataset: Dataset, subject: Subject, method: str) -> Recipe:
    return {
        "method": check_option("reconstruction method", method, RECONSTRUCTORS.names()),
        "version": RECONSTRUCTORS.get(method)().version,
        "subject": subject.digest,
        "stimuli": dataset.stimuli_digest,
    }


def _save(
    store: Store, recipe: Recipe, pictures: Mapping[str, Picture], info: Mapping[str, object]
) -> Result:
    files = {
        f"{number}.png": encode_png(picture) for number, picture in enumerate(pictures.values())
    }
    return store.save(_KIND, recipe, {**info, "stimuli": list(pictures)}, files=files)


def _computed(result: Result, dataset: Dataset, subject: Subject) -> PictureSet:
    method = result.info["name"]
    origin = [
        f"{method} reconstruction for {subject.name} of {dataset.name}",
        *subject.overlap_caveats(),
    ]
    return PictureSet(method, _files(result), sentences(origin), dataset.simulated)


def _files(result: Result) -> dict[str, Path]:
    return {name: result.folder / f"{n}.png" for n, name in enumerate(result.info["stimuli"])}
