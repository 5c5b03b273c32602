"""From a source to `Audio`: decode, cut, resample and choose a channel, one block at a time."""

import io
import math
import numbers
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soxr

from supervox.corpus.audio.channels import ChannelComparison
from supervox.corpus.audio.decoding import file_blocks
from supervox.corpus.audio.limits import check_length, default_max_seconds
from supervox.corpus.audio.sound import Block, Blocks, Request, array_blocks, working_rate
from supervox.corpus.recording import Intervals
from supervox.errors import SupervoxError, SupervoxWarning

OVERRUN = 1.0  # seconds by which a labelled interval may start after the end, and be ignored
HEADROOM = 8.0  # floats beyond this are not loud audio but integers that were never scaled
HUGE = 1e12  # beyond this, powers overflow float32


@dataclass(frozen=True, eq=False)
class Audio:
    """One channel of sound."""

    samples: np.ndarray  # float32, C-contiguous, finite, full scale ±1
    rate: int  # 8000 if the source's rate is under 14 kHz, otherwise 16000
    name: str  # for messages
    flaws: tuple[str, ...] = ()  # such as a truncation

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def at(self, rate: int) -> np.ndarray:
        """The samples at `rate`; not a copy if that is their rate already."""
        return self.samples if rate == self.rate else soxr.resample(self.samples, self.rate, rate)


AudioSource = str | os.PathLike[str] | bytes | BinaryIO | tuple[np.ndarray, int] | Audio


def read_audio(
    source: AudioSource,
    *,
    channel: int | None = None,
    intervals: Intervals = (),
    name: str | None = None,
    max_seconds: float | None = None,
    warn: bool = True,
) -> Audio:
    """Read one speaker's sound from a path, bytes, a binary file or `(samples, rate)`.

    `channel` counts from 1; without it, channels that hold different sounds are an error.
    `intervals`, in seconds, are merged, cut out and joined. `name` is used in messages, and its
    suffix identifies bytes that have no header. `max_seconds` replaces the limit on length.
    Without `warn`, the caller must report the result's `flaws`.
    """
    name = name or _name_of(source)
    if channel is not None and not (isinstance(channel, numbers.Integral) and channel >= 1):
        raise SupervoxError(f"{name}: there is no channel {channel!r}; channels count from 1")
    if max_seconds is None:
        max_seconds = default_max_seconds()
    if isinstance(source, Audio):
        if not intervals:
            check_length(source.seconds, max_seconds, name)
            return Audio(source.samples, source.rate, name)
        source = source.samples, source.rate
    intervals = _merge(intervals, name) or ((0.0, math.inf),)
    request = Request(name, intervals[0][0], intervals[-1][1], max_seconds)
    check_length(request.start, max_seconds, name)
    try:
        with ExitStack() as stack:
            decode = _decoder(source, request, stack)
            samples, rate = _one_channel(
                lambda: _cut(stack.enter_context(closing(decode())), intervals, request),
                channel,
                name,
            )
    except OSError as error:
        cause = error.strerror or error
        raise SupervoxError(f"{name}: cannot be read ({cause}); check the path") from error
    for flaw in sorted(request.flaws) if warn else ():
        warnings.warn(f"{name}: {flaw}", SupervoxWarning, stacklevel=2)
    _restore_full_scale(samples)
    return Audio(samples, rate, name, tuple(sorted(request.flaws)))


def _name_of(source: AudioSource) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else "audio"


def _decoder(source: object, request: Request, stack: ExitStack) -> Callable[[], Blocks]:
    """A function that decodes `source` afresh on each call."""
    match source:
        case (samples, numbers.Real() as rate):
            return partial(array_blocks, np.asarray(samples), float(rate), request)
        case str() | os.PathLike() if "\0" not in os.fsdecode(source):
            file: BinaryIO = stack.enter_context(Path(source).open("rb"))  # noqa: SIM115
        case bytes() | bytearray() | memoryview():
            file = io.BytesIO(source)
        case _ if hasattr(source, "read") and not isinstance(source, io.TextIOBase):
            file = source  # type: ignore[assignment]
        case _:
            raise SupervoxError(
                f"{request.name}: not audio; give a path, bytes, a file opened with 'rb', "
                "or (samples, rate)"
            )
    if not (hasattr(file, "seekable") and file.seekable()):
        file = io.BytesIO(file.read())
    return partial(file_blocks, file, request)


def _merge(intervals: Intervals, name: str) -> Intervals:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(map(tuple, intervals)):
        if not 0 <= start < end:
            raise SupervoxError(
                f"{name}: {start:g} to {end:g} s is not an interval; give 0 <= start < end"
            )
        if merged and start <= merged[-1][1]:
            start, earlier_end = merged.pop()
            end = max(end, earlier_end)
        merged.append((start, end))
    return tuple(merged)


def _cut(blocks: Blocks, intervals: Intervals, request: Request) -> Iterator[Block]:
    """The parts of the blocks that lie in sorted, disjoint intervals; at least one."""
    pending = list(reversed(intervals))
    seconds, found = 0.0, False
    for samples, rate, first in blocks:
        stop = first + len(samples)
        seconds = stop / rate
        check_length(min(seconds, request.end), request.max_seconds, request.name)
        while pending:
            start, end = (round(min(time * rate, stop + 1)) for time in pending[-1])
            start = max(start, first)
            if start < min(end, stop):
                found = True
                yield Block(samples[start - first : end - first], rate, start)
            if end > stop:
                break
            pending.pop()
        if not pending:
            break
    if pending and pending[0][0] > (seconds + OVERRUN if found else 0):
        raise SupervoxError(
            f"{request.name}: an interval starts at {pending[0][0]:g} s, after the recording's "
            "end; check that the intervals are in seconds and belong to this file"
        )
    if not found:
        raise SupervoxError(f"{request.name}: empty file, with no samples to read; use another")


def _one_channel(
    read: Callable[[], Iterator[Block]], channel: int | None, name: str
) -> tuple[np.ndarray, int]:
    """Only one channel is ever held: if the first block misleads, the file is read again."""
    samples = bytearray()  # grows in place, where joining a list of blocks would need a copy
    comparison = None
    for block, rate in _resample(read(), channel, name):
        if block.shape[1] > 1:
            comparison = comparison or ChannelComparison(block, rate)
            comparison.add(block)
            block = block[:, comparison.guess]
        samples += np.ascontiguousarray(block).data
    if comparison:
        chosen = comparison.choose(name)
        if chosen != comparison.guess:
            del samples
            return _one_channel(read, chosen + 1, name)
    return np.frombuffer(samples, np.float32), rate


def _resample(
    blocks: Iterator[Block], channel: int | None, name: str
) -> Iterator[tuple[np.ndarray, int]]:
    """One channel, or all of them, at the working rate."""
    resampler = None
    for samples, source_rate, _ in blocks:
        count, rate = samples.shape[1], working_rate(source_rate)
        if channel and channel > max(count, 2):
            raise SupervoxError(f"{name}: there is no channel {channel}; choose from its {count}")
        if channel and count > 1:
            samples = samples[:, channel - 1 : channel]
        if not _peak(samples) < HUGE:
            raise SupervoxError(
                f"{name}: samples are not finite (NaN, infinite or huge); export the audio again"
            )
        if rate != source_rate:
            resampler = resampler or soxr.ResampleStream(source_rate, rate, samples.shape[1])
            samples = resampler.resample_chunk(np.ascontiguousarray(samples))
        yield samples, rate
    if resampler:
        yield resampler.resample_chunk(samples[:0], last=True), rate


def _peak(samples: np.ndarray) -> float:
    return float(max(samples.max(initial=0), -samples.min(initial=0)))


def _restore_full_scale(samples: np.ndarray) -> None:
    """Scale, in place, values that can only be 16-, 24- or 32-bit integers."""
    peak = _peak(samples)
    if peak > HEADROOM:
        samples /= next(2.0**bits for bits in (15, 23, 31, 47) if peak < 2 * 2.0**bits)
