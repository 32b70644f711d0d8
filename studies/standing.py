"""Which raters count: the design's rules, and the researcher's reversible rulings."""

import time
from typing import Any, Literal

from pydantic import TypeAdapter
from sqlalchemy import Row, update

from voxelsight.core.errors import InputError
from voxelsight.studies import schema
from voxelsight.studies.catalogue import Study
from voxelsight.studies.database import writing
from voxelsight.studies.design import Design, Line

Status = Literal["finished", "active", "idle"]


def status(design: Design, rater: Row[Any]) -> Status:
    if rater.n_answers == rater.n_trials:
        return "finished"
    return "active" if time.time() - rater.last_seen_at < design.idle_minutes * 60 else "idle"


def exclusion(design: Design, rater: Row[Any]) -> str | None:
    """Why a rater's answers are left out of the results, if they are."""
    if rater.ruled_in is not None:
        return None if rater.ruled_in else str(rater.ruling_reason)
    if _is_inattentive(design, rater):
        return f"failed catch trials: {rater.n_failed_catches}"
    if design.exclude_unfinished and rater.n_answers < rater.n_trials:
        return "unfinished"
    return None


def holds_place(design: Design, rater: Row[Any]) -> bool:
    """Whether a rater has given, or may yet give, a full set of answers that count."""
    is_out = _is_inattentive(design, rater) if rater.ruled_in is None else not rater.ruled_in
    return not is_out and status(design, rater) != "idle"


def rule(study: Study, rater_number: int, include: bool | None, reason: str = "") -> None:
    """Exclude or include a rater by hand. ``None`` hands them back to the design's rules."""
    if include is not None and not reason.strip():
        raise InputError("Give a reason for the ruling. It is kept with the data.")
    kept = None if include is None else TypeAdapter(Line).validate_python(reason)
    change = (
        update(schema.raters)
        .filter_by(study_id=study.id, number=rater_number)
        .values(ruled_in=include, ruling_reason=kept)
    )
    with writing(study.database) as connection:
        if not 0 < rater_number < 2**31 or not connection.execute(change).rowcount:
            raise InputError(
                f"{study.design.title!r} has no rater {rater_number}. Check the number."
            )


def _is_inattentive(design: Design, rater: Row[Any]) -> bool:
    return bool(rater.n_failed_catches >= design.exclude_at_failed_catches)
