"""Feature values, and the record of what they are features of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import InputError, check_option


@dataclass(frozen=True)
class FeatureSpace:
    """Features are comparable only within one space.

    Attributes
    ----------
    source : str
        The network with its preprocessing, or the feature file.
    layers : dict
        Number of units by layer, in column order.
    """

    source: str
    layers: Mapping[str, int]

    def __str__(self) -> str:
        return f"{self.source}, layers {' + '.join(self.layers)}"

    def require(self, other: "FeatureSpace") -> None:
        if (self.source, list(self.layers.items())) != (other.source, list(other.layers.items())):
            raise InputError(
                f"This decoder was trained on {self}, but these features are {other}. "
                "Use the same network and layers for both."
            )

    def narrowed(self, layers: Sequence[str]) -> "FeatureSpace":
        chosen = {check_option("layer", layer, self.layers) for layer in layers}
        return FeatureSpace(self.source, {k: n for k, n in self.layers.items() if k in chosen})

    def layer_of_units(self) -> Indices:
        """For each column, the position of its layer."""
        return np.repeat(np.arange(len(self.layers)), list(self.layers.values()))


@dataclass(frozen=True, eq=False)
class Features:
    """Named rows of features: ``values`` has shape (n_names, n_units)."""

    space: FeatureSpace
    names: Sequence[str]
    values: Floats

    def of(self, names: Sequence[str]) -> "Features":
        rows = {name: row for row, name in enumerate(self.names)}
        return Features(self.space, names, self.values[[rows[name] for name in names]])

    def narrowed(self, layers: Sequence[str]) -> "Features":
        space = self.space.narrowed(layers)
        is_kept = np.array([layer in space.layers for layer in self.space.layers])
        return Features(space, self.names, self.values[:, is_kept[self.space.layer_of_units()]])
