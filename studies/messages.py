"""What a rater's browser may send, and how it is refused."""

from http import HTTPStatus
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from voxelsight.core.errors import InputError

MAX_NAME_LENGTH = 100
MAX_ANSWERS_PER_REQUEST = 50
TOKEN_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"

Token = Annotated[str, Field(pattern=TOKEN_PATTERN)]
Pixels = Annotated[int, Field(ge=0, le=100_000)]


class Refusal(InputError):
    """A request that is turned down, in words that a rater can act on."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Arrival(Message):
    """Someone opens a link. ``seat`` is a secret that their browser draws and keeps."""

    link: Token
    seat: Annotated[Token, Field(min_length=16)]
    prolific_pid: Token | None = None
    prolific_study: Token | None = None
    prolific_session: Token | None = None


class Consent(Arrival):
    consent: Literal[True]
    age: Annotated[int, Field(ge=1, le=120)] | None = None
    gender: Literal["female", "male", "non-binary", "other"] | None = None


class Answer(Message):
    """The answer to one trial.

    ``response`` is a typed name, the position of a choice, or a rating for each picture.
    Null, in place of any of these, is "cannot tell".
    """

    trial: int
    response: str | int | Annotated[list[int | None], Field(max_length=2)] | None
    response_ms: int = Field(ge=0, lt=2**31)
    focus_losses: int = Field(ge=0, lt=2**31)
    viewport_width: Pixels
    viewport_height: Pixels
    picture_width: Pixels
    pixel_ratio: float = Field(gt=0, le=100)


class Delivery(Message):
    answers: list[Answer] = Field(min_length=1, max_length=MAX_ANSWERS_PER_REQUEST)


def unknown_rater() -> Refusal:
    return Refusal(
        HTTPStatus.UNAUTHORIZED,
        "This session is unknown or was withdrawn. Open the link that you were given.",
    )
