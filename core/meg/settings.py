"""The choices that define a decoding of epochs."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field

from voxelsight.core.errors import InputError, check_option

Evaluation = Literal["across", "within"]

METHODS = {
    "xdawn": "xDAWN covariances in the tangent space, with the filtered waveforms",
    "winner": "The DecMeg2014 winner's generic model: xDAWN filters from each training subject",
    "logistic": "Logistic regression on the pooled waveforms",
    "stacking": "One logistic regression a training subject, and one over their outputs",
    "spectrum": "Logistic regression on the VAE's input up to 60 Hz: spectra, without phase",
    "vae": "A variational autoencoder, then NuSVC on its latent means",
}


class Filtering(NamedTuple):
    """Seconds after the stimulus, and Hz. No high-pass means that only the mean is removed."""

    start: float = -0.1
    stop: float = 1.0
    highpass: float | None = None
    lowpass: float = 20.0


_WINNER_FILTERING = Filtering(start=0.0, highpass=1.0)


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        return type(self)(**{**self.model_dump(), **changes})

    def departures(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        return self.model_dump(exclude_defaults=True)


class VaeSettings(_Settings):
    """The defaults are the study's, as far as it states them.

    Attributes
    ----------
    network : {"conv", "dense"}
    domain : {"frequency", "time"}
        Amplitude spectra, which lose the phase, or waveforms.
    kernel, depth, latent : int
        Kernel side, layers in the encoder and in the decoder, and latent dimensions.
    loss : {"mean", "sum"}
        Whether the BCE is averaged or summed over a trial's values. The KL term is summed, so
        only ``sum`` is the evidence lower bound, and ``mean`` invites collapse.
    beta : float
        The KL term's weight. Below 1, weaker components of the signal earn a latent dimension.
    warm_up : float
        The share of training over which that weight rises from 0.
    steps : int
        Adam steps, each on 64 trials.
    """

    network: Literal["conv", "dense"] = "conv"
    domain: Literal["frequency", "time"] = "frequency"
    kernel: int = Field(default=4, ge=2, le=16)
    depth: int = Field(default=3, ge=1, le=6)
    latent: int = Field(default=102, ge=1, le=1024)
    loss: Literal["mean", "sum"] = "mean"
    beta: float = Field(default=1, gt=0, le=100)
    warm_up: float = Field(default=0, ge=0, le=1)
    steps: int = Field(default=400, ge=10, le=1_000_000)


CURED_VAE = VaeSettings(network="dense", domain="time", depth=2, loss="sum", beta=0.1, warm_up=0.5)


class MegSettings(_Settings):
    """Settings left at None follow the method or the data.

    Attributes
    ----------
    method : str
        A name in `METHODS`.
    evaluation : {"across", "within"}
        Leave one subject out; or within each subject, leave one run out.
    adapt : bool
        Allow the use of test trials without their labels: to re-centre each subject, and to
        train one VAE on all trials. Results name every such use.
    relabel : bool
        Follow the method with the winner's unsupervised relabelling of each test subject.
    classes : (str, str)
        The labels to tell apart, if there are more than two.
    window : (float, float)
        Seconds after the stimulus.
    highpass, lowpass : float
        In Hz.
    notch : float
        The mains frequency in Hz, whose peak is removed from spectra.
    reject : float
        Drop trials in which an EEG channel goes beyond this many microvolts, either way.
    shuffle : bool
        A control: shuffle the labels within each run, which should score at chance.
    """

    method: str = "xdawn"
    evaluation: Evaluation | None = None
    adapt: bool = True
    relabel: bool = False
    classes: tuple[str, str] | None = None
    window: tuple[float, float] | None = None
    highpass: float | None = Field(default=None, ge=0.01)
    lowpass: float | None = Field(default=None, ge=1)
    notch: float | None = Field(default=None, gt=0)
    reject: float | None = Field(default=None, gt=0)
    shuffle: bool = False
    vae: VaeSettings = VaeSettings()
    seed: int = Field(default=0, ge=0, lt=2**32)

    def __init__(self, method: str = "xdawn", **settings: Any) -> None:
        super().__init__(method=check_option("method", method, METHODS), **settings)  # type: ignore[call-arg]
        self._check()

    def _check(self) -> None:
        filtering = self.filtering
        for is_wrong, message in (
            (filtering.start >= filtering.stop, "The window must start before it stops"),
            (
                (filtering.highpass or 0) >= filtering.lowpass,
                "The high-pass must lie below the low-pass",
            ),
            (self.vae.departures() and self.method != "vae", "VAE settings need the method vae"),
            (
                self.notch and not self.takes_spectra,
                "The mains peak is removed only from spectra; waveforms are low-pass filtered",
            ),
            (
                self.takes_spectra and (self.highpass or self.lowpass or self.relabel),
                "Spectra are not filtered or relabelled; choose a method that takes waveforms",
            ),
            (self.relabel and self.method == "vae", "The VAE cannot be followed by relabelling"),
            (self.relabel and not self.adapt, "Relabelling uses test trials, so it needs adapt"),
            (
                self.relabel and self.evaluation == "within",
                "Relabelling is for a new subject, so it needs the evaluation across subjects",
            ),
        ):
            if is_wrong:
                raise InputError(f"{message}.")

    @property
    def takes_spectra(self) -> bool:
        return self.method == "spectrum" or (self.method, self.vae.domain) == ("vae", "frequency")

    @property
    def filtering(self) -> Filtering:
        usual = _WINNER_FILTERING if self.method == "winner" else Filtering()
        start, stop = self.window or usual[:2]
        return Filtering(
            start, stop, self.highpass or usual.highpass, self.lowpass or usual.lowpass
        )

    def for_time(self) -> "MegSettings":
        """Only the settings that bear on decoding over time."""
        shared = {
            "evaluation",
            "classes",
            "window",
            "highpass",
            "lowpass",
            "reject",
            "shuffle",
            "seed",
        }
        return MegSettings(**self.model_dump(include=shared))

    @property
    def title(self) -> str:
        """The method, and all that departs from its defaults but for the evaluation."""
        departures = self.departures()
        for key in ("method", "evaluation", "vae"):
            departures.pop(key, None)
        cured = CURED_VAE.model_dump()
        from_cured = {"cured": True} | {
            key: value for key, value in self.vae if value != cured[key]
        }
        network = min(self.vae.departures(), from_cured, key=len)
        parts = [_worded(key, value) for key, value in {**network, **departures}.items()]
        return f"{self.method} ({', '.join(parts)})" if parts else self.method


def settings_for(
    methods: Sequence[str], evaluations: Sequence[str | None], **options: Any
) -> list[MegSettings]:
    """Settings for each method under each evaluation, with the options that apply to it.

    An option that applies to none of them is refused.
    """
    applies: dict[str, Callable[[MegSettings], bool]] = {
        "vae": lambda one: one.method == "vae",
        "notch": lambda one: one.takes_spectra,
        "highpass": lambda one: not one.takes_spectra,
        "lowpass": lambda one: not one.takes_spectra,
        "relabel": lambda one: one.method not in ("spectrum", "vae") and one.evaluation != "within",
    }
    bare = [MegSettings(method, evaluation=each) for method in methods for each in evaluations]
    bare = [one.but(vae=options.get("vae", {})) if one.method == "vae" else one for one in bare]
    if len(evaluations) > 1:
        bare = [one for one in bare if (one.method, one.evaluation) != ("stacking", "within")]
    unfit = [{key for key, test in applies.items() if not test(one)} for one in bare]
    chosen = [
        one.but(**{k: v for k, v in options.items() if k not in own - set.intersection(*unfit)})
        for one, own in zip(bare, unfit, strict=True)
    ]
    return list(dict.fromkeys(chosen))


def _worded(key: str, value: object) -> str:
    name = key.replace("_", "-")
    if isinstance(value, bool):
        return name if value else f"no {name}"
    values = value if isinstance(value, tuple) else (value,)
    shown = [f"{one:g}" if isinstance(one, float) else str(one) for one in values]
    return f"{name} {(' to ' if key == 'window' else ' and ').join(shown)}"
