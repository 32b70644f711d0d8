"""What a decoder is given, and what it must do."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from voxelsight.core.arrays import Floats, Indices

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Trials:
    """Prepared trials of one subject.

    Attributes
    ----------
    signals : array, shape (n_trials, n_channels, n_samples)
        Waveforms, or spectra for the methods that take those.
    labels : array of 0 and 1, shape (n_trials,), or None
        Test trials never have them.
    """

    signals: Floats
    labels: Indices | None = None
    _memory: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.signals)

    @property
    def classes(self) -> Indices:
        """The labels of training trials."""
        assert self.labels is not None
        return self.labels

    def unlabelled(self) -> "Trials":
        return Trials(self.signals)

    def only(self, which: Indices) -> "Trials":
        return Trials(self.signals[which], None if self.labels is None else self.labels[which])

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute once what depends on these trials and ``key`` alone, for all folds to share."""
        if key not in self._memory:
            self._memory[key] = compute()
        return cast(Value, self._memory[key])


class Decoder(Protocol):
    """Tells two classes apart."""

    def fit(self, subjects: Sequence[Trials], /) -> object: ...

    def decision_function(self, trials: Trials, /) -> Floats:
        """One score for each of a subject's trials; above 0 means class 1."""
        ...


def joined_labels(subjects: Sequence[Trials]) -> Indices:
    return np.concatenate([subject.classes for subject in subjects])


def interleaved(labels: Indices, most: int) -> list[Indices]:
    """Deal the trials into as few parts of about ``most`` as will do, each class evenly."""
    by_class = [np.flatnonzero(labels == label) for label in (0, 1)]
    n_parts = min(-(-len(labels) // most), *map(len, by_class))
    parts = ([trials[start::n_parts] for trials in by_class] for start in range(n_parts))
    return [np.sort(np.concatenate(part)) for part in parts]
