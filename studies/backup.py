"""Copying the study database while it is in use, and putting a copy back."""

import shutil
import tempfile
from pathlib import Path

from sqlalchemy import Engine, func, insert, select

from voxelsight.core.errors import InputError
from voxelsight.core.workspace.database import open_database, sqlite_url
from voxelsight.studies import schema
from voxelsight.studies.database import MIGRATIONS, is_sqlite, reading, writing

_ROWS_AT_ONCE = 200
_SQLITE_HEADER = b"SQLite format 3\0"


def back_up(database: Engine, path: Path) -> dict[str, int]:
    """Write one moment of the database, pictures too, to a new SQLite file. Give rows by table."""
    if path.exists():
        raise InputError(f"{path} exists already. Choose a new name for the backup.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=path.parent) as folder:
        partial = Path(folder) / "studies.sqlite"
        copy = open_database(sqlite_url(partial), MIGRATIONS)
        try:
            counts = _copy(database, copy)
        finally:
            copy.dispose()  # closing folds the write-ahead log into the file
        partial.replace(path)
    return counts


def restore(path: Path, database: Engine) -> dict[str, int]:
    """Fill an empty database from a backup, which is left as it is."""
    not_backup = InputError(f"{path} is not a backup of studies. Give a file from `study backup`.")
    with path.open("rb") as file:
        if file.read(len(_SQLITE_HEADER)) != _SQLITE_HEADER:
            raise not_backup
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copyfile(path, Path(folder) / "studies.sqlite"))
        backup = open_database(sqlite_url(copy), MIGRATIONS)
        try:
            if not _has_studies(backup):
                raise not_backup
            if _has_studies(database):
                raise InputError(
                    "The database already holds studies. Restore into a new workspace or database."
                )
            return _copy(backup, database)
        finally:
            backup.dispose()


def _has_studies(database: Engine) -> bool:
    with reading(database) as connection:
        return connection.execute(select(schema.studies.c.id)).first() is not None


def _copy(source: Engine, target: Engine) -> dict[str, int]:
    counts = dict.fromkeys(schema.metadata.tables, 0)
    with reading(source) as reader, writing(target) as writer:
        for table in schema.metadata.sorted_tables:
            rows = reader.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
            for batch in rows.mappings().partitions():
                writer.execute(insert(table), [dict(row) for row in batch])
                counts[table.name] += len(batch)
            if "id" in table.c and not is_sqlite(target):
                sequence = func.pg_get_serial_sequence(table.name, "id")
                writer.execute(select(func.setval(sequence, func.max(table.c.id))))
    return counts
