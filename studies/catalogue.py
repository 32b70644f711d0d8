"""Launching studies and finding them again."""

import secrets
import time
from dataclasses import dataclass
from functools import cached_property, lru_cache

from sqlalchemy import Connection, Engine, func, insert, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import IntegrityError

from voxelsight.core.errors import InputError, check_option
from voxelsight.core.picture_sets import Comparison
from voxelsight.core.workspace import Workspace
from voxelsight.studies import schema
from voxelsight.studies.database import is_sqlite, open_studies, reading, writing
from voxelsight.studies.design import Design
from voxelsight.studies.freezing import freeze
from voxelsight.studies.links import add_standing_links
from voxelsight.studies.material import Material
from voxelsight.studies.schedule import Schedule


@dataclass(frozen=True, eq=False)
class Study:
    """A launched study: the parts that never change, and the database that holds the rest."""

    database: Engine
    id: int
    design: Design
    material: Material
    launched_at: float

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(self.design, self.material)


@dataclass(frozen=True)
class StudySummary:
    """A study's present state. Pilots are not counted; practice and catch answers are."""

    id: int
    title: str
    simulated: bool
    is_open: bool
    n_raters: int
    n_answers: int
    n_withdrawn: int


def launch(workspace: Workspace, design: Design, comparison: Comparison) -> Study:
    """Freeze the design and the pictures, and open the study to raters."""
    database = open_studies(workspace)
    taken = InputError(f"There is already a study called {design.title!r}. Choose another title.")
    if any(study.title == design.title for study in list_studies(workspace)):
        raise taken
    material, pngs = freeze(comparison, design, workspace.store)
    Schedule(design, material).check()
    code = design.completion_code or secrets.token_hex(4).upper()
    add_picture = (sqlite if is_sqlite(database) else postgresql).insert(schema.pictures)
    for digest, png in pngs.items():  # one at a time, so that raters under way are not held up
        with writing(database) as connection:
            connection.execute(add_picture.on_conflict_do_nothing(), {"digest": digest, "png": png})
    row = {
        "title": design.title,
        "design": design.model_dump(mode="json") | {"completion_code": code},
        "material": material.model_dump(mode="json"),
        "launched_at": time.time(),
        "is_open": True,
        "n_enrolled": 0,
        "n_withdrawn": 0,
    }
    try:
        with writing(database) as connection:
            added = connection.execute(insert(schema.studies).returning(schema.studies.c.id), row)
            study_id = added.scalar_one()
            add_standing_links(connection, study_id)
    except IntegrityError as error:
        raise taken from error
    return load_study(database, study_id)


def create_paper_studies(workspace: Workspace, comparison: Comparison, title: str) -> list[Study]:
    """Launch the paper's two experiments in the default design, unless they exist already."""
    existing = {study.title for study in list_studies(workspace)}
    designs = [
        Design(title=f"{title}: naming", tasks=("naming",)),
        Design(title=f"{title}: similarity", tasks=("similarity",)),
    ]
    return [
        find_study(workspace, design.title)
        if design.title in existing
        else launch(workspace, design, comparison)
        for design in designs
    ]


def list_studies(workspace: Workspace) -> list[StudySummary]:
    """Every study, the oldest first."""
    with reading(open_studies(workspace)) as connection:
        return summarise(connection)


def summarise(connection: Connection, study_id: int | None = None) -> list[StudySummary]:
    studies, raters = schema.studies.c, schema.raters.c
    counted = (raters.study_id == studies.id) & ~raters.is_pilot
    query = select(
        studies.id,
        studies.title,
        studies.is_open,
        studies.n_withdrawn,
        select(func.count()).where(counted).scalar_subquery().label("n_raters"),
        select(func.coalesce(func.sum(raters.n_answers), 0))
        .where(counted)
        .scalar_subquery()
        .label("n_answers"),
        studies.material["simulated"].as_boolean().label("simulated"),
    ).order_by(studies.id)
    if study_id is not None:
        query = query.where(studies.id == study_id)
    return [StudySummary(**row) for row in connection.execute(query).mappings()]


def find_study(workspace: Workspace, title_or_number: str) -> Study:
    ids = {study.title: study.id for study in list_studies(workspace)}
    numbers = {str(number): number for number in ids.values()}
    wanted = (numbers | ids).get(title_or_number) or ids[
        check_option("study", title_or_number, ids)
    ]
    return load_study(open_studies(workspace), wanted)


@lru_cache(maxsize=64)
def load_study(database: Engine, study_id: int) -> Study:
    with reading(database) as connection:
        row = connection.execute(select(schema.studies).filter_by(id=study_id)).one()
    design, material = Design(**row.design), Material(**row.material)
    return Study(database, study_id, design, material, row.launched_at)


def set_open(study: Study, is_open: bool) -> None:
    """Admit new raters, or stop. Those under way can always finish."""
    with writing(study.database) as connection:
        connection.execute(update(schema.studies).filter_by(id=study.id).values(is_open=is_open))


def read_png(database: Engine, digest: str) -> bytes:
    with reading(database) as connection:
        query = select(schema.pictures.c.png).filter_by(digest=digest)
        return bytes(connection.execute(query).scalar_one())
