"""The gallery's SQLite file: its format, and transactions on it.

Each transaction has a connection of its own, so threads and forked processes share nothing. The
journal is a rollback journal, deleted at each commit: a write-ahead log would keep erased pages.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from supervox.gallery.errors import StorageError

FORMAT = 1
PAGE_BYTES = 4096
PATIENCE = 60.0  # seconds to wait for another process's transaction
_APPLICATION = int.from_bytes(b"SVXG")

# SQLite zeroes the overflow pages that it frees, but leaves stale copies of the start of a row
# when it moves rows between pages. A page of `padding` puts all of `data` in overflow pages.
_TABLES = (
    "CREATE TABLE state (edition TEXT NOT NULL, revision INTEGER NOT NULL)",
    "CREATE TABLE model (part INTEGER PRIMARY KEY, data BLOB NOT NULL)",
    """CREATE TABLE speakers (
        id INTEGER PRIMARY KEY, stamp INTEGER NOT NULL, name TEXT NOT NULL UNIQUE,
        recordings INTEGER NOT NULL, seconds REAL NOT NULL, bandwidth TEXT NOT NULL,
        updated TEXT NOT NULL)""",
    "CREATE INDEX speakers_by_bandwidth ON speakers (bandwidth)",
    """CREATE TABLE recordings (
        speaker INTEGER, position INTEGER, padding BLOB, data BLOB NOT NULL,
        UNIQUE (speaker, position))""",
    """CREATE TABLE templates (
        speaker INTEGER, ensemble INTEGER, padding BLOB, data BLOB NOT NULL,
        UNIQUE (speaker, ensemble))""",
)
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "another process is keeping it busy; try again",
    sqlite3.SQLITE_FULL: "the disk is full, so nothing was changed; free some space",
    sqlite3.SQLITE_IOERR: "the disk failed or is full, so nothing was changed; check the disk",
    sqlite3.SQLITE_READONLY: "cannot be written; check its permissions and its folder's",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check the path and its permissions",
    sqlite3.SQLITE_NOTADB: "not a supervox gallery, or its start is damaged; name another file",
}
# Closing any handle on a file drops the locks that this process's SQLite holds on it.
_creating = threading.Lock()


class DamageError(Exception):
    """Raised inside a transaction, which adds the file's name and the remedy."""


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view. A gallery that does not exist yet reads as an empty one."""
    with _explained(path):
        if path.exists():
            with _connect(path) as database:
                database.execute("BEGIN")
                if _formatted(database, path):
                    yield database
                    return
        with closing(sqlite3.connect(":memory:")) as database:
            _format(database)
            yield database


@contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """All of the block's changes are on the disk when it ends, or none is."""
    with _explained(path):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with _creating, suppress(FileExistsError):
            path.resolve().touch(0o600, exist_ok=False)
        with _connect(path) as database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA fullfsync = ON")
            database.execute(f"PRAGMA page_size = {PAGE_BYTES}")
            database.execute("BEGIN IMMEDIATE")
            if not _formatted(database, path):
                path.chmod(0o600)  # it may be an empty file that someone made before
                _format(database)
            yield database
            database.execute("COMMIT")


def _connect(path: Path) -> closing[sqlite3.Connection]:
    if not path.is_file():
        raise StorageError(f"{path}: a gallery is a file, and this is not one; name a file")
    address = f"{path.as_uri()}?mode=rw"
    return closing(sqlite3.connect(address, PATIENCE, isolation_level=None, uri=True))


def _formatted(database: sqlite3.Connection, path: Path) -> bool:
    application, version, changes = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "schema_version")
    )
    if not (application or version or changes):
        return False
    if application != _APPLICATION:
        raise StorageError(f"{path}: a database, but not a supervox gallery; name another file")
    if version > FORMAT:
        raise StorageError(
            f"{path}: written in format {version} by a newer version of supervox, "
            f"and this one reads up to {FORMAT}; upgrade supervox"
        )
    return True


def _format(database: sqlite3.Connection) -> None:
    database.execute(f"PRAGMA application_id = {_APPLICATION}")
    database.execute(f"PRAGMA user_version = {FORMAT}")
    for statement in _TABLES:
        database.execute(statement)
    database.execute("INSERT INTO state VALUES ('', 0)")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"{path}: cannot be used: {error.strerror or error}") from error
    except (sqlite3.Error, DamageError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        damaged = f"the gallery is damaged ({error}); restore it from a backup"
        raise StorageError(f"{path}: {_REMEDIES.get(code, damaged)}") from error
