"""What every reader returns, and how it becomes samples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.arrays import Floats, Indices, centred, group_means
from voxelsight.core.errors import InputError, check_option, listing
from voxelsight.core.mvpa.geometry import Geometry
from voxelsight.core.mvpa.samples import Samples, make_samples, stretches
from voxelsight.core.mvpa.settings import Preparation
from voxelsight.core.progress import Progress, silent

Texts = NDArray[np.str_]

REST = "rest"
UNLABELLED = ""
MAX_VALUES = 1_000_000_000
_ROUNDING = 1e-6  # of a feature's size, in the single precision in which it is read


@dataclass(frozen=True, eq=False)
class Recording:
    """One subject's volumes or trials, in the order of acquisition within each run.

    Attributes
    ----------
    signals : array of shape (n_rows, n_features)
    labels, runs : arrays of text, of shape (n_rows,)
    blocks : array of shape (n_rows,), or None
        As for `make_samples`.
    features : str
        What the columns are, in a word or two.
    is_raw : bool
        A series in the scanner's units, which is scaled within runs by default.
    is_averaged : bool
        The rows are block means already.
    """

    signals: Floats
    labels: Texts
    runs: Texts
    features: str
    blocks: Indices | None = None
    geometry: Geometry | None = None
    regions: Any = None
    is_raw: bool = False
    is_averaged: bool = False
    train_only: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Source(NamedTuple):
    """The files that a preparation draws on, and the way to read them."""

    files: Sequence[Path]
    read: Callable[[Progress], Recording]


@dataclass(frozen=True, eq=False)
class Experiment:
    """Labelled recordings on disk. They are read when samples are asked for.

    Attributes
    ----------
    masks : tuple of str
        The masks or ROIs that it brings along, by name.
    """

    name: str
    root: Path
    layout: str
    sources: Mapping[str, Callable[[Preparation], Source]]
    masks: tuple[str, ...] = ()
    simulated: bool = False

    @property
    def subjects(self) -> list[str]:
        return list(self.sources)

    def subject_named(self, written: str) -> str:
        """A subject's own name, also given its number alone."""
        numbered = [n for n in self.sources if n.lstrip("subject-_0") == written.lstrip("0")]
        if len(numbered) == 1 and written not in self.sources:
            return numbered[0]
        return check_option(f"subject in {self.root} named", written, self.sources)

    def source(self, subject: str, preparation: Preparation) -> Source:
        if preparation.atlas and preparation.space not in (None, "atlas"):
            raise InputError(f"An atlas and the {preparation.space} space are both set. Drop one.")
        return self.sources[self.subject_named(subject)](preparation)

    def samples(
        self,
        subject: str | None = None,
        preparation: Preparation | None = None,
        progress: Progress = silent,
    ) -> Samples:
        """Read and prepare one subject, by default the first."""
        return self.read(subject or self.subjects[0], preparation or Preparation(), progress)[1]

    def read(
        self, subject: str, preparation: Preparation, progress: Progress
    ) -> tuple[Recording, Samples]:
        recording = self.source(subject, preparation).read(progress)
        try:
            return recording, prepare(recording, preparation)
        except InputError as error:
            raise InputError(f"{self.root}, {subject}: {error}") from error


def refuse_unused(preparation: Preparation, where: Path, *names: str) -> None:
    """Stop on a setting that this layout would ignore."""
    for name in names:
        if getattr(preparation, name):
            raise InputError(f"The setting {name!r} does not apply to {where}. Leave it out.")


def check_size(path: Path, n_rows: int, n_features: int) -> None:
    if n_rows * n_features > MAX_VALUES:
        raise InputError(
            f"{path}: {n_rows:,} volumes of {n_features:,} features exceed the limit of "
            f"{MAX_VALUES:,} values. Use a smaller mask."
        )


def prepare(recording: Recording, preparation: Preparation) -> Samples:
    """Clean each run on its own and without its labels, then pick and average the samples."""
    recording = _without_gaps(recording)
    labels, runs, notes = recording.labels, recording.runs, list(recording.notes)
    is_chosen = np.isin(labels, _conditions(labels, preparation.conditions))
    rows = np.flatnonzero(is_chosen)
    blocks = stretches(labels, runs, labels if recording.blocks is None else recording.blocks)
    scale = recording.is_raw if preparation.scale is None else preparation.scale
    patterns = recording.signals[rows]
    for run in np.unique(runs[rows]) if scale or preparation.detrend else ():
        cleaned = _clean(recording.signals[runs == run], preparation.detrend, scale, run)
        patterns[runs[rows] == run] = cleaned[is_chosen[runs == run]]
    if unused := sorted(set(runs.tolist()) - set(runs[rows].tolist())):
        notes.append(f"Run {listing(unused)} has none of the conditions, and is left out.")
    _, starts, blocks = np.unique(blocks[rows], return_index=True, return_inverse=True)
    if preparation.block_means and len(starts) < len(rows):
        patterns, rows, blocks = group_means(patterns, blocks), rows[starts], blocks[starts]
    elif preparation.block_means and not recording.is_averaged:
        notes.append("Every block is one sample, so block means change nothing.")
    samples = make_samples(
        patterns,
        labels[rows],
        runs[rows],
        np.arange(len(rows)) if preparation.independent else blocks,
        train_only=recording.train_only,
    )
    if recording.is_raw:
        notes += _order_notes(samples)
    return replace(
        samples, geometry=recording.geometry, regions=recording.regions, notes=tuple(notes)
    )


def _conditions(labels: Texts, wanted: Sequence[str]) -> list[str]:
    present = sorted(set(labels.tolist()) - {UNLABELLED})
    chosen = [check_option("condition", name, present) for name in wanted]
    if not (chosen := chosen or [name for name in present if name.casefold() != REST]):
        raise InputError("No volume has a label other than rest. Check the labels.")
    return chosen


def _clean(signals: Floats, order: int, scale: bool, run: str) -> Floats:
    if len(signals) < order + 2:
        raise InputError(
            f"Run {run} has {len(signals)} volumes, too few to scale or detrend. Check the runs."
        )
    cleaned, means = centred(signals)
    size = np.abs(means) + cleaned.std(axis=0)
    if order:
        times = np.linspace(-1, 1, len(signals))
        trends = np.linalg.qr(np.polynomial.legendre.legvander(times, order))[0]
        cleaned -= trends @ (trends.T @ cleaned)
    if scale:
        spreads = cleaned.std(axis=0, ddof=1)
        cleaned /= np.where(spreads > _ROUNDING * size, spreads, np.inf)
    return cleaned


def _without_gaps(recording: Recording) -> Recording:
    whole = np.flatnonzero(np.isfinite(recording.signals).all(axis=0))
    n_lost = recording.signals.shape[1] - len(whole)
    if not n_lost:
        return recording
    if not len(whole) or recording.regions is not None:
        raise InputError("Every feature has missing or infinite values. Remove the bad volumes.")
    return replace(
        recording,
        signals=recording.signals[:, whole],
        geometry=recording.geometry and recording.geometry.keep(whole),
        notes=(*recording.notes, f"{n_lost:,} features with missing values are left out."),
    )


def _order_notes(samples: Samples) -> list[str]:
    labels, runs = samples.labelling[0], samples.runs[samples.block_starts]
    if len({tuple(labels[runs == run]) for run in np.unique(runs)}) > 1:
        return []
    return [
        "The conditions come in the same order in every run, so slow drift can pass for a "
        "difference between them, in the permutation test too."
    ]
