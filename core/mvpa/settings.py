"""What a user can choose. Stored plans hold these fields, so a new field needs a default."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from voxelsight.core.errors import listing

DEFAULT_MODEL = "smooth-lda"
MODEL_TITLES = {
    DEFAULT_MODEL: "Smooth LDA",
    "ridge": "Ridge",
    "lda": "Shrinkage LDA",
    "logistic": "Logistic regression",
    "sgd": "SGD, L2",
    "sgd-l1": "SGD, L1",
    "mlp": "MLP",
}
CLOSED_FORM = (DEFAULT_MODEL, "ridge")
"""The models whose permutations need no refitting."""

MAX_PERMUTATIONS = 100_000
Space = Literal["roi", "brain", "atlas", "surface"]
SPACE_TITLES = {"roi": "ROI", "brain": "whole brain", "atlas": "atlas", "surface": "fsaverage5"}


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Preparation(_Settings):
    """How files become samples.

    Attributes
    ----------
    space : str, optional
        The features. By default the atlas if one is given, else the ROI if there is one, else
        all that the files hold.
    mask : str, optional
        A mask's file or name, an ROI of the plain layout, or ``left`` or ``right`` on the surface.
    atlas : str, optional
        A 3-D image of region numbers, or a 4-D image of maps.
    labels : str, optional
        The label table of a NIfTI series, if it does not lie beside it.
    select : str, optional
        BIDS entities that the runs must have, such as ``task-objects_space-T1w``.
    tr : float, optional
        Seconds between volumes. By default as the files say.
    shift : float, optional
        The haemodynamic delay in seconds. By default 5 for events and 0 for label tables.
    detrend : int
        The order of the polynomial removed from each run; 0 for none.
    scale : bool, optional
        Z-score each feature within each run. By default only NIfTI and GIFTI series are.
    conditions : tuple of str
        By default all but ``rest``.
    independent : bool
        Neighbouring samples share no noise, so each is shuffled alone and not with its block.
    """

    space: Space | None = None
    mask: str | None = None
    atlas: str | None = None
    labels: str | None = None
    select: str | None = None
    tr: Annotated[float, Field(ge=0.01, le=60)] | None = None
    shift: Annotated[float, Field(ge=0, le=30)] | None = None
    detrend: Annotated[int, Field(ge=0, le=5)] = 0
    scale: bool | None = None
    block_means: bool = False
    conditions: tuple[str, ...] = ()
    independent: bool = False

    def differences(self) -> list[str]:
        """Short phrases for the choices of cleaning and samples that are not the default."""
        phrases = {
            self.select: self.select,
            f"TR {self.tr} s": self.tr,
            f"shift {self.shift} s": self.shift is not None,
            f"detrend {self.detrend}": self.detrend,
            "scaled" if self.scale else "unscaled": self.scale is not None,
            listing(self.conditions, 4): self.conditions,
            "independent samples": self.independent,
        }
        return [str(phrase) for phrase, applies in phrases.items() if applies]


class Selection(_Settings):
    """What each fold learns from its training runs before the model, in this order.

    Attributes
    ----------
    min_variance : float
        Keep the features whose variance exceeds this.
    standardise : bool
    n_features : int, optional
        Keep this many features, those of largest ANOVA F.
    """

    min_variance: Annotated[float, Field(ge=0)] = 0
    standardise: bool = True
    n_features: Annotated[int, Field(ge=1)] | None = None


class Plan(_Settings):
    """One analysis, to be run on any subject.

    Attributes
    ----------
    model : str, optional
        By default smooth LDA, or ridge in a searchlight.
    alpha : float, optional
        Ridge's penalty; by default 1.
    radius : float, optional
        The searchlight's, in millimetres. By default 6, or 3 on the surface.
    n_permutations : int, optional
        By default 1,000, or 100 in a searchlight; but none if each would mean refitting.
    """

    preparation: Preparation = Preparation()
    selection: Selection = Selection()
    model: str | None = None
    alpha: Annotated[float, Field(ge=1e-6, le=1e9)] | None = None
    searchlight: bool = False
    radius: Annotated[float, Field(gt=0, le=100)] | None = None
    n_permutations: Annotated[int, Field(ge=0, le=MAX_PERMUTATIONS)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
