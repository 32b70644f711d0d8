"""Opening a database at the current version of its schema."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, func, select
from sqlalchemy.exc import DatabaseError, OperationalError

from voxelsight.core.errors import InputError, VoxelsightError

_BUSY_SECONDS = 30
_MIGRATION_LOCK = int.from_bytes(b"voxel")


class StorageError(VoxelsightError):
    """The database is out of reach, locked or full. The transaction was undone."""


@contextmanager
def faults_explained() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise StorageError(
            f"The database cannot be used just now ({error.orig}). "
            "Check its server and its free space, then try again."
        ) from error


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


@cache
def open_database(url: URL, migrations: Path) -> Engine:
    """Connect, and run the Alembic revisions in ``migrations`` that the database lacks.

    With SQLite a commit is on disk when it returns. A transaction that will write should
    start from `for_writing`, so that it waits for other writers instead of failing.
    """
    is_sqlite = url.get_backend_name() == "sqlite"
    engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS} if is_sqlite else {})
    if is_sqlite:
        event.listen(engine, "connect", _configure_sqlite)
        event.listen(engine, "begin", _begin_sqlite)
    config = Config()
    for option, path in (
        ("script_location", Path(__file__).with_name("alembic")),
        ("version_locations", migrations),
    ):
        config.set_main_option(option, str(path).replace("%", "%%"))
    config.set_main_option("path_separator", "newline")
    try:
        with (
            FileLock(f"{url.database}.lock") if is_sqlite else nullcontext(),
            for_writing(engine).begin() as connection,
        ):
            if url.get_backend_name() == "postgresql":  # one process migrates, and the others wait
                connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except CommandError as error:
        raise InputError(f"{url} was written by a newer Voxelsight. Upgrade to open it.") from error
    except DatabaseError as error:
        raise InputError(
            f"{url} cannot be opened ({error.orig}). Check it, or restore it from a backup."
        ) from error
    return engine


def for_writing(engine: Engine) -> Engine:
    """The same database, with transactions that take SQLite's write lock as they begin."""
    return engine.execution_options(writes=True)


def _configure_sqlite(connection: sqlite3.Connection, record: object) -> None:
    connection.isolation_level = None  # the driver's own BEGIN would leave schema changes out
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
