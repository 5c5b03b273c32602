"""Templates in memory for `identify`, kept in step with the file."""

from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np

from supervox.compute.arrays import Arrays, take
from supervox.gallery import records
from supervox.model.speakers import Speakers

_SPARE_ROWS = 16


@dataclass(frozen=True)
class Group:
    """Everyone of one bandwidth at one moment. `templates` may hold outdated rows as well."""

    templates: Speakers
    rows: np.ndarray  # the current ones
    names: Sequence[str]  # of those rows


class Shelf:
    """One ensemble's templates for the speakers of one bandwidth.

    Rows are only ever appended, so a thread can score a `Group` while another adds to the shelf.
    Spare rows take no memory until they are filled; when they run out, the shelf starts afresh.
    """

    def __init__(self, edition: str, bandwidth: str, ensemble: int) -> None:
        self._edition, self._bandwidth, self._ensemble = edition, bandwidth, ensemble
        self._latest: tuple[int, Group] | None = None  # with the file's revision
        self._clear(0)

    def _clear(self, capacity: int) -> None:
        self._rows: dict[int, int] = {}  # by stamp
        self._seconds = np.empty(capacity)
        self._arrays: Arrays = {}

    def group(self, database: Connection) -> Group:
        """Reads only the templates that have changed since the last call."""
        _, revision = records.state(database)
        if self._latest and self._latest[0] == revision:
            return self._latest[1]
        self._latest = None
        entries = records.entries(database, bandwidth=self._bandwidth)
        needed = len(self._rows) + sum(entry.stamp not in self._rows for entry in entries)
        capacity = len(entries) * 3 // 2 + _SPARE_ROWS
        if needed > min(len(self._seconds), capacity):
            self._clear(capacity)
        for entry in sorted(entry for entry in entries if entry.stamp not in self._rows):
            self._append(entry, records.template(database, entry, self._ensemble))
        used = slice(len(self._rows))
        group = Group(
            Speakers(self._edition, self._bandwidth, self._seconds[used], take(self._arrays, used)),
            np.array([self._rows[entry.stamp] for entry in entries]),
            [entry.speaker.name for entry in entries],
        )
        self._latest = revision, group
        return group

    def _append(self, entry: records.Entry, template: Arrays) -> None:
        row = len(self._rows)
        for name, array in template.items():
            if name not in self._arrays:
                self._arrays[name] = np.empty((len(self._seconds), *array.shape[1:]), array.dtype)
            self._arrays[name][row] = array[0]
        self._seconds[row] = entry.speaker.seconds
        self._rows[entry.stamp] = row
