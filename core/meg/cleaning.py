"""Reading one subject's signals, and finding the channels and trials that cannot be used."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import InputError, listing
from voxelsight.core.meg.cohort import LEFT_OUT, Classes, Cohort
from voxelsight.core.meg.recording import Recording, channel_key

Mask = NDArray[np.bool_]

_MOST_GAPS = 0.2
"""A channel with gaps in a larger share of the trials is given up, instead of those trials."""
_LARGEST = 1e20
_OFF_SCALE = 1e6
"""So many times a channel's usual range is a code for a missing value, not an artefact."""
_MEG_KINDS = ("grad", "mag", "meg")
_EEG_UNITS = {"volts": (1e-7, 1e-3, 1e6), "microvolts": (0.5, 1e3, 1.0)}
"""The least and the greatest typical range of an epoch, and the microvolts in one unit."""


@dataclass(frozen=True)
class Cleaned:
    """A subject's usable signals.

    Attributes
    ----------
    signals : array, shape (n_trials, n_channels, n_times)
        All trials, with zeros in unusable channels and gaps.
    kept : array of int
        The trials to use.
    ranges : array, shape (n_channels,)
        The median peak-to-peak range of an epoch; 0 where the channel is unusable.
    fingerprints : set of int
        One for each kept trial, to find the same trials in another file.
    """

    signals: Floats
    kept: Indices
    ranges: Floats
    fingerprints: set[int]
    notes: list[str]


def clean(recording: Recording, cohort: Cohort, classes: Classes, reject: float | None) -> Cleaned:
    """Unlabelled subjects keep all trials, since each needs a prediction."""
    signals = _signals(recording, cohort.picks[recording.name])
    channels, notes = np.array(cohort.channels), []
    highest, lowest = signals.max(axis=2), signals.min(axis=2)
    has_gap = ~((highest < _LARGEST) & (lowest > -_LARGEST))
    highest[has_gap] = lowest[has_gap] = 0
    is_blank = (highest == lowest).all(axis=1)
    if is_blank.all():
        raise InputError(f"{recording.source}: every channel is flat or NaN. Check the export.")
    ranges = np.median((highest - lowest)[~is_blank], axis=0).astype(np.float64)
    has_gap |= (highest - lowest > _OFF_SCALE * ranges) & (ranges > 0)
    is_usable = np.ones(len(channels), bool)
    for why, is_bad in {
        "marked bad": np.isin(
            list(map(channel_key, channels)), list(map(channel_key, recording.bads))
        ),
        "NaN in many trials": has_gap[~is_blank].mean(axis=0) > _MOST_GAPS,
        "flat": ranges < 1 / _LARGEST,
    }.items():
        if (fresh := is_bad & is_usable).any():
            notes.append(f"set to zero as {why}: {listing(channels[fresh].tolist())}")
            is_usable &= ~fresh
    if not is_usable.any():
        raise InputError(f"{recording.source}: every channel is bad, flat or NaN. Check the file.")
    ranges[~is_usable] = 0
    if has_gap.any() or not is_usable.all():
        signals = signals.copy(order="K")  # they may be the caller's
        signals[has_gap | ~is_usable] = 0

    is_broken = is_blank | has_gap[:, is_usable].any(axis=1)
    prints = np.array([hash(trial.tobytes()) for trial in _sampled(signals, is_usable)])
    is_kept = np.ones(len(signals), bool)
    if (codes := classes.codes(recording)) is None:
        if is_broken.any():
            notes.append(f"{is_broken.sum():,} flat or NaN trials were predicted from what is left")
    else:
        first_seen = np.unique(prints, return_index=True)[1]
        faults = {
            "of other classes": codes == LEFT_OUT,
            "that are flat, NaN or off the scale": is_broken,
            "that repeat an earlier one": ~np.isin(np.arange(len(prints)), first_seen),
        }
        if reject is not None:
            is_eeg = is_usable & ~np.isin(cohort.kinds, _MEG_KINDS)
            unit, microvolts = _eeg_unit(recording, ranges[is_eeg])
            peaks = np.maximum(highest, -lowest)[:, is_eeg].max(axis=1) * microvolts
            faults[f"beyond {reject:g} microvolts (the file is in {unit})"] = peaks > reject
        for why, is_bad in faults.items():
            if (fresh := is_bad & is_kept).any():
                notes.append(f"dropped {fresh.sum():,} of {len(fresh):,} trials {why}")
                is_kept &= ~fresh
        if len(set(codes[is_kept])) < 2:
            raise InputError(
                f"{recording.source}: a class has no trials left ({'; '.join(notes)}). Check the "
                "file and any rejection limit."
            )
    joined = [f"{recording.name}: {'; '.join(notes)}."] if notes else []
    fingerprints = set(prints[is_kept & ~is_broken].tolist())
    return Cleaned(signals, np.flatnonzero(is_kept), ranges, fingerprints, joined)


def _signals(recording: Recording, picks: Indices) -> Floats:
    stored = recording.read()
    if stored.dtype.kind not in "iuf":
        raise InputError(f"{recording.source}: X holds {stored.dtype}. Save it as real numbers.")
    with np.errstate(over="ignore", invalid="ignore"):  # found below, as gaps
        signals = stored.astype(np.float32, copy=False)
    return signals if np.array_equal(picks, np.arange(signals.shape[1])) else signals[:, picks]


def _sampled(signals: Floats, is_usable: Mask) -> Floats:
    """A few channels are enough to tell any two trials apart."""
    usable = np.flatnonzero(is_usable)
    return np.ascontiguousarray(signals[:, usable[:: max(len(usable) // 4, 1)]])


def _eeg_unit(recording: Recording, ranges: Floats) -> tuple[str, float]:
    typical = float(np.median(ranges)) if len(ranges) else 0
    for unit, (least, greatest, microvolts) in _EEG_UNITS.items():
        if least <= typical <= greatest:
            return unit, microvolts
    raise InputError(
        f"{recording.source} has no channels that look like EEG in volts or microvolts, so a "
        "limit in microvolts cannot be applied. Leave the limit out, or save EEG in either unit."
    )
