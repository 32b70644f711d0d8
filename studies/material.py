"""The pictures and labels of a study, as frozen at launch. Pictures are known by their SHA-256."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Stimulus(Frozen):
    picture: str
    category: str | None


class Category(Frozen):
    """A true category, with the study's others that would be a fair name for it too."""

    name: str
    overlaps: frozenset[str]


class Version(Frozen):
    """One way of picturing every stimulus. Each mapping is by stimulus name."""

    origin: str
    pictures: dict[str, str]
    decoded_correctly: dict[str, bool]
    metrics: dict[str, dict[str, float]]


class Material(Frozen):
    """Everything that raters are shown and scored against.

    Attributes
    ----------
    shapes, blurred_shapes, words : dict
        The drawings for practice and catch trials, by what they show.
    notes : tuple of str
        What was left out or changed on the way in.
    """

    stimuli: dict[str, Stimulus]
    categories: dict[str, Category]
    versions: dict[str, Version]
    shapes: dict[str, str]
    blurred_shapes: dict[str, str]
    words: dict[str, str]
    side: int
    simulated: bool
    notes: tuple[str, ...]
