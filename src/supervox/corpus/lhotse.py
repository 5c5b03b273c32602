"""Lhotse's manifests of recordings, supervisions and cuts."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from supervox.corpus.fields import by_id, parse_gender
from supervox.corpus.intervals import interval
from supervox.corpus.locations import Locator
from supervox.corpus.recording import Recording
from supervox.corpus.text import composed, read_lines, shown
from supervox.errors import SupervoxError


class _Source(msgspec.Struct):
    type: str
    channels: list[int]
    source: str


class _Audio(msgspec.Struct):
    id: str
    sources: list[_Source]
    transforms: list[Any] | None = None


class _Supervision(msgspec.Struct):
    id: str
    recording_id: str
    start: float
    duration: float
    channel: int | list[int] = 0
    speaker: str | int | None = None
    gender: str | None = None


class _Cut(msgspec.Struct):
    id: str
    start: float
    duration: float
    recording: _Audio
    channel: int | list[int] = 0
    supervisions: list[_Supervision] = []


_Entry = TypeVar("_Entry", _Audio, _Supervision, _Cut, dict[str, Any])


def find_manifest(folder: Path) -> Path | None:
    """The manifest that says most about a folder's recordings, if it has any."""
    for kind in ("supervisions", "cuts", "recordings"):
        found = sorted(p for end in ("", ".gz") for p in folder.glob(f"[!.]*.jsonl{end}"))
        found = [path for path in found if kind in path.name]
        if len(found) > 1:
            raise SupervoxError(f"{folder}: has several manifests; name one, such as {found[0]}")
        if found:
            return found[0]
    return None


def read_manifest(path: Path) -> list[Recording]:
    """One recording for each line. Supervisions need their recordings' manifest beside them."""
    lines, locator = read_lines(path), Locator(path)
    first = next(lines, None)
    if first is None:
        return []
    keys = by_id(path, [first], lambda line: _decode(line, dict[str, Any]).items())
    audio = _recordings_beside(path) if "recording_id" in keys else {}

    def entry(line: str) -> Iterator[Recording]:
        if "recording_id" in keys:
            supervision = _decode(line, _Supervision)
            if supervision.recording_id not in audio:
                raise ValueError(f"there is no recording {shown(supervision.recording_id)}")
            yield _part(supervision.id, audio[supervision.recording_id], supervision, locator)
        elif "supervisions" in keys or "tracks" in keys:
            yield from _cut(_decode(line, _Cut), locator)
        else:
            whole = _decode(line, _Audio)
            channels = [channel for source in whole.sources for channel in source.channels]
            yield Recording(composed(whole.id), _file(whole, channels, locator)[0])

    found = by_id(path, chain([first], lines), lambda line: ((r.id, r) for r in entry(line)))
    return list(found.values())


def _decode(line: str, kind: type[_Entry]) -> _Entry:
    try:
        return msgspec.json.decode(line, type=kind)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ValueError(f"not a Lhotse recording, supervision or plain cut: {error}") from error


def _recordings_beside(path: Path) -> dict[str, _Audio]:
    name = path.name.replace("supervisions", "recordings").removesuffix(".gz")
    for other in (path.with_name(name), path.with_name(f"{name}.gz")):
        if "recordings" in name and other != path and other.exists():
            return by_id(
                other, read_lines(other), lambda line: [((a := _decode(line, _Audio)).id, a)]
            )
    raise SupervoxError(
        f"{path}: its recordings' manifest is missing; put it in the same folder, with "
        "'recordings' in its name where this one has 'supervisions'"
    )


def _cut(cut: _Cut, locator: Locator) -> Iterator[Recording]:
    """A cut's supervisions, whose times count from its start; one alone takes the cut's id."""
    whole = _Supervision(cut.id, cut.recording.id, 0.0, cut.duration, cut.channel)
    for part in cut.supervisions or [whole]:
        start, end = max(part.start, 0.0), min(part.start + part.duration, cut.duration)
        part = msgspec.structs.replace(part, start=cut.start + start, duration=end - start)
        name = part.id if len(cut.supervisions) > 1 else cut.id
        yield _part(name, cut.recording, part, locator)


def _part(name: str, audio: _Audio, part: _Supervision, locator: Locator) -> Recording:
    channels = part.channel if isinstance(part.channel, list) else [part.channel]
    path, channel = _file(audio, channels, locator)
    speaker = None if part.speaker is None else composed(str(part.speaker))
    span = interval(part.start, round(part.start + part.duration, 9))
    gender = parse_gender(part.gender)
    return Recording(composed(name), path, speaker, audio.id, gender, channel, (span,))


def _file(audio: _Audio, channels: list[int], locator: Locator) -> tuple[Path, int | None]:
    """The file that holds these channels, and which of its own they are unless they are all."""
    if audio.transforms:
        raise ValueError(f"{shown(audio.id)} has transforms, which supervox cannot apply")
    for source in audio.sources:
        if source.type != "file":
            raise ValueError(
                f"{shown(audio.id)} has a source of type {shown(source.type)}; commands are "
                "never run and URLs never fetched, so save the audio as files"
            )
        if set(channels) == set(source.channels):
            return locator.path(source.source), None
        if len(channels) == 1 and channels[0] in source.channels:
            return locator.path(source.source), source.channels.index(channels[0]) + 1
    raise ValueError(
        f"no one file of {shown(audio.id)} holds just the channels {channels}; "
        "give supervisions that name one channel each"
    )
