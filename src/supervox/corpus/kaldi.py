"""Kaldi's data directories and `.scp` files."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from supervox.corpus.fields import Value, by_id, parse_gender
from supervox.corpus.intervals import interval, seconds
from supervox.corpus.locations import Locator
from supervox.corpus.pipes import parse_pipe
from supervox.corpus.recording import Recording
from supervox.corpus.suffixes import AUDIO_SUFFIXES
from supervox.corpus.text import composed, read_lines, shown
from supervox.errors import SupervoxError

SCRIPTS = ("wav.scp", "feats.scp")


def read_script(path: Path) -> list[Recording]:
    """The utterances of an `.scp`. `wav.scp` and `feats.scp` draw on the files beside them."""
    name, locator = path.name.lower().removesuffix(".gz"), Locator(path)

    def entry(line: str) -> Iterator[tuple[str, Recording]]:
        key, *rest = line.split(maxsplit=1)
        key, place = composed(key), rest[0] if rest else key  # HTK's scripts hold paths alone
        if place.endswith("|"):
            pipe = parse_pipe(place, locator.path)
            cut = () if (pipe.start, pipe.end) == (0, math.inf) else ((pipe.start, pipe.end),)
            yield key, Recording(key, pipe.path, channel=pipe.channel, intervals=cut)
            return
        is_audio = name == "wav.scp" or Path(place).suffix.lower() in AUDIO_SUFFIXES
        file, frames = locator.source(place, kaldi=not is_audio)
        if frames and is_audio:
            raise ValueError("audio inside an archive cannot be read; give the audio file's path")
        yield key, Recording(key, file, frames=frames)

    recordings = by_id(path, read_lines(path), entry)
    if name not in SCRIPTS:
        return list(recordings.values())
    segments = path.with_name("segments")
    if segments.exists() and name == "wav.scp":
        recordings = _segments(segments, recordings)
    sessions = _mapping(segments, lambda rest: rest.split()[0])
    speakers = _speakers(path.parent)
    genders = _mapping(path.with_name("spk2gender"), parse_gender)
    if speakers and (missing := next((key for key in recordings if key not in speakers), None)):
        raise SupervoxError(f"{path.parent}: utt2spk or spk2utt lacks {shown(missing)}; add it")
    return [
        replace(
            recording,
            speaker=speakers.get(key),
            session=sessions.get(key),
            gender=genders.get(speakers.get(key, "")),
        )
        for key, recording in recordings.items()
    ]


def _mapping(path: Path, parse: Callable[[str], Value]) -> dict[str, Value]:
    def entry(line: str) -> Iterator[tuple[str, Value]]:
        key, *rest = composed(line).split(maxsplit=1)
        if not rest:
            raise ValueError(f"nothing follows {shown(key)}")
        yield key, parse(rest[0])

    return by_id(path, read_lines(path), entry) if path.exists() else {}


def _speakers(folder: Path) -> dict[str, str]:
    return _mapping(folder / "utt2spk", str) or {
        utterance: speaker
        for speaker, utterances in _mapping(folder / "spk2utt", str.split).items()
        for utterance in utterances
    }


def _segments(path: Path, recordings: dict[str, Recording]) -> dict[str, Recording]:
    def entry(line: str) -> Iterator[tuple[str, Recording]]:
        fields = composed(line).split()
        if len(fields) not in (4, 5) or not all(map(str.isdecimal, fields[4:])):
            raise ValueError("expected utterance, recording, start, end and perhaps a channel")
        key, name, first, last, *side = fields
        if name not in recordings:
            raise ValueError(f"wav.scp has no recording {shown(name)}")
        whole = recordings[name]
        offset, limit = whole.intervals[0] if whole.intervals else (0.0, math.inf)
        end = math.inf if re.fullmatch(r"-1(\.0*)?", last) else seconds(last)
        cut = interval(offset + seconds(first), min(offset + end, limit))
        channel = whole.channel or (int(side[0]) + 1 if side else None)
        if whole.channel and side and int(side[0]):
            raise ValueError("it names a second channel, but wav.scp's command keeps only one")
        yield key, replace(whole, id=key, channel=channel, intervals=(cut,))

    return by_id(path, read_lines(path), entry)
