"""One subject's epochs: what is known about them at once, and their signals on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelsight.core.arrays import Floats
from voxelsight.core.errors import InputError

Texts = NDArray[np.str_]

MAX_VALUES = 1_000_000_000
MAX_CHANNELS = 2_000
MAX_SAMPLES = 20_000
_MIN_SAMPLES = 16
SITE = ("grad", "grad", "mag")
"""The sensors of one Vectorview site, in the order of its channels."""
N_VECTORVIEW = 306


@dataclass(frozen=True, eq=False)
class Recording:
    """One subject's epochs. Make one from arrays with `Recording.from_arrays`.

    Attributes
    ----------
    source : str
        The file, as messages name it.
    read : callable
        Returns the signals, shape (n_trials, n_channels, n_times), in the file's unit.
    sfreq, tmin : float
        Samples a second, and the first sample's time after the stimulus in seconds.
    channels, kinds : tuple of str
        Names, and ``grad``, ``mag``, ``eeg`` or, if the file does not say, ``sensor``.
    labels, runs, ids : array of str, shape (n_trials,), or None
    positions : array, shape (n_channels, 2), or None
        Seen from above, nose up.
    class_names : tuple of str
        What the labels stand for, in their sorted order, if the file says.
    bads : tuple of str
        Channels that the file marks as bad.
    """

    name: str
    source: str
    read: Callable[[], NDArray[Any]]
    n_trials: int
    n_times: int
    sfreq: float
    tmin: float
    channels: tuple[str, ...]
    kinds: tuple[str, ...]
    labels: Texts | None = None
    runs: Texts | None = None
    ids: Texts | None = None
    positions: Floats | None = None
    class_names: tuple[str, ...] = ()
    bads: tuple[str, ...] = ()
    simulated: bool = False
    notes: tuple[str, ...] = ()

    @property
    def times(self) -> Floats:
        return self.tmin + np.arange(self.n_times) / self.sfreq

    @staticmethod
    def from_arrays(
        name: str,
        signals: ArrayLike,
        labels: ArrayLike | None,
        sfreq: float,
        tmin: float,
        **more: Any,
    ) -> "Recording":
        """Wrap arrays in memory. ``more`` takes the optional keys of an ``.npz`` file."""
        array = np.asarray(signals)
        fields = {"y": labels, "sfreq": sfreq, "tmin": tmin, **more}
        given = {key: np.asarray(value) for key, value in fields.items() if value is not None}
        return described(name, name, array.shape, lambda: array, given)


def described(
    name: str,
    source: str,
    shape: Sequence[int],
    read: Callable[[], NDArray[Any]],
    fields: dict[str, NDArray[Any]],
) -> Recording:
    """Check what a file says beside its signals, given under the keys of an ``.npz`` file."""
    check_shape(source, shape)
    n_trials, n_channels, n_times = map(int, shape)
    sfreq, tmin = _timing(source, fields, n_times)

    def texts(key: str, length: int, each: str) -> Texts | None:
        if key not in fields:
            return None
        values = fields[key]
        if values.size != length or np.squeeze(values).ndim > 1:
            raise InputError(
                f"{source}: {key!r} has shape {values.shape}, but X has {length:,} {each}s. "
                f"Give one value a {each}, and save X as (trials, channels, samples)."
            )
        return as_texts(values, f"{source}: {key!r}")

    names = texts("ch_names", n_channels, "channel")
    channels = _default_names(n_channels) if names is None else tuple(names.tolist())
    if len(set(map(channel_key, channels))) < n_channels:
        raise InputError(f"{source}: two channels have the same name. Rename one.")
    types = texts("ch_types", n_channels, "channel")
    positions = fields.get("positions")
    if positions is not None and not _are_positions(positions, n_channels):
        raise InputError(f"{source}: 'positions' should be finite numbers, shape (channels, 2).")
    return Recording(
        name=name,
        source=source,
        read=read,
        n_trials=n_trials,
        n_times=n_times,
        sfreq=sfreq,
        tmin=tmin,
        channels=channels,
        kinds=_kinds(channels) if types is None else tuple(np.char.lower(types).tolist()),
        labels=texts("y", n_trials, "trial"),
        runs=texts("run", n_trials, "trial"),
        ids=texts("id", n_trials, "trial"),
        positions=positions,
        class_names=tuple(as_texts(fields.get("class_names", np.empty(0)), source).tolist()),
        simulated=bool(np.any(fields.get("simulated", False))),
    )


def as_texts(values: NDArray[Any], what: str) -> Texts:
    """Write values so that 1, 1.0, True and "1" are the same."""
    flat = values.ravel()
    if flat.dtype.kind in "biuf":
        texts = [
            f"{number + 0:.15g}" if np.isfinite(number) else "" for number in flat.astype(float)
        ]
    else:
        texts = [text.strip() for text in flat.astype(str).tolist()]
    if "" in texts:
        raise InputError(
            f"{what} has no value at position {texts.index('') + 1}. Fill it in, or remove it."
        )
    return np.array(texts, dtype=np.str_)


def channel_key(name: str) -> str:
    """The same for ``MEG 0113`` and ``meg0113``."""
    return name.replace(" ", "").casefold()


def check_shape(source: str, shape: Sequence[int]) -> None:
    if len(shape) != 3 or not all(shape):
        raise InputError(
            f"{source}: X has shape {tuple(shape)}. Save it as (trials, channels, samples)."
        )
    if (
        np.prod(shape, dtype=float) > MAX_VALUES
        or shape[1] > MAX_CHANNELS
        or shape[2] > MAX_SAMPLES
    ):
        raise InputError(
            f"{source}: X has shape {tuple(shape)}, beyond the limit of {MAX_CHANNELS:,} channels, "
            f"{MAX_SAMPLES:,} samples and {MAX_VALUES:,} values. Crop or decimate the epochs."
        )
    if shape[2] < _MIN_SAMPLES:
        raise InputError(
            f"{source}: X has shape {tuple(shape)}, so epochs of under {_MIN_SAMPLES} samples. "
            "Save it as (trials, channels, samples)."
        )


def _timing(source: str, fields: dict[str, NDArray[Any]], n_times: int) -> tuple[float, float]:
    def number(key: str, meaning: str) -> float:
        value = fields.get(key, np.empty(0))
        if value.size != 1 or value.dtype.kind not in "iuf" or not np.isfinite(value).all():
            raise InputError(f"{source} needs {key!r}: one number, {meaning}. Add it.")
        return float(value.item())

    if (times := fields.get("times")) is not None and times.size == n_times:
        first, last = times.ravel()[[0, -1]].astype(float)
        rate = round((n_times - 1) / (last - first), 6) if last > first else np.nan
        fields = {"tmin": np.array(first), "sfreq": np.array(rate), **fields}
    sfreq = number("sfreq", "the sampling rate in Hz")
    tmin = number("tmin", "the first sample's time after the stimulus in seconds")
    if not 10 <= sfreq <= 100_000 or abs(tmin) > 30:
        raise InputError(
            f"{source} has a sampling rate of {sfreq:g} Hz and starts at {tmin:g} s. "
            "Give 'sfreq' in Hz and times in seconds."
        )
    return sfreq, tmin


def _are_positions(positions: NDArray[Any], n_channels: int) -> bool:
    is_numeric = positions.dtype.kind in "iuf"
    return positions.shape == (n_channels, 2) and is_numeric and bool(np.isfinite(positions).all())


def _default_names(n_channels: int) -> tuple[str, ...]:
    return tuple(f"#{number + 1}" for number in range(n_channels))


def is_unnamed(channels: Sequence[str]) -> bool:
    return tuple(channels) == _default_names(len(channels))


def _kinds(channels: Sequence[str]) -> tuple[str, ...]:
    if len(channels) == N_VECTORVIEW and is_unnamed(channels):
        return SITE * (N_VECTORVIEW // len(SITE))
    keys = list(map(channel_key, channels))
    is_vectorview = [key[:3] == "meg" and len(key) == 7 and key[-1] in "123" for key in keys]
    return tuple(
        ("mag" if key[-1] == "1" else "grad") if known else "sensor"
        for key, known in zip(keys, is_vectorview, strict=True)
    )
