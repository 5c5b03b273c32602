"""The gallery's rows. Every function works inside its caller's transaction."""

import secrets
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from sqlite3 import Connection
from typing import NamedTuple

import msgspec
import numpy as np

from supervox.compute.arrays import Arrays, part
from supervox.frontend.pipeline import BANDWIDTHS, Speech
from supervox.gallery.database import PAGE_BYTES, DamageError
from supervox.gallery.packing import pack, unpack
from supervox.model.speakers import Speakers, Summary

_MODEL_PART_BYTES = 1 << 28  # a model may be larger than SQLite's largest blob


@dataclass(frozen=True)
class Speaker:
    """What a gallery tells of someone who is enrolled."""

    name: str
    recordings: int
    seconds: float  # of speech
    bandwidth: str
    updated: str  # ISO 8601, in UTC


class Entry(NamedTuple):
    id: int
    stamp: int  # drawn afresh whenever the speaker's recordings change
    speaker: Speaker


def state(database: Connection) -> tuple[str, int]:
    """The model's edition, empty before there is one, and a number that every write changes."""
    if row := database.execute("SELECT edition, revision FROM state").fetchone():
        return row
    raise DamageError("its state is missing")


def _revise(database: Connection) -> int:
    # Random, so that a file restored from a backup is not taken for the one that it replaced.
    revision = secrets.randbits(63)
    database.execute("UPDATE state SET revision = ?", [revision])
    return revision


def model_bytes(database: Connection) -> bytes:
    rows = database.execute("SELECT CAST(data AS BLOB) FROM model ORDER BY part")
    return b"".join(data for (data,) in rows)


def put_model(database: Connection, edition: str, data: bytes) -> None:
    database.execute("DELETE FROM model")
    for start in range(0, len(data), _MODEL_PART_BYTES):
        piece = memoryview(data)[start : start + _MODEL_PART_BYTES]
        database.execute("INSERT INTO model (data) VALUES (?)", [piece])
    database.execute("UPDATE state SET edition = ?", [edition])
    _revise(database)


def bandwidths(database: Connection) -> list[str]:
    query = "SELECT 1 FROM speakers WHERE bandwidth = ? LIMIT 1"
    return [name for name in BANDWIDTHS if database.execute(query, [name]).fetchone()]


def entries(database: Connection, **where: str) -> list[Entry]:
    """Everyone, or those with the given `name` or `bandwidth`, in the order of their names."""
    condition = " AND ".join(f"{column} = :{column}" for column in where) or "TRUE"
    rows = database.execute(f"SELECT * FROM speakers WHERE {condition} ORDER BY name", where)
    try:
        checked = msgspec.convert(rows.fetchall(), list[tuple[int, int, str, int, float, str, str]])
    except msgspec.ValidationError as error:
        raise DamageError(error) from error
    return [Entry(row[0], row[1], Speaker(*row[2:])) for row in checked]


def find(database: Connection, name: str) -> Entry | None:
    return next(iter(entries(database, name=name)), None)


def put_speaker(database: Connection, number: int | None, speaker: Speaker) -> int:
    row = number, _revise(database), *astuple(speaker)
    query = "REPLACE INTO speakers VALUES (?, ?, ?, ?, ?, ?, ?)"
    return database.execute(query, row).lastrowid or 0


def pack_summary(summary: Summary) -> bytes:
    speech = np.frombuffer(msgspec.json.encode(summary.speech), np.uint8)
    return pack(summary.arrays | {"speech": speech})


def unpack_summary(blob: bytes) -> Summary:
    arrays = unpack(blob)
    return Summary(msgspec.json.decode(arrays.pop("speech").tobytes(), type=Speech), arrays)


def summaries(database: Connection, entry: Entry) -> list[Summary]:
    query = "SELECT data FROM recordings WHERE speaker = ? ORDER BY position"
    found = [unpack_summary(data) for (data,) in database.execute(query, [entry.id])]
    if len(found) != entry.speaker.recordings:
        raise DamageError("a recording is missing")
    return found


def add_summaries(database: Connection, number: int, start: int, new: Sequence[Summary]) -> None:
    database.executemany(
        f"INSERT INTO recordings VALUES (?, ?, zeroblob({PAGE_BYTES}), ?)",
        [(number, position, pack_summary(each)) for position, each in enumerate(new, start)],
    )


def template(database: Connection, entry: Entry, ensemble: int) -> Arrays:
    """One ensemble's part of the speaker's template, named as in the whole."""
    query = "SELECT data FROM templates WHERE speaker = ? AND ensemble = ?"
    if row := database.execute(query, [entry.id, ensemble]).fetchone():
        return {f"{ensemble}/{name}": array for name, array in unpack(row[0]).items()}
    raise DamageError("a template is missing")


def put_template(database: Connection, number: int, enrolled: Speakers) -> None:
    database.execute("DELETE FROM templates WHERE speaker = ?", [number])
    ensembles = {name.partition("/")[0] for name in enrolled.arrays}
    database.executemany(
        f"INSERT INTO templates VALUES (?, ?, zeroblob({PAGE_BYTES}), ?)",
        [(number, int(index), pack(part(enrolled.arrays, index))) for index in sorted(ensembles)],
    )


def erase(database: Connection, entry: Entry) -> None:
    database.execute("DELETE FROM recordings WHERE speaker = ?", [entry.id])
    database.execute("DELETE FROM templates WHERE speaker = ?", [entry.id])
    # Stale copies of a name can lie in any page of its table or index, so all are written anew.
    others = database.execute("SELECT * FROM speakers WHERE id != ?", [entry.id]).fetchall()
    database.execute("DELETE FROM speakers")
    database.executemany("INSERT INTO speakers VALUES (?, ?, ?, ?, ?, ?, ?)", others)
    _revise(database)
