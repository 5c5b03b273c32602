"""The shell commands in Kaldi's `wav.scp`, understood and never run."""

import getopt
import math
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from supervox.corpus.intervals import interval, seconds
from supervox.corpus.text import shown


@dataclass(frozen=True)
class Pipe:
    """The audio that a command would put out."""

    path: Path
    channel: int | None = None
    start: float = 0.0
    end: float = math.inf


Locate = Callable[[str], Path]


def parse_pipe(command: str, locate: Locate) -> Pipe:
    """What `command |` reads. Whatever cannot be reproduced exactly raises ValueError."""
    command = command.removesuffix("|")
    try:
        if re.search(r"[|;&<>`$*]", command):
            raise ValueError("it chains commands or relies on the shell")
        program, *words = shlex.split(command) or [""]
        parse = _PROGRAMS.get(Path(program).name)
        if parse is None:
            raise ValueError(f"{shown(program)} is not one of {', '.join(_PROGRAMS)}")
        pipe = parse(words, locate)
        interval(pipe.start, pipe.end)
    except (ValueError, OverflowError, getopt.GetoptError) as error:
        raise ValueError(
            f"commands are never run, and this one cannot be reproduced: {error}. "
            "Give the audio file's path instead; supervox decodes and resamples by itself"
        ) from error
    return pipe


def _only_file(words: list[str]) -> str:
    if len(words) != 1 or words[0].startswith("-"):
        raise ValueError(f"expected one input file, not {shown(' '.join(words))}")
    return words[0]


def _channel(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]?", text):
        raise ValueError(f"{shown(text)} is not one channel")
    return int(text)


def _sph2pipe(words: list[str], locate: Locate) -> Pipe:
    pairs, files = getopt.gnu_getopt(words, "f:pc:t:s:")
    options, path = dict(pairs), locate(_only_file(files))
    first, _, last = options.get("-s", options.get("-t", ":")).partition(":")
    unit = _sphere_rate(path) if "-s" in options else 1
    channel = _channel(options["-c"]) if "-c" in options else None
    end = seconds(last) / unit if last else math.inf
    return Pipe(path, channel, seconds(first or "0") / unit, end)


def _sphere_rate(path: Path) -> int:
    try:
        with path.open("rb") as file:
            rate = re.search(rb"sample_rate -i ([1-9]\d*)", file.read(4096))
    except OSError:
        rate = None
    if rate is None:
        raise ValueError(f"-s needs the sample rate, which cannot be read from {path}")
    return int(rate[1])


def _flac(words: list[str], locate: Locate) -> Pipe:
    _, files = getopt.gnu_getopt(words, "cdsf", ["stdout", "decode", "silent", "totally-silent"])
    return Pipe(locate(_only_file(files)))


def _sox(words: list[str], locate: Locate) -> Pipe:
    output = words.index("-") if "-" in words else len(words)
    harmless = {"-t": "wav|wavpcm|sph|flac|mp3|ogg", "-b": "16", "-e": "signed(-integer)?"}
    path = locate(_only_file(_without(words[:output], harmless, "-q|-D|-V[0-4]?")))
    effects = " ".join(words[output + 1 :])
    match = re.fullmatch(r"(?:\s?remix (\S+))?(?:\s?trim (\S+)(?: (=?)([\d.:]+))?)?", effects)
    if match is None:
        raise ValueError(f"of the effects {shown(effects)}, only remix and then trim are known")
    start = seconds(match[2] or "0")
    end = seconds(match[4]) + (0 if match[3] else start) if match[4] else math.inf
    return Pipe(path, _channel(match[1]) if match[1] else None, start, end)


def _ffmpeg(words: list[str], locate: Locate) -> Pipe:
    harmless = {"-v": ".+", "-loglevel": ".+", "-f": "wav", "-acodec": "pcm_s16le"}
    harmless["-c:a"] = harmless["-acodec"]
    rest = _without(words, harmless, "-i|-|pipe:1?|-nostdin|-hide_banner|-y|-vn")
    return Pipe(locate(_only_file(rest)))


def _without(words: list[str], options: dict[str, str], flags: str) -> list[str]:
    """The words less the flags, and the options with their values, that leave the sound alone."""
    rest, remaining = [], iter(words)
    for word in remaining:
        if word in options:
            if not re.fullmatch(options[word], value := next(remaining, "")):
                rest += [word, value]
        elif not re.fullmatch(flags, word):
            rest.append(word)
    return rest


_PROGRAMS: dict[str, Callable[[list[str], Locate], Pipe]] = {
    "sph2pipe": _sph2pipe,
    "flac": _flac,
    "sox": _sox,
    "ffmpeg": _ffmpeg,
    "cat": lambda words, locate: Pipe(locate(_only_file(words))),
}
