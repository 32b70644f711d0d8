"""What a generator and a blend must offer, and the settings that choose them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict, Field

from voxelsight.core.arrays import Floats, Picture
from voxelsight.core.workspace.store import Recipe

MIN_SIDE, USUAL_MAX_SIDE = 112, 256


class EnhancementSettings(BaseModel):
    """How reconstructions are enhanced.

    Attributes
    ----------
    generator, blend : str
        Names in `GENERATORS` and `BLENDS`.
    exemplars, weights : str or None
        The exemplar folder, and BigGAN's file or folder; absolute, or within the workspace.
    truncation : float
        BigGAN's trade of variety (1) for quality (near 0).
    fidelity : float
        For ``layout``: 0 keeps the generated picture, 1 stays closest to the reconstruction.
    style_network : str
        For ``paper``: the timm network whose features define content and style.
    side : int or None
        Output size in pixels; by default the reconstruction's, kept within 112 to 256.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    generator: str = "biggan"
    exemplars: str | None = None
    weights: str | None = None
    truncation: float = Field(default=0.4, gt=0, le=1)
    blend: str = "layout"
    fidelity: float = Field(default=0.5, ge=0, le=1)
    style_network: str = "vgg16.tv_in1k"
    side: int | None = Field(default=None, ge=64, le=512)
    seed: int = Field(default=0, ge=0)

    def but(self, **changes: Any) -> "EnhancementSettings":
        return EnhancementSettings(**{**self.model_dump(), **changes})


class Generator(Protocol):
    """A source of pictures by class."""

    @property
    def scope(self) -> str:
        """The name under which its mapping edits are kept."""

    @property
    def classes(self) -> Sequence[str]:
        """WordNet ids, in index order."""

    @property
    def label(self) -> str:
        """How results name it."""

    def recipe(self, wnid: str) -> Recipe:
        """Everything but the seed that determines this class's pictures. Must be quick."""

    def draw(self, wnid: str, seed: int, most: int, side: int) -> list[Picture]:
        """From one to ``most`` different pictures of a class."""


@dataclass(frozen=True)
class Request:
    """All that a blend may know. The stimulus is not part of it.

    Attributes
    ----------
    classes : dict
        The generator's classes to consider, best first, with their weights.
    feature_fit : callable or None
        Correlates pictures' network features with those decoded from the brain.
    """

    reconstruction: Picture
    classes: Mapping[str, float]
    seed: int
    feature_fit: Callable[[Sequence[Picture]], Floats] | None = None


@dataclass(frozen=True)
class Enhanced:
    """The enhanced picture, the generated one that went into it, and that one's class."""

    picture: Picture
    generated: Picture
    wnid: str


class Blend(Protocol):
    """A way to merge a generated picture with a reconstruction."""

    @property
    def label(self) -> str: ...

    @property
    def n_categories(self) -> int:
        """How many of the best decoded categories it considers."""

    def recipe(self) -> Recipe:
        """Its version and settings. Must be quick."""

    def batch_size(self) -> int:
        """How many requests, all of one size, to pass to `enhance` at once."""

    def enhance(self, requests: Sequence[Request], generator: Generator) -> list[Enhanced]: ...
