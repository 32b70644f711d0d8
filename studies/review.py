"""The researcher's blind review of typed names."""

from typing import Literal, get_args

import pandas as pd
from sqlalchemy import Connection, delete, insert, select

from voxelsight.core.errors import check_option
from voxelsight.core.files import json_digest
from voxelsight.studies import schema
from voxelsight.studies.catalogue import Study
from voxelsight.studies.database import writing
from voxelsight.studies.naming import grade_name

Decision = Literal["correct", "close", "wrong"]
DECISIONS: tuple[Decision, ...] = get_args(Decision)
REVIEWED = "reviewed"


def decide(study: Study, category: str, text: str, decision: Decision | None) -> None:
    """Grade a normalised name for all raters and versions alike. ``None`` undoes that."""
    key = {"study_id": study.id, "digest": json_digest([category, text])}
    with writing(study.database) as connection:
        connection.execute(delete(schema.reviews).filter_by(**key))
        if decision is not None:
            grade = check_option("grade", decision, DECISIONS)
            connection.execute(insert(schema.reviews), key | {"grade": grade})


def read_decisions(connection: Connection, study: Study) -> dict[str, str]:
    query = select(schema.reviews.c.digest, schema.reviews.c.grade).filter_by(study_id=study.id)
    return {digest: grade for digest, grade in connection.execute(query)}  # noqa: C416


def grade_names(names: pd.DataFrame, decisions: dict[str, str]) -> pd.DataFrame:
    """Add ``grade`` and ``grade_reason`` to distinct pairs of ``category`` and ``text``."""

    def grade(category: str, text: str) -> tuple[str, str]:
        if decisions and (decision := decisions.get(json_digest([category, text]))):
            return decision, REVIEWED
        verdict = grade_name(text, category)
        return verdict.grade, verdict.reason

    graded = list(map(grade, names["category"].tolist(), names["text"].tolist()))
    return names.join(pd.DataFrame(graded, names.index, ["grade", "grade_reason"], object))


def distinct_names(judgments: pd.DataFrame) -> pd.DataFrame:
    """Each graded name once, in alphabetical order: no rater, version or count shows."""
    columns = ["category", "truth", "text", "grade", "grade_reason"]
    names = judgments.loc[judgments["grade"].notna(), columns].drop_duplicates(["category", "text"])
    return names.sort_values(["truth", "category", "text"], ignore_index=True)
