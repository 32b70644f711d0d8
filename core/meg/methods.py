"""Running a method on folds. Each method's libraries load only when it runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.arrays import Floats
from voxelsight.core.errors import ComputationError
from voxelsight.core.meg.folds import Fold
from voxelsight.core.meg.preparation import Prepared, Subject
from voxelsight.core.meg.settings import MegSettings
from voxelsight.core.meg.trials import Decoder, Trials
from voxelsight.core.parallel import run_parts
from voxelsight.core.progress import Progress, span

_ONE_AT_A_TIME = ("logistic", "spectrum", "stacking", "winner")
"""Their folds are large in memory, or share most of their work."""
_RECENTRING = {
    "xdawn": "its signals were scaled by their size, and its covariances and waveforms were "
    "re-centred on their own means",
    "winner": "its signals were scaled by their size, and its scores were centred on their mean",
    **dict.fromkeys(
        ("logistic", "spectrum", "stacking"),
        "its features were z-scored by their own mean and spread",
    ),
}


@dataclass(frozen=True)
class Outcome:
    """The scores of one set of test trials, also as they were before any relabelling."""

    scores: Floats
    first_scores: Floats
    is_relabelling_complete: bool = True
    chosen: dict[str, float] | None = None
    diagnostics: dict[str, NDArray[Any]] = field(default_factory=dict)


def recentres(settings: MegSettings) -> bool:
    return settings.adapt and settings.evaluation == "across" and settings.method in _RECENTRING


def uses_of_test_trials(settings: MegSettings) -> list[str]:
    """Every way in which test trials, never their labels, shape the result."""
    uses = []
    if recentres(settings):
        uses.append(f"Re-centring: for each test subject, {_RECENTRING[settings.method]}.")
    if settings.method == "vae" and settings.adapt:
        uses.append("One VAE was trained on all trials, test trials included, as in the study.")
    if settings.relabel:
        uses.append("Relabelling: filters and class means were refitted to the predicted labels.")
    return uses


def run_folds(
    prepared: Prepared,
    settings: MegSettings,
    folds: Sequence[Fold],
    progress: Progress,
    scheduler: str | None,
) -> list[Outcome]:
    """The first outcome carries a VAE's diagnostics."""
    subjects, make, diagnostics = _method(prepared, settings, span(progress, 0, 0.7))
    progress = span(progress, 0.7, 1) if diagnostics else progress
    is_serial = settings.method in _ONE_AT_A_TIME or (settings.method == "vae" and not diagnostics)
    work = partial(_run_fold, subjects, make, settings)
    parts = [(fold, fold is folds[0]) for fold in folds]
    first, *rest = run_parts(
        work, parts, progress, "Decoding", scheduler, "serial" if is_serial else "threads"
    )
    return [replace(first, diagnostics=first.diagnostics or diagnostics), *rest]


def run_on_unlabelled(
    prepared: Prepared, settings: MegSettings, progress: Progress
) -> tuple[list[Outcome], dict[str, NDArray[Any]]]:
    """Fit once to all labelled subjects, and score each of the others."""
    subjects, make, diagnostics = _method(prepared, settings, span(progress, 0, 0.7))
    progress(0.7, "Fitting")
    train = [one.trials for one in subjects if one.trials.labels is not None]
    tests = [one.trials for one in subjects if one.trials.labels is None]
    decoder = make()
    decoder.fit(train)
    work = partial(_tested, decoder, settings)
    outcomes = run_parts(work, tests, span(progress, 0.8, 1), "Predicting")
    return outcomes, diagnostics or _diagnostics(decoder, train)


def _method(
    prepared: Prepared, settings: MegSettings, progress: Progress
) -> tuple[list[Subject], Callable[[], Decoder], dict[str, NDArray[Any]]]:
    """The subjects as the decoder takes them, what makes one, and a shared VAE's diagnostics."""
    subjects, recentre = prepared.subjects, recentres(settings)
    if settings.method == "xdawn":
        from voxelsight.core.meg.xdawn import XdawnDecoder

        sfreq = 1 / float(prepared.times[1] - prepared.times[0])
        return subjects, partial(XdawnDecoder, sfreq, recentre), {}
    if settings.method == "winner":
        from voxelsight.core.meg.winner import WinnerDecoder

        return subjects, partial(WinnerDecoder, recentre), {}
    if settings.method != "vae":
        from voxelsight.core.meg.linear import PooledLogistic, Stacking

        kind = Stacking if settings.method == "stacking" else PooledLogistic
        return subjects, partial(kind, recentre), {}
    from voxelsight.core.meg.vae import Autoencoder, LatentClassifier, VaeDecoder

    design = (prepared.kinds, settings.vae, settings.seed)
    if not settings.adapt:
        return subjects, partial(VaeDecoder, *design), {}
    autoencoder = Autoencoder(*design).fit([one.trials.unlabelled() for one in subjects], progress)
    return (
        [replace(one, trials=autoencoder.encode(one.trials)) for one in subjects],
        partial(LatentClassifier, settings.seed),
        autoencoder.diagnose([one.trials for one in subjects if one.trials.labels is not None]),
    )


def _run_fold(
    subjects: Sequence[Subject],
    make: Callable[[], Decoder],
    settings: MegSettings,
    part: tuple[Fold, bool],
) -> Outcome:
    fold, is_first = part
    train, test = fold.split(subjects)
    decoder = make()
    decoder.fit(train)
    outcome = _tested(decoder, settings, test)
    return replace(outcome, diagnostics=_diagnostics(decoder, train)) if is_first else outcome


def _tested(decoder: Decoder, settings: MegSettings, test: Trials) -> Outcome:
    scores = first_scores = decoder.decision_function(test)
    is_complete = True
    if settings.relabel:
        from voxelsight.core.meg.winner import relabel

        scores, is_complete = relabel(test, scores)
    if not np.isfinite([first_scores, scores]).all():
        raise ComputationError(
            f"{settings.method} gave scores that are not finite. Look for extreme artefacts."
        )
    return Outcome(scores, first_scores, is_complete, getattr(decoder, "chosen", None))


def _diagnostics(decoder: Decoder, train: Sequence[Trials]) -> dict[str, NDArray[Any]]:
    autoencoder = getattr(decoder, "autoencoder", None)
    return dict(autoencoder.diagnose(train)) if autoencoder else {}
