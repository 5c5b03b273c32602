"""A recording's way through one or several front ends."""

import hashlib
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from supervox.compute.arrays import digest
from supervox.corpus.audio import Audio
from supervox.errors import SupervoxError
from supervox.frontend import tracks
from supervox.frontend.activity import SHIFT, WINDOW, Activity, find_speech
from supervox.frontend.augmentation import UNALTERED, Copy, altered
from supervox.frontend.cepstra import framing, several_cepstra
from supervox.frontend.settings import Cepstra, FrontEnd

FRAMES = "frames"  # in place of a bandwidth, for ready-made frames
BANDWIDTHS = ("narrow", "wide", "unclear", FRAMES)
_FEWEST_FRAMES = 5
_CHUNK_SECONDS = 300
_SKETCH_BITS, _SKETCH_ROWS = 128, 2048


class Source(NamedTuple):
    """Settings, and the sound to which they are applied."""

    settings: Cepstra
    rate: int
    copy: Copy = UNALTERED


Wanted = Mapping[str, Collection[Source]]  # what to compute, by the recording's bandwidth


@dataclass(frozen=True)
class Speech:
    """What is known of a recording whatever the front end."""

    seconds: float
    bandwidth: str
    sketch: bytes  # nearly the same bits for the same sound, in whatever container
    flaws: tuple[str, ...] = ()


@dataclass(frozen=True)
class Analysis:
    """A recording's speech, as static cepstra for each source that was wanted."""

    name: str
    speech: Speech
    statics: dict[Source, np.ndarray]
    segments: list[tuple[float, float]]


def analyse(audio: Audio, wanted: Wanted) -> Analysis:
    """Find the speech once and resample once a rate, however many front ends there are."""
    activity = find_speech(audio.samples, audio.rate, name=audio.name)
    sources, sketch = set(wanted.get(activity.bandwidth, ())), _sketch(audio)
    chunks = max(1, round(audio.seconds / _CHUNK_SECONDS))
    parts: dict[Source, list[np.ndarray]] = {source: [] for source in sources}
    # Hours of cepstra wait on disk, at half precision, until the samples have left memory.
    spills = {source: tempfile.TemporaryFile() for source in sources if chunks > 3}  # noqa: SIM115
    for index in range(chunks):
        start, stop = index * _CHUNK_SECONDS, (index + 1) * _CHUNK_SECONDS
        rows = slice(start * audio.rate, stop * audio.rate if index + 1 < chunks else None)
        chunk = replace(audio, samples=audio.samples[rows])
        heard = replace(activity, levels=activity.levels[round(start / SHIFT) :])
        for rate, copy in {(source.rate, source.copy) for source in sources}:
            own = [source for source in sources if (source.rate, source.copy) == (rate, copy)]
            samples = altered(chunk, rate, copy, sketch)
            found = several_cepstra(samples, rate, [source.settings for source in own])
            for source in own:
                frames = _spoken(found.pop(source.settings), source, heard)
                if spills:
                    spills[source].write(frames.astype(np.float16).tobytes())
                    frames = frames[:0].copy()
                parts[source].append(frames)
    statics = {source: np.concatenate(parts.pop(source)) for source in sources}
    for source, spill in spills.items():
        with spill:
            if spill.tell():
                mapped = np.memmap(spill, np.float16, "r")
                statics[source] = np.asarray(mapped).reshape(-1, statics[source].shape[1])
    for frames in statics.values():
        if len(frames) < _FEWEST_FRAMES:
            raise SupervoxError(f"{audio.name}: too little speech: {len(frames)} frames")
    speech = Speech(activity.seconds, activity.bandwidth, sketch, audio.flaws)
    return Analysis(audio.name, speech, statics, activity.segments)


def _spoken(frames: np.ndarray, source: Source, activity: Activity) -> np.ndarray:
    """`activity` is that of the recording as it was, while `frames` may be a copy's."""
    settings, rate, copy = source
    spoken = np.ones(len(frames), bool)
    if settings.detect_speech:
        length, shift = framing(settings, rate)
        centres = (np.arange(len(frames)) * shift + length / 2) / rate * copy.speed
        steps = np.rint((centres - WINDOW / 2) / SHIFT).astype(np.intp)
        verdicts = activity.speech(settings.speech_range_db, settings.speech_margin_db)
        spoken = verdicts.take(steps, mode="clip")
    if settings.rasta and spoken.any():
        frames = tracks.settled_rasta(frames, frames[spoken].mean(axis=0), settings.rasta_pole)
    return tracks.with_deltas(frames, settings.early_deltas)[spoken]


def _sketch(audio: Audio) -> bytes:
    """The signs of fixed random projections of the waveform. Other sounds get unrelated bits."""
    step = audio.rate // 8000
    width = _SKETCH_BITS * step
    rows = audio.samples[: len(audio.samples) // width * width].reshape(-1, width)
    rows = rows[:: len(rows) // _SKETCH_ROWS + 1]
    rows = rows[:, ::step] + rows[:, step - 1 :: step]
    rows -= rows.mean(axis=1, keepdims=True)
    return np.packbits(np.einsum("ij,ij->j", rows, _coins()[: len(rows)]) > 0).tobytes()


@cache
def _coins() -> np.ndarray:
    """From a hash, not a generator, because stored sketches must outlive NumPy's streams."""
    stream = hashlib.shake_128(b"supervox").digest(_SKETCH_ROWS * _SKETCH_BITS // 8)
    bits = np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(_SKETCH_ROWS, _SKETCH_BITS)
    return 2 * bits.astype(np.float32) - 1


def same_sound(sketch: bytes, others: np.ndarray) -> np.ndarray:
    """Which rows of `others` (N, 16) sketch this sound; by chance, one in 10¹⁵ or fewer."""
    return np.bitwise_count(others ^ np.frombuffer(sketch, np.uint8)).sum(axis=1) <= 14


def from_frames(frames: np.ndarray, name: str, wanted: Wanted) -> Analysis:
    """Ready-made frames stand in for every front end's; each counts as 10 ms of speech."""
    frames = np.ascontiguousarray(frames, np.float32)
    # Squares of the values must fit float32.
    if frames.ndim != 2 or not frames.size or not np.abs(frames).max() < 1e15:
        raise SupervoxError(f"{name}: frames must be finite numbers of shape (frames, dimensions)")
    speech = Speech(len(frames) * SHIFT, FRAMES, bytes.fromhex(digest(frames))[: _SKETCH_BITS // 8])
    return Analysis(name, speech, dict.fromkeys(wanted.get(FRAMES, ()), frames), [])


def finish(statics: np.ndarray, settings: FrontEnd) -> np.ndarray:
    """Normalise a stretch of static cepstra, then append their derivatives."""
    statics = statics.astype(np.float32)  # a view of the cache would hold a file open
    if settings.normalise == "warp":
        statics = tracks.warp(statics, settings.warp_frames)
    elif settings.normalise != "none":
        statics = tracks.standardise(statics, variance=settings.normalise == "mean-variance")
    return tracks.with_deltas(statics, settings.deltas)
