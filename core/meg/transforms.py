"""From epochs as recorded to waveforms or spectra on one axis for all subjects."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from voxelsight.core.arrays import Floats
from voxelsight.core.errors import InputError
from voxelsight.core.meg.recording import Recording
from voxelsight.core.meg.settings import Filtering

_ORDER = 5
_SAMPLES_PER_CYCLE = 2.5
_MIN_SAMPLES = 8
_ROWS_AT_ONCE = 512
_TRIALS_AT_ONCE = 64
_NOTCH_HZ = 1.0


def shared_times(
    recordings: Sequence[Recording], window: tuple[float, float] | None, lowpass: float | None
) -> Floats:
    """Times in the window that every epoch covers, no denser than the low-pass needs."""
    slowest = min(recordings, key=lambda one: one.sfreq)
    wanted = window or (-np.inf, np.inf)
    start = max(wanted[0], *(one.tmin for one in recordings))
    stop = min(wanted[1], *(one.times[-1] for one in recordings))
    step = max(int(slowest.sfreq / (_SAMPLES_PER_CYCLE * lowpass)), 1) if lowpass else 1
    slack = 1e-3 / slowest.sfreq
    times = slowest.times[(slowest.times >= start - slack) & (slowest.times <= stop + slack)]
    if len(times[::step]) < _MIN_SAMPLES:
        one = min(recordings, key=lambda r: min(r.times[-1], wanted[1]) - max(r.tmin, wanted[0]))
        asked = f"{wanted[0]:g} to {wanted[1]:g} s" if window else "all that the subjects share"
        raise InputError(
            f"{one.source} runs from {one.tmin:g} to {one.times[-1]:g} s, which leaves under "
            f"{_MIN_SAMPLES} samples in the window ({asked}). Give a longer window, in seconds."
        )
    return times[::step]


def waveforms(
    signals: Floats, recording: Recording, times: Floats, filtering: Filtering, baseline: bool
) -> Floats:
    """Filter without delay, resample at ``times``, and remove each channel's level.

    The level is the mean over ``times``; with ``baseline``, the mean before the stimulus.
    """
    operator = _operator(*_axes(recording, times), filtering.highpass, filtering.lowpass)
    reference = times < 0 if baseline else np.ones(len(times), bool)
    if reference.any():
        operator = operator - operator[:, reference].mean(axis=1, keepdims=True)
    return _applied(signals, operator)


def amplitude_spectra(signals: Floats, recording: Recording, times: Floats) -> Floats:
    """The FFT's magnitude over ``times``: 188 bins for 375 samples."""
    from scipy.fft import rfft

    if len(times) != recording.n_times or not np.allclose(times, recording.times):
        rate = 1 / (times[1] - times[0])
        against_aliasing = 0.4 * rate if recording.sfreq > rate * 1.001 else None
        signals = _applied(signals, _operator(*_axes(recording, times), None, against_aliasing))
    spectra = np.empty((*signals.shape[:2], len(times) // 2 + 1), np.float32)
    for start in range(0, len(signals), _TRIALS_AT_ONCE):
        part = slice(start, start + _TRIALS_AT_ONCE)
        np.abs(rfft(np.ascontiguousarray(signals[part])), out=spectra[part])
    return spectra


def frequencies(times: Floats) -> Floats:
    return np.fft.rfftfreq(len(times), times[1] - times[0])


def remove_peak(spectra: Floats, hertz: Floats, mains: float) -> None:
    """In place, replace the bins within 1 Hz of the mains by the mean of their two neighbours."""
    peak = np.flatnonzero(np.abs(hertz - mains) <= max(_NOTCH_HZ, hertz[1]) * 1.001)
    if not len(peak) or peak[0] == 0 or peak[-1] == len(hertz) - 1:
        raise InputError(
            f"The spectra run from 0 to {hertz[-1]:g} Hz, so no peak at {mains:g} Hz can be "
            "removed. Leave the notch out."
        )
    spectra[..., peak] = spectra[..., [peak[0] - 1, peak[-1] + 1]].mean(axis=-1, keepdims=True)


def min_max(values: Floats) -> Floats:
    """Scale each channel of each trial to run from 0 to 1, overwriting ``values``.

    Half precision keeps the spectra of all DecMeg2014 subjects within 1.6 GB.
    """
    values -= values.min(axis=-1, keepdims=True)
    highest = values.max(axis=-1, keepdims=True)
    values /= np.where(highest > 0, highest, 1)
    return values.astype(np.float16)


def _axes(recording: Recording, times: Floats) -> tuple[int, float, tuple[float, ...]]:
    return recording.n_times, recording.sfreq, tuple((times - recording.tmin).tolist())


@lru_cache(maxsize=4)
def _operator(
    n_times: int,
    sfreq: float,
    offsets: tuple[float, ...],
    highpass: float | None,
    lowpass: float | None,
) -> Floats:
    """Filtering and resampling as one matrix, which is many times faster to apply."""
    from scipy.interpolate import CubicSpline
    from scipy.signal import butter, sosfiltfilt

    if highpass and highpass >= sfreq / 2:
        raise InputError(
            f"A high-pass at {highpass:g} Hz leaves nothing at {sfreq:g} Hz. Lower it."
        )
    sections = [
        butter(_ORDER, edge, kind, fs=sfreq, output="sos")
        for kind, edge in (("highpass", highpass), ("lowpass", lowpass))
        if edge and edge < sfreq / 2
    ]
    blocks = []
    for start in range(0, n_times, _ROWS_AT_ONCE):
        impulses = np.eye(min(_ROWS_AT_ONCE, n_times - start), n_times, start)
        if sections:
            impulses = sosfiltfilt(
                np.vstack(sections), impulses, padtype="even", padlen=n_times - 1
            )
        blocks.append(CubicSpline(np.arange(n_times) / sfreq, impulses, axis=1)(offsets))
    operator = np.vstack(blocks)
    operator[np.abs(operator) < 1e-9] = 0  # against subnormal products, which are slow
    return operator.astype(np.float32)


def _applied(signals: Floats, operator: Floats) -> Floats:
    n_trials, n_channels, n_times = signals.shape
    if signals.flags.f_contiguous:  # as MATLAB stores them; turning the result is less work
        product = signals.T.reshape(n_times, -1).T @ operator
        return np.ascontiguousarray(product.reshape(n_channels, n_trials, -1).swapaxes(0, 1))
    return (signals.reshape(-1, n_times) @ operator).reshape(n_trials, n_channels, -1)
