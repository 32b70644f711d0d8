"""Where a data set's features come from: its feature file, or a network."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from voxelsight.core.data.dataset import Dataset, pictures_digest
from voxelsight.core.data.feature_file import open_feature_file
from voxelsight.core.errors import InputError
from voxelsight.core.features.space import Features, FeatureSpace
from voxelsight.core.files import cached_while_unchanged, file_digest
from voxelsight.core.pictures import PictureFiles
from voxelsight.core.progress import Progress, silent, span
from voxelsight.core.workspace.store import Recipe, Store

DEFAULT_NETWORK = "resnet18.a1_in1k"
_NETWORK_VERSION = 1


@dataclass(frozen=True)
class FeatureBank:
    """Features of the stimuli and, where the data set supplies them, of candidate categories."""

    stimuli: Features
    category_means: Features | None = None
    means_origin: str = ""
    caveats: tuple[str, ...] = ()


class FeatureSource(Protocol):
    def recipe(self) -> Recipe:
        """What determines the features. Quick, and needs no network."""

    def is_ready(self) -> bool:
        """Whether `layers` can answer without running a network."""

    def layers(self, progress: Progress = silent) -> list[str]: ...

    def load(self, layers: Sequence[str], progress: Progress = silent) -> FeatureBank: ...


def network_name(dataset: Dataset, network: str | None) -> str | None:
    """The named network; or else None if the data set has a feature file; or else the default."""
    return network or (None if dataset.feature_file else DEFAULT_NETWORK)


def feature_source(dataset: Dataset, network: str | None, store: Store) -> FeatureSource:
    name = network_name(dataset, network)
    if name is None and dataset.feature_file:
        return _FileSource(dataset.feature_file)
    return _NetworkSource(dataset, str(name), store)


def stored_features(
    network: str, pictures: PictureFiles, store: Store, progress: Progress = silent
) -> Features:
    """A network's features of the pictures, computed once."""
    recipe = _network_recipe(network, pictures)
    result = store.find("features", recipe)
    if result is None:
        from voxelsight.core.features.network import network_features

        made = network_features(network, pictures, progress)
        info = {"source": made.space.source, "layers": made.space.layers, "names": made.names}
        result = store.save("features", recipe, info, {"values": made.values})
    space = FeatureSpace(result.info["source"], result.info["layers"])
    return Features(space, result.info["names"], result.arrays()["values"])


def _network_recipe(network: str, pictures: PictureFiles) -> Recipe:
    return {"version": _NETWORK_VERSION, "network": network, "pictures": pictures_digest(pictures)}


@dataclass(frozen=True)
class _NetworkSource:
    dataset: Dataset
    network: str
    store: Store

    def recipe(self) -> Recipe:
        return {
            "version": _NETWORK_VERSION,
            "network": self.network,
            "stimuli": self.dataset.stimuli_digest,
            "candidates": self.dataset.candidates_digest,
        }

    def is_ready(self) -> bool:
        recipe = _network_recipe(self.network, self.dataset.stimuli)
        return self.store.find("features", recipe) is not None

    def layers(self, progress: Progress = silent) -> list[str]:
        return list(self._stimuli(progress).space.layers)

    def load(self, layers: Sequence[str], progress: Progress = silent) -> FeatureBank:
        stimuli = self._stimuli(span(progress, 0, 0.5)).narrowed(layers)
        if not self.dataset.candidates:
            return FeatureBank(stimuli)
        rest = span(progress, 0.5, 1)
        means = stored_features(self.network, self.dataset.candidates, self.store, rest)
        return FeatureBank(stimuli, means.narrowed(layers), "the pictures in candidates/")

    def _stimuli(self, progress: Progress) -> Features:
        if not self.dataset.stimuli:
            raise InputError(
                f"{self.dataset.root} has no stimulus pictures for {self.network} to look at. Add "
                f"them, or decode from ImageFeatures.h5. {self.dataset.stimulus_source}".strip()
            )
        return stored_features(self.network, self.dataset.stimuli, self.store, progress)


@dataclass(frozen=True)
class _FileSource:
    path: Path

    def recipe(self) -> Recipe:
        return {"file": file_digest(self.path)}

    def is_ready(self) -> bool:
        return True

    def layers(self, progress: Progress = silent) -> list[str]:
        return list(open_feature_file(self.path).layers)

    def load(self, layers: Sequence[str], progress: Progress = silent) -> FeatureBank:
        progress(0, f"Reading {self.path.name}")
        return _read_bank(self.path, tuple(layers))


@cached_while_unchanged(most=1)
def _read_bank(path: Path, layers: tuple[str, ...]) -> FeatureBank:
    file = open_feature_file(path)
    space = FeatureSpace(path.name, file.layers).narrowed(layers)
    columns = np.concatenate([file.bdata.columns(layer) for layer in space.layers])
    rows = np.array([*file.stimulus_rows.values(), *file.category_rows.values()], dtype=int)
    values = file.bdata.read(columns, rows)
    if not np.isfinite(values.sum(axis=1)).all():
        raise InputError(f"{path} has missing values in {space}. Choose other layers.")
    n_stimuli = len(file.stimulus_rows)
    stimuli = Features(space, list(file.stimulus_rows), values[:n_stimuli])
    means = Features(space, list(file.category_rows), values[n_stimuli:])
    return FeatureBank(stimuli, means if means.names else None, path.name)
