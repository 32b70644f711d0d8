"""Reconstructions as stored results, whether computed here or imported."""

from collections.abc import Mapping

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
    return _as_set(result, dataset) if result else None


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
        origin = sentences([f"{recipe['method']} reconstruction", *subject.overlap_note()])
        result = _save(store, recipe, pictures, {"name": recipe["method"], "origin": origin})
    return _as_set(result, dataset)


def import_reconstructions(pictures: PictureSet, store: Store) -> str:
    """Copy a set into the workspace, and return its key."""
    info = {
        "name": pictures.name,
        "origin": f"imported reconstruction ({pictures.origin})",
        "simulated": pictures.simulated,
    }
    recipe = {**info, "files": {name: file_digest(file) for name, file in pictures.files.items()}}
    copies = {
        name: read_picture(file, min(shorter_side(file), MAX_SIDE))
        for name, file in pictures.files.items()
    }
    return _save(store, recipe, copies, info).key


def imported_reconstructions(key: str, dataset: Dataset, store: Store) -> PictureSet:
    result = store.get(_KIND, key)
    if result is None:
        raise InputError("These imported reconstructions are no longer stored. Import them again.")
    return _as_set(result, dataset)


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


def _as_set(result: Result, dataset: Dataset) -> PictureSet:
    info = result.info
    files = {name: result.folder / f"{number}.png" for number, name in enumerate(info["stimuli"])}
    return PictureSet(
        info["name"], files, info["origin"], dataset.simulated or info.get("simulated", False)
    )
