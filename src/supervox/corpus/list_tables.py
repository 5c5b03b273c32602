"""Tables of recordings, as people keep them in spreadsheets."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from supervox.corpus import intervals
from supervox.corpus.fields import by_id, parse_channel, parse_gender
from supervox.corpus.frames import index_archive
from supervox.corpus.locations import FRAME_SUFFIXES, Locator
from supervox.corpus.recording import Intervals, Recording
from supervox.corpus.suffixes import AUDIO_SUFFIXES
from supervox.corpus.tables import Kind, Table, plain
from supervox.corpus.text import composed, numbered_lines, shown
from supervox.errors import SupervoxError

_KIND = Kind(
    {
        "path": "path filepath audiopath audiofilepath wavpath fullpath audiofile wavfile wav "
        "audio file filename wavfilename features feats frames recording",
        "id": "id recordingid utteranceid uttid utt segmentid fileid recording key",
        "speaker": "speaker speakerid spk spkid spkr speakername talker subjectid subject "
        "clientid person participant",
        "session": "session sessionid sess",
        "gender": "gender sex",
        "channel": "channel side chan",
        "start": "start starttime begin begintime onset",
        "end": "end endtime stop stoptime",
        "duration": "duration dur",
        "intervals": "intervals interval rttm labelfile labels",
        "label": "label",
    },
    headers=({"path"},),
    numbers=("start", "end", "duration"),
)
# To ignore such a column would be to use the whole of each file.
_UNCLEAR_TIME = re.compile(r"offset|(start|begin|end|stop)(time)?(ms|msec|milli|sample|frame).*")

Row = dict[str, Any]


def read_table(path: Path) -> list[Recording]:
    """The recordings of a table with a header, or of a file of paths alone."""
    table = Table(path, _KIND)
    for name in table.names:
        if _UNCLEAR_TIME.fullmatch(plain(name)):
            raise SupervoxError(
                f"{path}: the column {shown(name)} is unclear; give times in seconds, "
                "in columns named start and end"
            )
    if table.names:
        rows = [row for block in table.read() for row in block.to_dicts()]
    else:
        rows = [{"line": n, "path": line.strip('"')} for n, line in numbered_lines(table.blocks)]
    reader = _RowReader(path, rows)
    if not table.names and not reader.is_path(rows[0]["path"]):
        raise SupervoxError(
            f"{path}: has no column named path; start it with a header such as: id, path, speaker"
        )
    return list(by_id(path, ((row["line"], row) for row in rows), reader.parse).values())


class _RowReader:
    def __init__(self, path: Path, rows: list[Row]) -> None:
        self._locator = Locator(path)
        self._uses = Counter(row["path"] for row in rows)
        self._speakers: dict[str, Row] = {}
        self._turns = cache(intervals.read_turns)
        self._index = cache(lambda archive: dict(index_archive(archive)))

    def is_path(self, text: str) -> bool:
        suffix = Path(text).suffix.lower()
        if suffix not in AUDIO_SUFFIXES and suffix not in FRAME_SUFFIXES:
            return False
        return not re.search(r"[\s,;]", text) or self._locator.exists(text)

    def parse(self, row: Row) -> Iterator[tuple[str, Recording]]:
        for column in ("path", "id"):
            if row.get(column, "") is None:
                raise ValueError(f"the {column} is missing")
        if row["path"].endswith("|"):
            raise ValueError("commands are never run; give the audio file's path")
        path, frames = self._locator.source(row["path"])
        name = row.get("id") or composed(row["path"]).replace("\\", "/")
        channel, spans = parse_channel(row.get("channel")), self._intervals(row, name, path)
        if frames and spans:
            raise ValueError("intervals cut audio, not ready-made frames; remove them")
        if frames and frames.offset is None and path.suffix.lower() == ".ark":
            frames = self._index(path).get(name)
            if frames is None:
                raise ValueError(f"{path} has no key {shown(name)}")
        if "id" not in row and self._uses[row["path"]] > 1:
            name += f"@{spans[0][0]:.10g}" if spans else ""
            name += f":{ {1: 'a', 2: 'b'}.get(channel, channel) }" if channel else ""
        speaker, gender = self._speaker(row), parse_gender(row.get("gender"))
        session = row.get("session")
        yield name, Recording(name, path, speaker, session, gender, channel, spans, frames)

    def _speaker(self, row: Row) -> str | None:
        """Two spellings of one name would train as two people, so they are refused."""
        if (speaker := row.get("speaker")) is None:
            return None
        folded = " ".join(unicodedata.normalize("NFKC", speaker).casefold().rstrip(".").split())
        first = self._speakers.setdefault(folded, row)
        if first["speaker"] != speaker:
            raise ValueError(
                f"the speaker {shown(speaker)} is nearly {shown(first['speaker'])} of line "
                f"{first['line']}; spell them alike, or make them plainly different"
            )
        return speaker

    def _intervals(self, row: Row, name: str, audio: Path) -> Intervals:
        start, end, text = row.get("start"), row.get("end"), row.get("intervals")
        if text and (start or end):
            raise ValueError("it has both intervals and a start or end; keep one of them")
        if text and intervals.is_typed(text):
            return intervals.parse_intervals(text)
        if text:
            turns = self._turns(self._locator.path(text))
            speaker = row.get("label") or row.get("speaker")
            try:
                return intervals.choose_turns(turns, speaker, [audio.name, name])
            except ValueError as error:
                raise ValueError(f"{text}: {error} (a label column chooses the speaker)") from error
        if not (start or end):
            return ()
        first, last = intervals.seconds(start or "0"), math.inf
        if end and end != "-1":
            last = intervals.seconds(end)
        elif not end and row.get("duration"):
            last = first + intervals.seconds(row["duration"])
        return (intervals.interval(first, last),)
