"""What a reconstruction method is given, and what it must do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

from voxelsight.core.arrays import Floats
from voxelsight.core.reconstruction.journal import Journal


class TrainingSettings(BaseModel):
    """The options of the methods that train. `Method.options` says which of them each reads.

    Attributes
    ----------
    effort : {"quick", "full"}
        ``quick`` is meant for a CPU and ``full`` for a GPU.
    unlabelled : str, optional
        A folder of further pictures to learn from, written by `Workspace.portable`.
    test_recordings : bool
        Also learn from the test trials' responses, though never from their pictures.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    effort: Literal["quick", "full"] = "quick"
    seed: int = Field(0, ge=0, lt=2**31)
    unlabelled: str | None = None
    test_recordings: bool = False


@dataclass(frozen=True)
class Examples:
    """What one fold may learn from.

    Attributes
    ----------
    responses : array of shape (n_stimuli, n_voxels)
    pictures : array of shape (n_stimuli, side, side, 3)
        RGB levels from 0 to 1.
    unlabelled_pictures : sequence of Path
        None of them is a copy of a test stimulus.
    unlabelled_responses : array of shape (n_test_stimuli, n_voxels), or None
        Given only with `TrainingSettings.test_recordings`.
    """

    responses: Floats
    pictures: Floats
    unlabelled_pictures: Sequence[Path] = ()
    unlabelled_responses: Floats | None = None


class Reconstructor(Protocol):
    """From responses (n, n_voxels) to levels shaped like the training pictures."""

    def fit(self, examples: Examples, journal: Journal) -> object: ...

    def predict(self, responses: Floats, journal: Journal) -> Floats: ...


@dataclass(frozen=True)
class Method:
    """A registry entry.

    Attributes
    ----------
    version : int
        Raise it when the method changes, so that stored results are not reused.
    options : tuple of str
        The fields of `TrainingSettings` that it reads.
    """

    build: Callable[[TrainingSettings], Reconstructor]
    summary: str
    version: int = 1
    options: tuple[str, ...] = ()

    def own(self, settings: TrainingSettings) -> TrainingSettings:
        """The settings with those that it ignores back at their defaults."""
        return TrainingSettings(**settings.model_dump(include=set(self.options)))
