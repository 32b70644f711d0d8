"""Subjects loaded one at a time, of which only the reduced form stays in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import InputError
from voxelsight.core.meg import transforms
from voxelsight.core.meg.cleaning import Cleaned, clean
from voxelsight.core.meg.cohort import Classes, Cohort
from voxelsight.core.meg.recording import Recording, Texts
from voxelsight.core.meg.settings import MegSettings
from voxelsight.core.meg.trials import Trials
from voxelsight.core.progress import Progress, silent

Value = TypeVar("Value")

_SPECTRUM_HZ = 60
_OTHER_UNIT = 100
"""No subject's signals are this many times another's, unless their units differ."""


@dataclass(frozen=True)
class Subject:
    """A subject's prepared trials, their numbers in its file, and their runs."""

    recording: Recording
    trials: Trials
    numbers: Indices
    runs: Texts | None


class Loader:
    """Cleans subjects in turn, and keeps what must agree between them.

    Attributes
    ----------
    units : dict
        For each kind of sensor, the power of ten in which the first subject's signals are near 1.
    """

    def __init__(self, cohort: Cohort, settings: MegSettings) -> None:
        self.classes: Classes = cohort.classes(settings.classes)
        self.notes = cohort.notes
        self.units: dict[str, float] = {}
        self._cohort, self._reject = cohort, settings.reject
        self._first_ranges: dict[str, float] = {}
        self._owners: dict[int, Recording] = {}

    def each(
        self,
        recordings: list[Recording],
        reduce: Callable[[Recording, Cleaned], Value],
        progress: Progress,
    ) -> Iterator[Value]:
        for number, recording in enumerate(recordings):
            progress(number / len(recordings), f"Reading {recording.name}")
            yield reduce(recording, self._load(recording))

    def scales(self, recording: Recording, cleaned: Cleaned, by_own_size: bool) -> Floats:
        """What to multiply each channel by, shape (n_channels, 1), for values near 1."""
        kinds, scales = np.array(self._cohort.kinds), np.zeros((len(cleaned.ranges), 1))
        for kind in sorted(set(kinds[cleaned.ranges > 0].tolist())):
            is_kind = (kinds == kind) & (cleaned.ranges > 0)
            size = float(np.median(cleaned.ranges[is_kind]))
            ratio = size / self._first_ranges.setdefault(kind, size)
            unit = self.units.setdefault(kind, 10.0 ** np.floor(np.log10(size)))
            if not 1 / _OTHER_UNIT < ratio < _OTHER_UNIT:
                factor = _unit_factor(ratio, kind)
                unit *= factor
                self.notes.append(
                    f"{recording.name}: its {kind} channels are in another unit than the first "
                    f"subject's, and were divided by {factor:g}."
                )
            scales[is_kind] = 1 / (size if by_own_size else unit)
        return scales.astype(np.float32)

    def _load(self, recording: Recording) -> Cleaned:
        cleaned = clean(recording, self._cohort, self.classes, self._reject)
        for fingerprint in cleaned.fingerprints:
            if (owner := self._owners.setdefault(fingerprint, recording)) is not recording:
                raise InputError(
                    f"{owner.source} ({owner.name}) and {recording.source} ({recording.name}) "
                    "hold the same trials, which would inflate the scores. Remove the copy."
                )
        self.notes += cleaned.notes
        return cleaned


@dataclass(frozen=True)
class Prepared:
    """Subjects on one axis of ``times``, or of the frequencies that these times resolve."""

    subjects: list[Subject]
    times: Floats
    kinds: list[str]
    classes: Classes
    notes: list[str]


def prepare(
    cohort: Cohort,
    settings: MegSettings,
    recentre: bool,
    progress: Progress = silent,
    with_unlabelled: bool = False,
    baseline: bool = False,
) -> Prepared:
    """Reduce each subject to what the method takes.

    Parameters
    ----------
    recentre : bool
        Scale each subject by the size of its own signals.
    baseline : bool
        Remove the level before the stimulus instead of the window's, which keeps times apart.
    """
    recordings = cohort.recordings if with_unlabelled else cohort.labelled
    loader, filtering = Loader(cohort, settings), settings.filtering
    if settings.takes_spectra:
        times = transforms.shared_times(recordings, settings.window, None)
    else:
        times = transforms.shared_times(recordings, filtering[:2], filtering.lowpass)

    def reduce(recording: Recording, cleaned: Cleaned) -> Subject:
        if settings.takes_spectra:
            values = transforms.amplitude_spectra(cleaned.signals, recording, times)
            if settings.notch:
                transforms.remove_peak(values, transforms.frequencies(times), settings.notch)
        else:
            values = transforms.waveforms(cleaned.signals, recording, times, filtering, baseline)
            values *= loader.scales(recording, cleaned, by_own_size=recentre)
        if settings.takes_spectra or settings.method == "vae":
            values = transforms.min_max(values)
        if settings.method == "spectrum":
            values = values.compress(transforms.frequencies(times) <= _SPECTRUM_HZ, axis=-1)
        trials = Trials(values, loader.classes.codes(recording))
        if len(cleaned.kept) < len(trials):
            trials = trials.only(cleaned.kept)
        runs = None if recording.runs is None else recording.runs[cleaned.kept]
        return Subject(recording, trials, cleaned.kept, runs)

    subjects = list(loader.each(recordings, reduce, progress))
    if settings.shuffle:
        rng = np.random.default_rng(settings.seed)
        subjects = [_shuffled(subject, rng) for subject in subjects]
        loader.notes.append("CONTROL: the labels were shuffled, so scores should be at chance.")
    return Prepared(subjects, times, cohort.kinds, loader.classes, loader.notes)


def _shuffled(subject: Subject, rng: np.random.Generator) -> Subject:
    if subject.trials.labels is None:
        return subject
    labels = subject.trials.labels.copy()
    runs = np.zeros(len(labels)) if subject.runs is None else subject.runs
    for run in np.unique(runs):
        labels[runs == run] = rng.permutation(labels[runs == run])
    return replace(subject, trials=Trials(subject.trials.signals, labels))


def _unit_factor(ratio: float, kind: str) -> float:
    """Units differ by powers of 1,000, and gradiometers' also by a metre against a centimetre."""
    exponents = [*range(-30, 31, 3), *([-13, 13] if kind == "grad" else [])]
    return 10.0 ** min(exponents, key=lambda exponent: abs(exponent - np.log10(ratio)))
