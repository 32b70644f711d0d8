"""Where studies are stored: SQLite in the workspace, or the database at a URL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, make_url
from sqlalchemy.exc import ArgumentError

from voxelsight.core.errors import InputError
from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.database import (
    faults_explained,
    for_writing,
    open_database,
    sqlite_url,
)

URL_VARIABLE = "VOXELSIGHT_DATABASE_URL"
MIGRATIONS = Path(__file__).with_name("migrations")


def open_studies(workspace: Workspace) -> Engine:
    """Open ``$VOXELSIGHT_DATABASE_URL`` if it is set, or else the workspace's own database."""
    written = os.environ.get(URL_VARIABLE)
    url = _parse_url(written) if written else sqlite_url(workspace.root / "studies.sqlite")
    try:
        return open_database(url, MIGRATIONS)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{URL_VARIABLE} needs the driver {error.name}. "
            'For PostgreSQL, run in the checkout: pip install ".[postgres]"'
        ) from error


def is_sqlite(database: Engine) -> bool:
    return database.dialect.name == "sqlite"


@contextmanager
def reading(database: Engine) -> Iterator[Connection]:
    """A transaction whose queries all see the database as it was at one moment."""
    with faults_explained(), database.connect() as connection:
        if not is_sqlite(database):
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


@contextmanager
def writing(database: Engine) -> Iterator[Connection]:
    """A transaction that is on disk, whole, when the block ends."""
    with faults_explained(), for_writing(database).begin() as connection:
        if is_sqlite(database):  # what a withdrawal frees or a page split moves is overwritten
            connection.exec_driver_sql("PRAGMA secure_delete=ON")
        yield connection


def _parse_url(written: str) -> URL:
    advice = f"Set {URL_VARIABLE} to postgresql://user:password@host/database, or unset it."
    try:
        url = make_url(written)
    except (ArgumentError, ValueError) as error:
        raise InputError(f"{URL_VARIABLE} is not a database URL. {advice}") from error
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    is_file = url.drivername == "sqlite" and url.database not in (None, "", ":memory:")
    if not is_file and url.get_backend_name() != "postgresql":
        raise InputError(f"Studies are kept in PostgreSQL or an SQLite file, not {url}. {advice}")
    return url
