"""The stretches of a recording to use: typed out, or from an RTTM or Audacity label file."""

import math
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from supervox.corpus.recording import Intervals
from supervox.corpus.text import FilePath, composed, line_error, read_lines, shown
from supervox.errors import SupervoxError

# Intervals by recording, then by speaker. Audacity's files name no recording.
Turns = dict[str, dict[str, list[tuple[float, float]]]]

_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:\.\d*)?)")
_TYPED = re.compile(r"(?:[\d\s.,;:–-]|end)+")


def read_intervals(
    text_or_path: str, *, speaker: str | None = None, recording: str | None = None
) -> Intervals:
    """Sorted, disjoint intervals from text like `1.5-4,10-12`, or from a label file.

    Where a file has several speakers or recordings, `speaker` and `recording` choose.
    """
    try:
        if is_typed(text_or_path):
            return parse_intervals(text_or_path)
        return choose_turns(read_turns(text_or_path), speaker, [recording] if recording else [])
    except ValueError as error:
        raise SupervoxError(f"{text_or_path}: {error}") from error


def is_typed(text: str) -> bool:
    """Whether the text spells out intervals, as opposed to naming a file."""
    return bool(_TYPED.fullmatch(text))


def seconds(text: str) -> float:
    """A time written as `83.5`, `1:23.5` or `0:01:23.5`."""
    text = unicodedata.normalize("NFKC", text).strip()
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])
    try:
        if 0 <= (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise ValueError(f"{shown(text)} is not a time; write seconds, like 83.5, or 1:23.5")


def interval(start: float, end: float) -> tuple[float, float]:
    """The pair, once it is known to run forwards."""
    if not 0 <= start < end:
        raise ValueError(f"the interval from {start:g} s to {end:g} s is empty or runs backwards")
    return start, end


def parse_intervals(text: str) -> Intervals:
    """Intervals like `1.5-4, 1:10-`; one with no end runs to the end of the recording."""
    found = []
    for item in re.split("[,;]", text.strip(",; ")):
        times = re.split("[-–]", item)
        if len(times) != 2:
            raise ValueError(f"{shown(item)} is not an interval; write them like 1.5-4,10-12")
        end = math.inf if times[1].strip() in ("", "end") else seconds(times[1])
        found.append(interval(seconds(times[0]), end))
    return _merged(found)


def read_turns(path: FilePath) -> Turns:
    """Who speaks when, by an RTTM or Audacity label file."""
    turns: Turns = {}
    for number, line in read_lines(path):
        fields = line.split()
        try:
            if fields[0] == "SPEAKER" and len(fields) >= 8:
                recording, speaker, start = fields[1], fields[7], seconds(fields[3])
                end = round(start + seconds(fields[4]), 9)
            elif line[0].isdigit() and len(fields) >= 2:  # Audacity may write decimal commas
                recording, speaker = "", " ".join(fields[2:])
                start, end = (seconds(field.replace(",", ".")) for field in fields[:2])
            elif line[0] in ";#\\" or (fields[0].isupper() and len(fields) >= 9):
                continue  # a comment, Audacity's frequency range, or another type of RTTM record
            else:
                raise ValueError("expected an RTTM SPEAKER record, or Audacity's start, end, label")
            if start != end:  # a point label marks no speech
                speakers = turns.setdefault(composed(recording), {})
                speakers.setdefault(composed(speaker), []).append(interval(start, end))
        except ValueError as error:
            raise line_error(path, number, str(error)) from error
    if not turns:
        raise SupervoxError(f"{path}: holds no intervals; label a stretch of time, not a point")
    return turns


def choose_turns(turns: Turns, speaker: str | None, names: Iterable[str]) -> Intervals:
    """One speaker's intervals in the recording that goes by one of `names`."""
    forms = (composed(form) for n in names for form in (n, Path(n).name, Path(n).stem))
    recording = next(iter(turns) if len(turns) == 1 else (f for f in forms if f in turns), None)
    if recording is None:
        raise ValueError(f"it covers several recordings, and none is this one: {_listed(turns)}")
    speakers = turns[recording]
    if list(speakers) == [""] or (speaker is None and len(speakers) == 1):
        return _merged(next(iter(speakers.values())))
    if speaker is None:
        raise ValueError(f"it has several speakers; choose one of {_listed(speakers)}")
    if composed(speaker) not in speakers:
        raise ValueError(f"it has no speaker {shown(speaker)}; choose one of {_listed(speakers)}")
    return _merged(speakers[composed(speaker)])


def _listed(names: Iterable[str]) -> str:
    quoted = [shown(name) for name in names]
    return ", ".join(quoted[:10]) + (", …" if len(quoted) > 10 else "")


def _merged(intervals: Iterable[tuple[float, float]]) -> Intervals:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return tuple(merged)
