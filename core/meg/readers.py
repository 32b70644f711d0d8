"""Epochs from DecMeg2014 ``.mat`` files, ``.npz`` files and MNE epochs files."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import natural_order, visible_entries
from voxelsight.core.meg.containers import Container, open_container
from voxelsight.core.meg.recording import N_VECTORVIEW, Recording, as_texts, check_shape, described

MAX_FILES = 1_000
_FIF = (".fif", ".fif.gz")
_IN_FOLDERS = (".mat", ".npz", "epo.fif", "epo.fif.gz")
_FOLDER_DEPTH = 3
_DECMEG_SAMPLES, _DECMEG_SFREQ = 375, 250
_SPELLINGS = {
    "x": ("x", "data", "epochs"),
    "y": ("y", "labels", "label"),
    "sfreq": ("sfreq", "fs", "srate"),
    "run": ("run", "runs"),
    "id": ("id", "ids"),
    "subject": ("subject", "subjects"),
    "ch_names": ("ch_names", "channels"),
    **{
        key: (key,)
        for key in ("tmin", "times", "ch_types", "positions", "class_names", "simulated")
    },
}


class NoEpochsError(InputError):
    """A file is sound, but holds something other than epochs."""


def find_files(path: Path) -> list[Path]:
    """A file itself, or the files in a folder; if it has none, those in its subfolders."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path} does not exist. Check the path.")
    folders = [path]
    for _ in range(_FOLDER_DEPTH + 1):
        entries = [entry for folder in folders for entry in visible_entries(folder)]
        files = [e for e in entries if e.name.casefold().endswith(_IN_FOLDERS) and e.is_file()]
        folders = [entry for entry in entries if entry.is_dir()]
        if len(files) > MAX_FILES:
            raise InputError(f"{path} has over {MAX_FILES:,} files, the limit. Choose a subfolder.")
        if files:
            return sorted(files, key=lambda file: natural_order(str(file).casefold()))
        if len(folders) > MAX_FILES:
            break
    raise InputError(f"{path} has no epochs. Add one .mat, .npz or -epo.fif file a subject.")


def read_file(path: Path) -> list[Recording]:
    """The subjects of one file, without their signals."""
    name = re.sub(r"([-_]epo)?\.(mat|npz|fif|fif\.gz)$", "", path.name, flags=re.IGNORECASE)
    with _damage_explained(path):
        if path.name.casefold().endswith(_FIF):
            found = [_read_fif(path, name)]
        else:
            found = _read_arrays(path, name, open_container(path))
    return [replace(one, read=partial(_read_explained, path, one.read)) for one in found]


def from_mne(epochs: Any, name: str, source: str | None = None) -> Recording:
    """The MEG and EEG channels of ``mne.Epochs``, labelled by event name.

    A metadata column ``run`` gives the runs.
    """
    epochs.drop_bad(verbose="error")  # until then, lazy epochs do not know their number
    kinds = np.array(epochs.get_channel_types())
    picks = np.flatnonzero(np.isin(kinds, ("grad", "mag", "eeg")))
    if not len(picks):
        raise InputError(f"{source or name} has no MEG or EEG channel. Set the channel types.")
    events = {code: event for event, code in epochs.event_id.items()}
    fields = {
        "y": np.array([events[code] for code in epochs.events[:, 2]]),
        "sfreq": np.array(epochs.info["sfreq"]),
        "tmin": np.array(epochs.tmin),
        "ch_names": np.array(epochs.ch_names)[picks],
        "ch_types": kinds[picks],
    }
    for column in [] if epochs.metadata is None else epochs.metadata:
        if str(column).casefold() in _SPELLINGS["run"]:
            fields["run"] = np.array(epochs.metadata[column].tolist())
    places = np.array([epochs.info["chs"][pick]["loc"][:3] for pick in picks])
    if np.isfinite(places).all() and places.any(axis=1).all():
        fields["positions"] = _from_above(places)
    shape = (len(epochs), len(picks), len(epochs.times))
    read = partial(epochs.get_data, picks, verbose="error")
    recording = described(name, source or name, shape, read, fields)
    return replace(recording, bads=tuple(epochs.info["bads"]))


def _read_fif(path: Path, name: str) -> Recording:
    import mne

    recording = from_mne(mne.read_epochs(path, preload=False, verbose="error"), name, str(path))
    # Opened anew when needed, so that no file stays open and the recording can be pickled.
    return replace(recording, read=partial(_fif_signals, path, list(recording.channels)))


def _fif_signals(path: Path, channels: list[str]) -> Any:
    import mne

    return mne.read_epochs(path, verbose="error").get_data(channels, copy=False)


def _from_above(places: NDArray[Any]) -> NDArray[Any]:
    """Flatten points on a head so that the distance from the middle is the angle from the top."""
    x, y, z = places.T
    angle, bearing = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    return np.column_stack([angle * np.cos(bearing), angle * np.sin(bearing)])


def _read_arrays(path: Path, name: str, container: Container) -> list[Recording]:
    shapes = container.shapes()
    present = {key.casefold(): key for key in shapes}
    keys = {
        field: present[spelling]
        for field, spellings in _SPELLINGS.items()
        for spelling in reversed(spellings)
        if spelling in present
    }
    if "x" not in keys:
        if {"xtrain", "ytrain"} <= set(present) and len(shapes[present["xtrain"]]) == 2:
            return _read_averages(path, *(container.read(present[k]) for k in ("xtrain", "ytrain")))
        raise NoEpochsError(
            f"{path} has no X; it holds {listing(list(shapes)) or 'nothing'}. Save the epochs "
            "as X (trials, channels, samples), with y, sfreq and tmin."
        )
    signals = keys.pop("x")
    check_shape(str(path), shapes[signals])
    fields = {field: container.read(key) for field, key in keys.items()}
    if "sfreq" not in fields and "times" not in fields:
        container.read(list(shapes)[-1])  # fails if that is because the file is cut off
    whole = described(name, str(path), shapes[signals], partial(container.read, signals), fields)
    is_decmeg = (len(whole.channels), whole.n_times) == (N_VECTORVIEW, _DECMEG_SAMPLES)
    if is_decmeg and name.startswith("train_subject") and not whole.class_names:
        whole = _with_decmeg_names(whole)
    subjects = fields.get("subject", np.empty(0))
    if subjects.size <= 1:
        return [whole]
    if subjects.size != whole.n_trials:
        raise InputError(f"{path}: 'subject' should have one value a trial, or only one.")
    return _by_subject(whole, as_texts(subjects, f"{path}: 'subject'"))


def _with_decmeg_names(recording: Recording) -> Recording:
    is_so_coded = recording.labels is not None and set(recording.labels) == {"0", "1"}
    return replace(recording, class_names=("scrambled", "face")) if is_so_coded else recording


def _by_subject(whole: Recording, subjects: NDArray[np.str_]) -> list[Recording]:
    def part(subject: str) -> Recording:
        own = subjects == subject
        per_trial: dict[str, Any] = {
            field: values[own]
            for field in ("labels", "runs", "ids")
            if (values := getattr(whole, field)) is not None
        }
        name = f"subject {subject}" if subject.isdigit() else subject
        read = partial(_some_trials, whole.read, own)
        return replace(whole, name=name, read=read, n_trials=int(own.sum()), **per_trial)

    return list(map(part, sorted(set(subjects.tolist()), key=natural_order)))


def _some_trials(read: Callable[[], NDArray[Any]], wanted: NDArray[np.bool_]) -> NDArray[Any]:
    return read()[wanted]


def _read_averages(path: Path, rows: NDArray[Any], row_labels: NDArray[Any]) -> list[Recording]:
    """DecMeg2014 class averages: a row a sensor, in blocks of face then scrambled by subject."""
    labels = row_labels.ravel()
    n_sensors = int(np.argmax(labels != labels[0]))
    pair = np.repeat([labels[0], labels[n_sensors]], n_sensors)
    if (
        not n_sensors
        or rows.shape != (len(labels), _DECMEG_SFREQ)
        or not np.array_equal(labels, np.tile(pair, len(labels) // len(pair)))
    ):
        raise InputError(
            f"{path}: XTrain is not laid out as DecMeg2014 averages, with 250 samples a row and "
            "two equal blocks of sensors a subject. Save it as X (trials, channels, samples)."
        )
    averages = rows.reshape(-1, n_sensors, _DECMEG_SFREQ)
    whole = Recording.from_arrays(str(path), averages, labels[::n_sensors], _DECMEG_SFREQ, 0)
    note = (
        f"{path.name} was read as DecMeg2014 class averages of {n_sensors} sensors, 0 to 1 s at "
        "250 Hz. Averages are far easier to classify than single trials."
    )
    whole = replace(_with_decmeg_names(whole), notes=(note,))
    return _by_subject(whole, (np.arange(len(averages)) // 2 + 1).astype(np.str_))


def _read_explained(path: Path, read: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    with _damage_explained(path):
        return read()


@contextmanager
def _damage_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError, FileNotFoundError):
        raise
    except Exception as error:  # the parsers raise nearly every kind on a damaged file
        raise InputError(
            f"{path} is cut off, damaged or not a file of epochs ({error}). Save or copy it again."
        ) from error
