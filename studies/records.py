"""A study's raters and answers as tidy tables, read at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Row, select

from voxelsight.studies import schema
from voxelsight.studies.catalogue import Study, StudySummary, summarise
from voxelsight.studies.database import reading
from voxelsight.studies.design import Task
from voxelsight.studies.naming import normalise
from voxelsight.studies.review import grade_names, read_decisions
from voxelsight.studies.standing import exclusion, status

_TRIAL_COLUMNS = ("rater_id", "task", "role", "stimulus", "version", "second_version", "truth")
_ANSWER_COLUMNS = ("response", "rating", "second_rating")
_DETAILS = (
    schema.trials.c.number.label("trial"),
    schema.trials.c.options,
    *(column for column in schema.answers.c if column.name not in (*_ANSWER_COLUMNS, "trial_id")),
)


@dataclass(frozen=True)
class Records:
    """Everything stored about a study's raters.

    Attributes
    ----------
    raters : DataFrame
        One row a rater, pilots and excluded raters too. See `export.CODEBOOK`.
    judgments : DataFrame
        One row a judged picture: two for a similarity trial with two pictures.
    """

    study: Study
    summary: StudySummary
    raters: pd.DataFrame
    judgments: pd.DataFrame


def read_progress(study: Study) -> tuple[StudySummary, pd.DataFrame]:
    """The counts and the raters, without reading any answer."""
    with reading(study.database) as connection:
        return summarise(connection, study.id)[0], _read_raters(connection, study)


def read_records(study: Study, task: Task | None = None, *, details: bool = False) -> Records:
    """Read and score every answer, or one task's. ``details`` adds timing, screen and options."""
    trials, answers = schema.trials, schema.answers
    query = (
        select(
            *trials.c[_TRIAL_COLUMNS], *answers.c[_ANSWER_COLUMNS], *(_DETAILS if details else ())
        )
        .select_from(schema.raters.join(trials).join(answers))
        .where(schema.raters.c.study_id == study.id)
        .where(trials.c.task.in_([task] if task else study.design.tasks))
        .order_by(schema.raters.c.number, trials.c.number)
    )
    with reading(study.database) as connection:
        summary, raters = summarise(connection, study.id)[0], _read_raters(connection, study)
        decisions = read_decisions(connection, study)
        result = connection.execute(query)
        answered = _frame(list(result.keys()), result.all())
    owners = raters.loc[answered.pop("rater_id").astype(int), ["rater", "pilot", "included"]]
    kinds = {"task": "category", "role": "category"}
    answered = answered.astype(kinds).join(owners.reset_index(drop=True))
    return Records(study, summary, raters, _score(study, _by_picture(answered), decisions))


def _frame(columns: list[str], rows: Sequence[Row[Any]]) -> pd.DataFrame:
    return pd.DataFrame(map(tuple, rows), columns=columns, dtype=object)  # slow from Row objects


def _read_raters(connection: Connection, study: Study) -> pd.DataFrame:
    links = schema.links.c
    query = (
        select(schema.raters, links.kind.label("source"), links.label)
        .join(schema.links)
        .where(schema.raters.c.study_id == study.id)
        .order_by(schema.raters.c.number)
    )
    result = connection.execute(query)
    rows = result.all()
    raters = _frame(list(result.keys()), rows).drop(columns=["token", "link", "seat"])
    raters["status"] = [status(study.design, rater) for rater in rows]
    raters["exclusion"] = [exclusion(study.design, rater) for rater in rows]
    raters["included"] = raters["exclusion"].isna()
    for column in ("consented_at", "last_seen_at"):
        raters[column] = pd.to_datetime(raters[column].astype(float).round(), unit="s", utc=True)
    counts = ["id", "number", "group_number", "n_trials", "n_answers", "n_failed_catches"]
    raters = raters.astype(dict.fromkeys(counts, int) | {"is_pilot": bool})
    raters["group"] = raters.pop("group_number") + 1
    return raters.rename(columns={"number": "rater", "is_pilot": "pilot"}).set_index("id")


def _by_picture(answered: pd.DataFrame) -> pd.DataFrame:
    is_pair = answered["second_version"].notna()
    pairs = answered[is_pair]
    left = answered.assign(
        side=is_pair.map({True: "left", False: None}), beside=answered["second_version"]
    )
    right = pairs.assign(
        side="right",
        beside=pairs["version"],
        version=pairs["second_version"],
        rating=pairs["second_rating"],
    )
    both = pd.concat([left, right]).drop(columns=["second_version", "second_rating"])
    return both.sort_index(kind="stable").reset_index(drop=True)


def _score(study: Study, judgments: pd.DataFrame, decisions: dict[str, str]) -> pd.DataFrame:
    design, task, response = study.design, judgments["task"], judgments["response"]
    is_test, is_rated = judgments["role"] == "test", task == "similarity"
    is_typed = (task == "naming") & (design.naming == "typed")
    categories = {name: stimulus.category for name, stimulus in study.material.stimuli.items()}
    judgments["category"] = judgments["stimulus"].map(categories).astype(object).where(is_test)
    judgments["cannot_tell"] = response.isna() & judgments["rating"].isna()

    typed = response[is_typed & is_test].dropna()
    judgments["text"] = typed.map({raw: normalise(raw) for raw in typed.unique()}).astype(object)
    names = judgments.loc[typed.index, ["category", "text"]]
    graded = names.merge(grade_names(names.drop_duplicates(), decisions), how="left")
    judgments = judgments.join(graded[["grade", "grade_reason"]].set_axis(typed.index))

    score = np.select(
        [is_rated, is_typed, (task == "identification") & judgments["cannot_tell"]],
        [
            judgments["rating"].astype(float),
            judgments["grade"] == "correct",
            1 / design.n_alternatives,
        ],
        response == judgments["truth"],
    )
    lenient = judgments["grade"].isin(["correct", "close"]).astype(float)
    return judgments.assign(
        score=np.where(is_test, score, np.nan), lenient_score=lenient.where(is_typed & is_test)
    )
