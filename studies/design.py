"""What a researcher decides about a study. Launch freezes it."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

Task = Literal["naming", "identification", "similarity"]
TASKS: tuple[Task, ...] = get_args(Task)
"""In the order they run: each reveals what the one before it asks."""

TOP_RATING = 10
MAX_RATERS = 10_000

Line = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\p{Cc}]*$"),
]
Paragraphs = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=20_000, pattern=r"^[^\x00]*$"
    ),
]

CONSENT = (
    "You will look at pictures and answer a short question about each.\n\n"
    "We record your answers, how long each takes, the size of your browser window, whether you "
    "leave it, and any participant ID in your link. We do not record your IP address.\n\n"
    "Taking part is voluntary. You may withdraw at any time with the button at the foot of the "
    "page, which erases everything you have entered."
)
INSTRUCTIONS: dict[Task, str] = {
    "naming": (
        "You will see one picture at a time. Name the main thing in it, as precisely as you can. "
        "Many pictures are unclear: give your best guess, or choose “Cannot tell”.\n\n"
        "If a picture shows a written word, answer with that word."
    ),
    "identification": (
        "You will see one picture at the top and several below it. The top picture was made from "
        "one of those below. Choose which, even if you have to guess."
    ),
    "similarity": (
        "You will see an original picture at the top. Rate how similar each picture below is to "
        "it, from 0 (not similar) to 10 (the same)."
    ),
}


class Design(BaseModel):
    """The settings of a study. `paper` gives the protocol of the paper instead of the default.

    Attributes
    ----------
    counterbalanced : bool
        If true, a rater names or identifies one version of each stimulus, sides are balanced
        and order is shuffled. If false, every rater gets the same trials: one version after the
        other, and the first version always on the left.
    n_names, n_alternatives : int
        Length of the list in listed naming, and number of stimuli to choose from in
        identification.
    stimuli_per_rater : int, optional
        Split a large set among raters, with at most this many stimuli each.
    n_practice, n_catch : int
        Practice and catch trials in each task.
    break_every : int
        Trials between breaks; 0 for none.
    exclude_at_failed_catches : int
        A rater who fails this many catch trials is left out of the results.
    idle_minutes : int
        After this long without an answer, a rater's place is offered to the next one.
    completion_code : str, optional
        Shown once every answer is stored. Launch draws one if none is given.
    picture_side : int, optional
        Pixels of every picture. By default, those of the largest version.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: Line
    tasks: tuple[Task, ...] = Field(("naming", "similarity"), min_length=1)
    counterbalanced: bool = True
    naming: Literal["typed", "list"] = "typed"
    n_names: int = Field(10, ge=2, le=100)
    n_alternatives: int = Field(2, ge=2, le=8)
    distractors: Literal["any", "same-category"] = "any"
    stimuli_per_rater: int | None = Field(None, ge=2)
    consent: Paragraphs = CONSENT
    instructions: dict[Task, Paragraphs] = INSTRUCTIONS
    ask_age_and_gender: bool = False
    n_practice: int = Field(2, ge=0, le=10)
    n_catch: int = Field(2, ge=0, le=10)
    break_every: int = Field(40, ge=0, le=1_000)
    exclude_at_failed_catches: int = Field(2, ge=1, le=100)
    exclude_unfinished: bool = False
    max_raters: int = Field(1_000, ge=1, le=MAX_RATERS)
    idle_minutes: int = Field(30, ge=1, le=10_080)
    completion_code: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,64}$")
    picture_side: int | None = Field(None, ge=32, le=1_024)
    seed: int = Field(0, ge=0, lt=2**32)

    @field_validator("tasks")
    @classmethod
    def _in_running_order(cls, tasks: tuple[Task, ...]) -> tuple[Task, ...]:
        return tuple(task for task in TASKS if task in tasks)

    @field_validator("instructions")
    @classmethod
    def _for_every_task(cls, given: dict[Task, str]) -> dict[Task, str]:
        return INSTRUCTIONS | given

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The paper's protocol, flaws included, with any ``settings`` laid over it."""
        return cls(**(PAPER | settings))

    def chance(self, task: Task) -> float | None:
        """The accuracy of a rater who guesses, where the task has one."""
        if task == "identification":
            return 1 / self.n_alternatives
        return 1 / self.n_names if task == "naming" and self.naming == "list" else None


PAPER: dict[str, Any] = {
    "counterbalanced": False,
    "ask_age_and_gender": True,
    "n_practice": 0,
    "n_catch": 0,
    "break_every": 0,
}
