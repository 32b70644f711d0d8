"""Checking answers and storing each exactly once."""

import time
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from http import HTTPStatus
from typing import Any

from sqlalchemy import Connection, Engine, bindparam, insert, select, update

from voxelsight.studies import schema
from voxelsight.studies.database import writing
from voxelsight.studies.design import TOP_RATING
from voxelsight.studies.enrolment import Sheet
from voxelsight.studies.messages import MAX_NAME_LENGTH, Answer, Refusal, unknown_rater
from voxelsight.studies.schedule import Trial

LEAST_IDENTICAL_RATING = 7
_LEAST_WORD_LIKENESS = 0.7

_RATERS = schema.raters.c
_LOCK_RATERS = (
    select(_RATERS.token, _RATERS.n_answers, _RATERS.n_failed_catches)
    .where(_RATERS.token.in_(bindparam("tokens", expanding=True)))
    .order_by(_RATERS.id)
    .with_for_update()
)
_ADD_ANSWERS = insert(schema.answers)
_ADVANCE_RATERS = update(schema.raters).where(_RATERS.token == bindparam("rater"))

AnswerRow = dict[str, Any]


@dataclass(frozen=True)
class Parcel:
    """One rater's checked answers, in the order they were given."""

    sheet: Sheet
    rows: Sequence[AnswerRow]


@dataclass
class Receipt:
    """What became of a parcel.

    Attributes
    ----------
    stored : list of int
        Trials whose answer is on disk, from this delivery or an earlier one of the same answer.
    superseded : list of int
        Trials that already had a different answer, which stands.
    n_answers : int
        The rater's answers now on disk: always those to their first trials, with no gap.
    """

    n_answers: int
    stored: list[int] = field(default_factory=list)
    superseded: list[int] = field(default_factory=list)


def own_trial(sheet: Sheet, trial_id: int) -> Trial:
    if trial_id not in sheet.trials:
        raise Refusal(HTTPStatus.FORBIDDEN, "That trial is not one of yours. Reload the page.")
    return sheet.trials[trial_id]


def check_answers(sheet: Sheet, answers: Sequence[Answer]) -> Parcel:
    """Refuse them all if any does not fit its trial."""
    rows = []
    for answer in answers:
        trial = own_trial(sheet, answer.trial)
        row = answer.model_dump(exclude={"trial"}) | _read_response(trial, answer.response)
        passed = _passes(trial, row) if trial.role == "catch" else None
        rows.append(row | {"trial_id": answer.trial, "passed": passed})
    numbers = [sheet.numbers[answer.trial] for answer in answers]
    if numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        raise _invalid("Send answers in the order of their trials, each once.")
    return Parcel(sheet, rows)


def store_parcels(database: Engine, parcels: Sequence[Parcel]) -> list[Receipt | Refusal]:
    """Store many raters' parcels in one transaction, so that they share one write to disk."""
    outcomes: list[Receipt | Refusal] = []
    new: dict[int, AnswerRow] = {}
    now = time.time()
    with writing(database) as connection:
        tokens = [parcel.sheet.token for parcel in parcels]
        progress = {
            token: {"rater": token, "n_answers": n, "n_failed_catches": failed, "last_seen_at": now}
            for token, n, failed in connection.execute(_LOCK_RATERS, {"tokens": tokens})
        }
        for parcel in parcels:
            rater = progress.get(parcel.sheet.token)
            if rater is None:
                outcomes.append(unknown_rater())
            elif parcel.sheet.numbers[parcel.rows[0]["trial_id"]] > rater["n_answers"]:
                message = "An earlier trial has no answer yet. Reload the page to go back to it."
                outcomes.append(Refusal(HTTPStatus.CONFLICT, message))
            else:
                outcomes.append(_accept(connection, parcel, rater, new))
        if new:
            connection.execute(_ADD_ANSWERS, [row | {"stored_at": now} for row in new.values()])
            connection.execute(_ADVANCE_RATERS, list(progress.values()))
    return outcomes


def _accept(
    connection: Connection, parcel: Parcel, rater: dict[str, Any], new: dict[int, AnswerRow]
) -> Receipt:
    receipt = Receipt(rater["n_answers"])
    for row in parcel.rows:
        trial_id = row["trial_id"]
        if parcel.sheet.numbers[trial_id] == rater["n_answers"]:
            new[trial_id] = row
            rater["n_answers"] = receipt.n_answers = receipt.n_answers + 1
            rater["n_failed_catches"] += row["passed"] is False
        first = new.get(trial_id) or _stored(connection, trial_id)
        is_same = all(first[column] == value for column, value in row.items())
        (receipt.stored if is_same else receipt.superseded).append(trial_id)
    return receipt


def _stored(connection: Connection, trial_id: int) -> AnswerRow:
    query = select(schema.answers).filter_by(trial_id=trial_id)
    return dict(connection.execute(query).mappings().one())


def _read_response(trial: Trial, response: str | int | list[int | None] | None) -> AnswerRow:
    row: AnswerRow = {"response": None, "rating": None, "second_rating": None}
    if trial.task == "similarity":
        n_judged = len(trial.pictures) - 1
        if not isinstance(response, list) or len(response) != n_judged:
            raise _invalid(f"This trial takes a list of {n_judged} ratings.")
        for rating in response:
            if rating is not None and not 0 <= rating <= TOP_RATING:
                raise _invalid(f"A rating is a whole number from 0 to {TOP_RATING}, not {rating}.")
        return row | dict(zip(("rating", "second_rating"), response, strict=False))
    if response is None:
        return row
    if trial.options:
        if not isinstance(response, int) or not 0 <= response < len(trial.options):
            raise _invalid(f"This trial takes a choice from 0 to {len(trial.options) - 1}.")
        return row | {"response": trial.options[response]}
    if not isinstance(response, str) or not response.strip() or len(response) > MAX_NAME_LENGTH:
        raise _invalid(f"This trial takes a name of 1 to {MAX_NAME_LENGTH} characters.")
    if any(unicodedata.category(character) == "Cc" for character in response):
        raise _invalid("A name cannot hold control characters. Type it again.")
    return row | {"response": response}


def _passes(catch: Trial, row: AnswerRow) -> bool:
    if catch.task == "similarity":
        ratings = {catch.version: row["rating"], catch.second_version: row["second_rating"]}
        identical, unrelated = ratings["identical"] or 0, ratings["unrelated"] or 0
        return bool(identical >= LEAST_IDENTICAL_RATING and identical > unrelated)
    if catch.options:
        return bool(row["response"] == catch.truth)
    words = (row["response"] or "").casefold().split()
    likeness = (SequenceMatcher(None, word, str(catch.truth)).ratio() for word in words)
    return max(likeness, default=0) >= _LEAST_WORD_LIKENESS


def _invalid(message: str) -> Refusal:
    return Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, message)
