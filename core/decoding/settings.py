"""The choices that define a decoding, and the regressions to choose from."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.data.dataset import Subject
from voxelsight.core.errors import check_option
from voxelsight.core.registry import Registry

PAPER_ROIS = ("V1", "V2", "V3", "V4", "LOC", "FFA", "PPA")
PAPER_CANDIDATES = 30
_PAPER_VOXELS = 500
_PAPER_VOXELS_IN_LARGE_ROIS = 1000
_LARGE_ROIS = {"LVC", "HVC", "VC"}


class DecodingSettings(BaseModel):
    """Settings left at None or empty follow the preset.

    Attributes
    ----------
    preset : {"default", "paper"}
        ``default`` averages repeated training trials, combines layers, and compares features
        about their training mean. ``paper`` does none of that, and uses least squares on 500
        voxels, the last layer, and 30 candidates that include the true category.
    method : str
        A name in `DECODERS`.
    n_voxels : int
        Voxels selected for each unit. By default ridge uses all, and the others 500.
    network : str
        A timm network. By default the data set's feature file, or else ResNet-18.
    candidates : {"all", "paper"}
        Where the decoded category is chosen from.
    n_averaged : int
        Test trials averaged into one pattern; by default all of a stimulus.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    preset: Literal["default", "paper"] = "default"
    method: str | None = None
    rois: tuple[str, ...] = ()
    n_voxels: int | None = Field(default=None, ge=1)
    network: str | None = None
    layers: tuple[str, ...] = ()
    candidates: Literal["all", "paper"] | None = None
    imagined: bool = False
    n_averaged: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0)

    def but(self, **changes: Any) -> "DecodingSettings":
        return DecodingSettings(**{**self.model_dump(), **changes})

    def resolved(self) -> "DecodingSettings":
        """Fill in the method, the number of voxels and the candidates."""
        is_paper = self.preset == "paper"
        method = check_option(
            "method", self.method or ("lr" if is_paper else "ridge"), DECODERS.names()
        )
        n_voxels = self.n_voxels
        if n_voxels is None and (is_paper or method != "ridge"):
            is_large = is_paper and {roi.upper() for roi in self.rois} & _LARGE_ROIS
            n_voxels = _PAPER_VOXELS_IN_LARGE_ROIS if is_large else _PAPER_VOXELS
        candidates = self.candidates or ("paper" if is_paper else "all")
        return self.but(method=method, n_voxels=n_voxels, candidates=candidates)

    def choose_layers(self, available: Sequence[str]) -> list[str]:
        if self.layers:
            return list(self.layers)
        usual = [name for name in available if name.startswith(("cnn", "stage", "logits"))]
        usual = usual or list(available)
        return usual[-1:] if self.preset == "paper" else usual

    def choose_voxels(self, subject: Subject) -> Indices:
        has_paper_rois = set(PAPER_ROIS) <= {roi.removeprefix("h") for roi in subject.rois}
        usual = PAPER_ROIS if self.preset == "paper" and has_paper_rois else ()
        return subject.voxels(self.rois or usual)


class Regressor(Protocol):
    """From (n_trials, n_voxels) to (n_trials, n_units), as in scikit-learn."""

    def fit(self, responses: Floats, features: Floats, /) -> object: ...

    def predict(self, responses: Floats, /) -> Floats: ...


def _feature_decoder(settings: DecodingSettings) -> Regressor:
    from voxelsight.core.decoding.regression import FeatureDecoder

    return FeatureDecoder(
        method=str(settings.method),
        n_voxels=settings.n_voxels,
        weight_voxels=settings.method == "ridge" and settings.n_voxels is None,
        random_state=settings.seed,
    )


DECODERS: Registry[Callable[[DecodingSettings], Regressor]] = Registry(
    "decoder", dict.fromkeys(("ridge", "lr", "slr"), _feature_decoder)
)
