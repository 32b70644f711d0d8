"""Evoked responses, spectra and sensor positions, for looking at the data before decoding."""

from collections.abc import Sequence

import numpy as np

from voxelsight.core.arrays import Floats
from voxelsight.core.meg import transforms
from voxelsight.core.meg.cleaning import Cleaned
from voxelsight.core.meg.cohort import Cohort
from voxelsight.core.meg.preparation import Loader
from voxelsight.core.meg.recording import N_VECTORVIEW, Recording, channel_key, is_unnamed
from voxelsight.core.meg.results import Overview
from voxelsight.core.meg.settings import Filtering, MegSettings
from voxelsight.core.progress import Progress, silent

_SHOWN = Filtering(lowpass=40)


def overview(
    cohort: Cohort, settings: MegSettings | None = None, progress: Progress = silent
) -> Overview:
    """Average each labelled subject's classes. Of ``settings``, classes and reject apply."""
    settings = settings or MegSettings()
    loader = Loader(cohort, settings)
    times = transforms.shared_times(cohort.labelled, None, _SHOWN.lowpass)
    all_times = transforms.shared_times(cohort.labelled, None, None)
    kinds = list(dict.fromkeys(cohort.kinds))
    is_kind = np.array(cohort.kinds) == np.array(kinds)[:, None]

    def reduce(recording: Recording, cleaned: Cleaned) -> tuple[Floats, Floats, Floats]:
        codes = np.asarray(loader.classes.codes(recording))
        members = (codes == np.arange(2)[:, None]) & np.isin(np.arange(len(codes)), cleaned.kept)
        averaging = (members / members.sum(axis=1, keepdims=True)).astype(np.float32)
        scales = loader.scales(recording, cleaned, by_own_size=False)
        waves = transforms.waveforms(cleaned.signals, recording, times, _SHOWN, baseline=True)
        evoked = np.tensordot(averaging, waves, axes=1) * scales
        amplitudes = transforms.amplitude_spectra(cleaned.signals, recording, all_times)
        amplitudes *= scales
        power = np.tensordot(averaging, np.square(amplitudes, out=amplitudes), axes=1)
        usable = is_kind & (cleaned.ranges > 0)
        evoked[:, cleaned.ranges == 0] = np.nan
        with np.errstate(invalid="ignore"):  # a kind with no usable channel stays NaN
            return evoked, usable @ power / usable.sum(axis=1)[:, None], members.sum(axis=1)

    evoked, power, counts = map(
        np.array, zip(*loader.each(cohort.labelled, reduce, progress), strict=True)
    )
    units = np.array([loader.units.get(kind, 1.0) for kind in kinds])
    density = 2 * (all_times[1] - all_times[0]) / len(all_times)
    by_class = dict(zip([one.name for one in cohort.labelled], counts.tolist(), strict=True))
    info = {
        "subjects": [
            {
                "name": one.name,
                "n_trials": one.n_trials,
                "n_used": by_class.get(one.name),
                "n_runs": None if one.runs is None else len(set(one.runs.tolist())),
                "n_channels": len(one.channels),
                "sfreq": one.sfreq,
                "times": [one.tmin, float(one.times[-1])],
            }
            for one in cohort.recordings
        ],
        "classes": list(loader.classes.names),
        "channels": cohort.channels,
        "channel_kinds": cohort.kinds,
        "kinds": kinds,
        "notes": loader.notes,
        "settings": settings.model_dump(mode="json"),
        "simulated": cohort.simulated,
    }
    arrays = {
        "times": times,
        "evoked": (evoked * (units @ is_kind)[:, None]).astype(np.float32),
        "frequencies": transforms.frequencies(all_times),
        "power": power * units[:, None] ** 2 * density,
        "positions": _positions(cohort),
    }
    return Overview(info, arrays)


def _positions(cohort: Cohort) -> Floats:
    """From the file, or else from MNE's layouts, with the head's rim at radius 1."""
    first = cohort.recordings[0]
    given = _from_layouts(first.channels) if first.positions is None else first.positions
    places = given[cohort.picks[first.name]].astype(np.float64)
    radii = np.hypot(*places.T)
    return places / max(np.max(radii, initial=0, where=np.isfinite(radii)), 1e-12)


def _from_layouts(channels: Sequence[str]) -> Floats:
    if is_unnamed(channels) and len(channels) != N_VECTORVIEW:
        return np.full((len(channels), 2), np.nan)
    from mne.channels import read_layout

    meg, eeg = read_layout("Vectorview-all"), read_layout("EEG1005")
    sites = meg.pos[:, :2].reshape(-1, 3, 2).mean(axis=1)  # the layout sets a site's three apart
    meg_places = np.repeat(sites - (sites.min(axis=0) + sites.max(axis=0)) / 2, 3, axis=0)
    if is_unnamed(channels):
        return np.asarray(meg_places)
    eeg_places = eeg.pos[:, :2] - eeg.pos[eeg.names.index("Cz"), :2]
    names = map(channel_key, [*meg.names, *eeg.names])
    known = dict(zip(names, [*meg_places, *eeg_places], strict=True))
    return np.array([known.get(channel_key(name), (np.nan, np.nan)) for name in channels])
