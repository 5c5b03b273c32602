"""A corpus's static cepstra in the disk cache: each file is decoded once, on every core."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np

from supervox import compute
from supervox.compute.arrays import digest
from supervox.compute.cache import Cache
from supervox.corpus.audio import read_audio
from supervox.corpus.frames import read_frames
from supervox.corpus.recording import Recording
from supervox.errors import BadRecordingsError, SupervoxError, SupervoxWarning
from supervox.frontend.augmentation import UNALTERED, Copy
from supervox.frontend.pipeline import (
    Analysis,
    Source,
    Speech,
    Wanted,
    analyse,
    finish,
    from_frames,
)
from supervox.frontend.settings import FrontEnd

# Decoding holds the GIL, but below this many files processes take longer to start than they save.
_FILES_FOR_PROCESSES = 64


@dataclass(frozen=True, slots=True)
class Features:
    """A handle on one recording's cached features."""

    recording: Recording
    speech: Speech
    key: str
    cache: Cache

    def source_key(self, source: Source) -> str:
        return f"{self.key} {source}"

    def statics(self, source: Source) -> np.ndarray:
        def make() -> dict[str, np.ndarray]:  # only if the cache was emptied under the job
            wanted = {self.speech.bandwidth: [source]}
            return {"statics": analyse_recording(self.recording, wanted).statics[source]}

        return self.cache.remember(self.source_key(source), make)["statics"]

    def frames(self, frontend: FrontEnd, rate: int, copy: Copy = UNALTERED) -> np.ndarray:
        return finish(self.statics(Source(frontend.static, rate, copy)), frontend)


def analyse_recording(recording: Recording, wanted: Wanted) -> Analysis:
    if recording.frames:
        return from_frames(read_frames(recording), str(recording.path), wanted)
    channel, intervals = recording.channel, recording.intervals
    audio = read_audio(recording.path, channel=channel, intervals=intervals, warn=False)
    return analyse(audio, wanted)


def version(recording: Recording) -> str:
    """Names the recording as it is now. The change time shows even an edit that hides itself."""
    try:
        status = recording.path.stat()
    except (OSError, ValueError):
        return ""
    stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    path = recording.path.resolve()
    member = recording.frames and (recording.frames, recording.id)  # an id can choose in an .npz
    return digest(path, stamp, recording.channel, recording.intervals, member)


def _cached(recording: Recording, key: str, wanted: Wanted, cache: Cache) -> Features | None:
    entry = cache.read(key) if key else None
    if entry is None:
        return None
    try:
        speech = msgspec.msgpack.decode(entry["speech"].tobytes(), type=Speech)
    except (msgspec.DecodeError, KeyError):  # a crash of the machine left it unwritten
        return None
    features = Features(recording, speech, key, cache)
    sources = wanted.get(speech.bandwidth, ())
    return features if all(cache.read(features.source_key(s)) for s in sources) else None


def _extract(
    wanted: Wanted, cache: Cache, batch: Sequence[tuple[Recording, str]]
) -> list[Speech | str]:
    results: list[Speech | str] = []
    for recording, key in batch:
        try:
            analysis = analyse_recording(recording, wanted)
        except SupervoxError as error:
            if key and not recording.path.exists():  # or --skip-bad would drop a worker's share
                raise SupervoxError(
                    f"{recording.path}: was there when the job began, but a worker cannot see it; "
                    "a cluster's workers need the recordings at the same paths"
                ) from error
            results.append(str(error))
            continue
        features = Features(recording, analysis.speech, key, cache)
        for source, statics in analysis.statics.items():
            cache.write(features.source_key(source), {"statics": statics})
        cache.write(
            key, {"speech": np.frombuffer(msgspec.msgpack.encode(analysis.speech), np.uint8)}
        )
        results.append(analysis.speech)
    return results


def extract(
    recordings: Sequence[Recording], wanted: Wanted, cache: Cache
) -> tuple[list[Features | None], dict[str, str]]:
    """Each recording's features, or None; and for those without, the cause by id."""
    keys = [version(recording) for recording in recordings]
    features = [_cached(r, key, wanted, cache) for r, key in zip(recordings, keys, strict=True)]
    missing = [index for index, found in enumerate(features) if found is None]
    batches = compute.each(
        partial(_extract, wanted, cache),
        compute.batches([(recordings[index], keys[index]) for index in missing], 8),
        label="Reading the recordings",
        processes=len(missing) >= _FILES_FOR_PROCESSES,
    )
    problems = {}
    for index, result in zip(missing, (r for batch in batches for r in batch), strict=True):
        if isinstance(result, str):
            problems[recordings[index].id] = result
        else:
            features[index] = Features(recordings[index], result, keys[index], cache)
    return features, problems


def report(features: Sequence[Features | None], problems: dict[str, str], skip_bad: bool) -> None:
    """Raise with all the problems at once, or with `skip_bad` say what is left out."""
    if problems and not skip_bad:
        raise BadRecordingsError(problems)
    messages = [f"left out {name}: {cause}" for name, cause in problems.items()]
    messages += [f"{f.recording.path}: {flaw}" for f in features if f for flaw in f.speech.flaws]
    for message in messages:
        warnings.warn(message, SupervoxWarning, stacklevel=3)
