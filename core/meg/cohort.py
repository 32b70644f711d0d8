"""Subjects that are analysed together: their shared channels, and their two classes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from voxelsight.core.arrays import Indices
from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import natural_order
from voxelsight.core.meg.readers import NoEpochsError, find_files, read_file
from voxelsight.core.meg.recording import Recording, channel_key, is_unnamed

LEFT_OUT = -1
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_BRAIN_KINDS = ("grad", "mag", "eeg", "meg", "sensor", "ecog", "seeg")


@dataclass(frozen=True)
class Classes:
    """The two labels to tell apart, as the files write them and as they are shown."""

    labels: tuple[str, str]
    names: tuple[str, str]

    def codes(self, recording: Recording) -> Indices | None:
        """0 or 1 for each trial, or `LEFT_OUT` if it is in neither class."""
        if recording.labels is None:
            return None
        distinct, which = np.unique(recording.labels, return_inverse=True)
        return np.array([self._code(label, recording) for label in distinct.tolist()])[which]

    def _code(self, label: str, recording: Recording) -> int:
        if label.casefold() in (exact := [wanted.casefold() for wanted in self.labels]):
            return exact.index(label.casefold())
        matches = [_tags(wanted) <= _tags(label) for wanted in self.labels]
        if all(matches):
            raise InputError(
                f"{recording.source}: the label {label!r} is in both classes. Choose two that "
                "exclude each other."
            )
        return matches.index(True) if any(matches) else LEFT_OUT


class Cohort:
    """Recordings to analyse together. Their signals stay on disk until they are needed.

    Parameters
    ----------
    recordings : sequence of Recording
        One a subject. Those without labels are only predicted.
    """

    def __init__(self, recordings: Sequence[Recording], notes: Iterable[str] = ()) -> None:
        self.recordings = list(recordings)
        self.labelled = [one for one in recordings if one.labels is not None]
        self.simulated = any(one.simulated for one in recordings)
        self._notes = list(notes)
        sources: dict[str, str] = {}
        for one in recordings:
            if one.name in sources:
                raise InputError(
                    f"{sources[one.name]} and {one.source} both hold a subject called "
                    f"{one.name!r}. Keep one, or rename one."
                )
            sources[one.name] = one.source
        if not self.labelled:
            raise InputError(
                f"{listing(list(sources.values())) or 'The data set'}: no labels. Add 'y', or "
                "give a folder that also holds labelled subjects."
            )

    @cached_property
    def picks(self) -> dict[str, Indices]:
        """For each subject, where it keeps the channels that all subjects have."""
        first = self.recordings[0]
        places = {}
        for one in self.recordings:
            if is_unnamed(one.channels) != is_unnamed(first.channels) or (
                is_unnamed(one.channels) and one.channels != first.channels
            ):
                raise InputError(
                    f"{first.source} has {len(first.channels)} channels and {one.source} has "
                    f"{len(one.channels)}, and they cannot be matched. Add 'ch_names' to both."
                )
            places[one.name] = {
                channel_key(channel): at
                for at, channel in enumerate(one.channels)
                if one.kinds[at] in _BRAIN_KINDS
            }
        shared = list(places[first.name])
        for one in self.recordings:
            if not (shared := [key for key in shared if key in places[one.name]]):
                raise InputError(
                    f"{one.source} has no MEG or EEG channel that every other file has too. "
                    "Check its channels' names and types."
                )
        return {name: np.array([own[key] for key in shared]) for name, own in places.items()}

    @property
    def channels(self) -> list[str]:
        first = self.recordings[0]
        return [first.channels[at] for at in self.picks[first.name]]

    @property
    def kinds(self) -> list[str]:
        first = self.recordings[0]
        return [first.kinds[at] for at in self.picks[first.name]]

    @property
    def notes(self) -> list[str]:
        """What a reader of any result on these subjects should know."""
        notes = [*self._notes, *(note for one in self.recordings for note in one.notes)]
        used = set(map(channel_key, self.channels))
        every = {channel_key(name): name for one in self.recordings for name in one.channels}
        if unused := [name for key, name in every.items() if key not in used]:
            notes.append(f"Left out, as not MEG or EEG in every subject: {listing(unused)}.")
        if len(rates := sorted({one.sfreq for one in self.recordings})) > 1:
            shown = listing([f"{rate:g}" for rate in rates])
            notes.append(f"The sampling rates differ ({shown} Hz); all were resampled to one.")
        return list(dict.fromkeys(notes))

    @cached_property
    def labels(self) -> list[str]:
        """The distinct labels of all subjects, sorted, whatever their letter case."""
        spelt = {
            label.casefold(): label
            for one in reversed(self.labelled)
            for label in sorted(set(np.asarray(one.labels).tolist()))
        }
        is_numeric = all(map(_NUMBER.fullmatch, spelt))
        keys = sorted(spelt, key=float) if is_numeric else sorted(spelt, key=natural_order)
        return [spelt[key] for key in keys]

    def classes(self, chosen: tuple[str, str] | None = None) -> Classes:
        """The chosen labels, or the only two. MNE's tags work: ``face`` takes ``face/famous``."""
        found = self.labels
        if chosen is None and len(found) != 2:
            most = max(self.labelled, key=lambda one: len(set(np.asarray(one.labels))))
            fix = "Label the trials with two classes."
            if len(set(np.asarray(most.labels))) > 2:
                fix = "Choose two, as in: --classes " + " ".join(found[:2])
            elif len(found) > 2:
                fix = "Code the two classes alike in every file."
            raise InputError(
                f"{most.source}: decoding tells two classes apart, but the labels in this data "
                f"set are {listing(found, most=10)}. {fix}"
            )
        labels = chosen or (found[0], found[1])
        given = self.labelled[0].class_names
        names = dict(zip(found, given, strict=True)) if len(given) == len(found) else {}
        first, second = (
            names.get(label, f"class {label}" if _NUMBER.fullmatch(label) else label)
            for label in labels
        )
        classes = Classes(labels, (first, second))
        for one in self.labelled:
            if absent := {0, 1} - set(np.asarray(classes.codes(one)).tolist()):
                own = listing(sorted(set(np.asarray(one.labels).tolist())), most=10)
                raise InputError(
                    f"{one.source}: {one.name} has no trial labelled {labels[min(absent)]!r}; its "
                    f"labels are {own}. Every labelled subject needs both classes."
                )
        return classes

    def check_distinct_people(self) -> None:
        """Two files of one person would put that person in both training and test."""
        seen: dict[str, Recording] = {}
        for one in self.labelled:
            person = re.match(r"(sub-[a-z0-9]+)_|(.*\d)[-_]?(?:run|ses)", one.name.casefold())
            if person and (other := seen.setdefault(person[1] or person[2], one)) is not one:
                raise InputError(
                    f"{other.source} and {one.source} are named as the same person, so one cannot "
                    "test a decoder of the other across subjects. Join them in one file with 'run'."
                )


def open_cohort(path: Path | str) -> Cohort:
    """Open one file of epochs, or a folder with one file a subject."""
    recordings: list[Recording] = []
    others: dict[str, NoEpochsError] = {}
    for file in find_files(Path(path).expanduser()):
        try:
            recordings += read_file(file)
        except NoEpochsError as error:
            others[file.name] = error
    if not recordings:
        raise next(iter(others.values()))
    notes = [f"Passed over, as they hold no X: {listing(list(others))}."] if others else []
    return Cohort(recordings, notes)


def _tags(label: str) -> set[str]:
    return set(label.casefold().split("/"))
