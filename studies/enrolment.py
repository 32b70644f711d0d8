"""Raters joining, coming back and withdrawing."""

import time
from collections import Counter
from dataclasses import dataclass, fields
from http import HTTPStatus
from typing import Any

from sqlalchemy import Connection, Engine, Row, delete, insert, select, update

from voxelsight.studies import schema
from voxelsight.studies.catalogue import Study, load_study
from voxelsight.studies.database import is_sqlite, reading, writing
from voxelsight.studies.design import MAX_RATERS
from voxelsight.studies.links import Link, new_token
from voxelsight.studies.messages import Arrival, Consent, Refusal
from voxelsight.studies.schedule import Trial
from voxelsight.studies.standing import holds_place

MAX_ENROLMENTS = 2 * MAX_RATERS
_PLACE_COLUMNS = (
    "group_number", "n_trials", "n_answers", "n_failed_catches", "last_seen_at", "ruled_in",
)  # fmt: skip


@dataclass(frozen=True)
class Sheet:
    """One rater's trials by id, in the order they are shown. It never changes."""

    study: Study
    token: str
    from_prolific: bool
    trials: dict[int, Trial]
    numbers: dict[int, int]
    task_starts: dict[str, int]


def find_rater(study: Study, link: Link, arrival: Arrival) -> str | None:
    """The token of a rater who comes back. A newcomer is refused if there is no place."""
    with reading(study.database) as connection:
        token = _returning(connection, link, arrival)
        if token is None:
            _place_holders(connection, study, link)
        return token


def enrol(study: Study, link: Link, consent: Consent) -> str:
    """Put a rater in the emptiest group and store their trials. Asking twice enrols them once."""
    studies = schema.studies.c
    with writing(study.database) as connection:
        count = select(studies.n_enrolled).filter_by(id=study.id).with_for_update()
        number = connection.execute(count).scalar_one() + 1
        if token := _returning(connection, link, consent):
            return token
        sizes = Counter(rater.group_number for rater in _place_holders(connection, study, link))
        group = min(range(study.schedule.n_groups), key=sizes.__getitem__)
        trials = study.schedule.trials(group, number)
        personal = {"prolific_pid", "prolific_study", "prolific_session"}
        if study.design.ask_age_and_gender:
            personal |= {"age", "gender"}
        token, now = new_token(), time.time()
        rater = consent.model_dump(include=personal) | {
            "study_id": study.id,
            "number": number,
            "token": token,
            "link": link.token,
            "seat": _seat(link, consent),
            "is_pilot": link.kind == "pilot",
            "group_number": group,
            "n_trials": len(trials),
            "n_answers": 0,
            "n_failed_catches": 0,
            "consented_at": now,
            "last_seen_at": now,
        }
        connection.execute(update(schema.studies).filter_by(id=study.id).values(n_enrolled=number))
        added = connection.execute(insert(schema.raters).returning(schema.raters.c.id), rater)
        owner = {"rater_id": added.scalar_one()}
        rows = [vars(trial) | owner | {"number": at} for at, trial in enumerate(trials)]
        connection.execute(insert(schema.trials), rows)
    return token


def read_sheet(database: Engine, token: str) -> Sheet | None:
    with reading(database) as connection:
        rater = connection.execute(select(schema.raters).filter_by(token=token)).first()
        if rater is None:
            return None
        columns = schema.trials.c
        query = select(columns.id, *(columns[field.name] for field in fields(Trial)))
        rows = connection.execute(query.filter_by(rater_id=rater.id).order_by(columns.number))
        trials = {row[0]: Trial(*row[1:]) for row in rows}
    tasks = [trial.task for trial in trials.values()]
    return Sheet(
        study=load_study(database, rater.study_id),
        token=token,
        from_prolific=rater.prolific_pid is not None,
        trials=trials,
        numbers={trial_id: number for number, trial_id in enumerate(trials)},
        task_starts={task: tasks.index(task) for task in set(tasks)},
    )


def count_answers(sheet: Sheet) -> int | None:
    """How many of the rater's trials are answered; ``None`` after a withdrawal."""
    with reading(sheet.study.database) as connection:
        query = select(schema.raters.c.n_answers).filter_by(token=sheet.token)
        n_answers: int | None = connection.scalar(query)
    return n_answers


def withdraw(sheet: Sheet) -> None:
    """Erase a rater, their answers and their personal link. Only a count of withdrawals stays."""
    study, raters = sheet.study, schema.raters
    with writing(study.database) as connection:
        # The study is locked before the rater, as in `enrol`.
        connection.execute(select(schema.studies.c.id).filter_by(id=study.id).with_for_update())
        erase = delete(raters).filter_by(token=sheet.token)
        gone = connection.execute(erase.returning(raters.c.link, raters.c.is_pilot)).first()
        if gone is None:
            return
        connection.execute(delete(schema.links).filter_by(token=gone.link, kind="personal"))
        if not gone.is_pilot:
            counted = {"n_withdrawn": schema.studies.c.n_withdrawn + 1}
            connection.execute(update(schema.studies).filter_by(id=study.id).values(counted))
    if is_sqlite(study.database):
        _empty_write_ahead_log(study.database)


def _empty_write_ahead_log(database: Engine) -> None:
    """The log still holds the erased rows. If a long read is under way, later writes cover them."""
    connection = database.raw_connection()
    connection.detach()
    try:
        connection.cursor().execute("PRAGMA busy_timeout=500")
        connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        connection.close()


def _seat(link: Link, arrival: Arrival) -> str:
    if link.kind == "personal":
        return "personal"
    return f"prolific:{arrival.prolific_pid}" if arrival.prolific_pid else f"seat:{arrival.seat}"


def _returning(connection: Connection, link: Link, arrival: Arrival) -> str | None:
    query = select(schema.raters).filter_by(link=link.token, seat=_seat(link, arrival))
    rater = connection.execute(query).first()
    if rater is None:
        return None
    if link.kind != "personal" and rater.prolific_session != arrival.prolific_session:
        raise Refusal(
            HTTPStatus.CONFLICT,
            "This Prolific ID has already taken part. To carry on, open the study from Prolific.",
        )
    return str(rater.token)


def _place_holders(connection: Connection, study: Study, link: Link) -> list[Row[Any]]:
    """The raters whom a newcomer is balanced against. Refuse a newcomer who has no place."""
    studies, is_pilot = schema.studies.c, link.kind == "pilot"
    state = select(studies.is_open, studies.n_enrolled).filter_by(id=study.id)
    is_open, n_enrolled = connection.execute(state).one()
    if not is_open:
        raise Refusal(HTTPStatus.FORBIDDEN, "This study is closed. Thank you for your interest.")
    query = select(*schema.raters.c[_PLACE_COLUMNS]).filter_by(study_id=study.id, is_pilot=is_pilot)
    holders = [rater for rater in connection.execute(query) if holds_place(study.design, rater)]
    if len(holders) >= study.design.max_raters or n_enrolled >= MAX_ENROLMENTS:
        raise Refusal(HTTPStatus.FORBIDDEN, "This study is full. Thank you for your interest.")
    return holders
