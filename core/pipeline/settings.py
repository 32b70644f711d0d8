"""Every choice that defines a result set."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from voxelsight.core.decoding.settings import DecodingSettings
from voxelsight.core.enhancement.interfaces import EnhancementSettings
from voxelsight.core.reconstruction.interface import TrainingSettings

IMPORTED = "imported:"

Control = Literal["generator", "wrong", "true", "shuffled", "grey"]
CONTROLS: dict[Control, tuple[str, str]] = {
    "generator": ("generator alone", "the generator's picture, with no reconstruction blended in"),
    "wrong": ("wrong category", "the true category of another test stimulus"),
    "true": ("true category", "the true category, as a perfect decoder would give it"),
    "shuffled": ("shuffled brain data", "another stimulus's reconstruction and categories"),
    "grey": ("flat grey", "a flat grey picture"),
}
"""Each control's name, and what it puts in place of the usual input."""


class Settings(BaseModel):
    """The settings of every stage.

    Attributes
    ----------
    reconstruction : str
        A method's name, or ``imported:`` and the key of an imported set.
    categories : {"decoded", "true"}
        ``true`` is a control, and the only choice for a data set without recordings.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    decoding: DecodingSettings = DecodingSettings()
    reconstruction: str = "ridge"
    training: TrainingSettings = TrainingSettings()
    categories: Literal["decoded", "true"] = "decoded"
    enhancement: EnhancementSettings = EnhancementSettings()
    control: Control | None = None

    def but(self, **changes: Any) -> "Settings":
        return Settings(**{**self.model_dump(), **changes})

    def with_reconstruction(
        self, name: str, training: TrainingSettings | None = None
    ) -> "Settings":
        return self.but(reconstruction=name, training=training or TrainingSettings())

    def from_source(self, other: "Settings") -> "Settings":
        """These settings, on the other's reconstructions."""
        return self.with_reconstruction(other.reconstruction, other.training)


class Sweep(BaseModel):
    """Decodings of every subject, ROI, layer and method. The ROI ``""`` means all voxels."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    subjects: tuple[str, ...]
    rois: tuple[str, ...]
    layers: tuple[str, ...]
    methods: tuple[str, ...]
    base: DecodingSettings = DecodingSettings()
