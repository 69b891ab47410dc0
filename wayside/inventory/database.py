"""Making and opening inventory.db."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import ValidationError

from wayside.core.errors import WaysideError
from wayside.core.files import replacing

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"Ways")
WAIT_FOR_WRITER_S = 60

_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another job is writing to it: try again when that has finished.",
    sqlite3.SQLITE_FULL: "Free some disk space and repeat the command; nothing stored was lost.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space, and repeat the command; nothing stored was lost.",
    sqlite3.SQLITE_READONLY: "Copy the folder to a place that you may write to.",
    sqlite3.SQLITE_CANTOPEN: "Check the folder's permissions.",
}
_RESTORE = "Restore it from a backup, or choose another folder."


def create_database(path: Path) -> None:
    tables = Path(__file__).with_name("tables.sql").read_text(encoding="utf-8")
    with _explaining(path), replacing(path) as draft, closing(sqlite3.connect(draft)) as connection:
        connection.executescript(
            f"BEGIN; {tables} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; COMMIT;"
            "PRAGMA journal_mode = WAL;"
        )


@contextmanager
def connect(path: Path, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction, which sees one state of the inventory and is undone by any error."""
    # A write-ahead log needs files beside the database, even to read. An archived folder has no writer to allow for.
    archived = not os.access(path.parent, os.W_OK) and not path.with_name(f"{path.name}-wal").exists()
    address = f"{path.resolve().as_uri()}?{'immutable=1' if archived else 'mode=rw'}"
    with (
        _explaining(path),
        closing(sqlite3.connect(address, WAIT_FOR_WRITER_S, isolation_level=None, uri=True)) as connection,
    ):
        connection.executescript("PRAGMA trusted_schema = OFF; PRAGMA foreign_keys = ON;")
        _check_format(path, connection)
        connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        yield connection
        if connection.total_changes:
            connection.execute("UPDATE revision SET number = number + 1")
        connection.execute("COMMIT")


def _check_format(path: Path, connection: sqlite3.Connection) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise WaysideError(f"{path}: is not a Wayside inventory. {_RESTORE}")
    found = connection.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise WaysideError(f"{path}: has format {found}, and this release reads up to {FORMAT}. Upgrade Wayside.")


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.ProgrammingError:
        raise
    except sqlite3.DatabaseError as error:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise WaysideError(f"{path}: {error}. {_REMEDIES.get(primary_code, _RESTORE)}") from error
    except ValidationError as error:
        raise WaysideError(f"{path}: holds a damaged {error.title} ({error.errors()[0]['msg']}). {_RESTORE}") from error
