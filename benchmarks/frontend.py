"""Decoding and cepstra, on all cores.

Python runs on one process a core that is already running. Decoding is from a sample of the corpus's
files to float32 samples. Cepstra are Kaldi's default 13 MFCCs without dither; both sides read
16-bit WAV files in the page cache, and Kaldi's time includes starting it but no storing of output.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import av
import numpy as np
import soundfile

import supervox
from benchmarks import kaldi
from benchmarks.bench import Bench, decoded
from benchmarks.rows import Row, figure, race
from benchmarks.timing import CORES, fastest
from supervox import compute
from supervox.corpus.audio import read_audio
from supervox.frontend.cepstra import cepstra
from supervox.frontend.settings import Cepstra
from supervox.synthetic import write_wav

_KALDI = Cepstra(window="povey", filters=23, zeroth="energy", lifter=22)
_UNIT = "× real time"


def _pyav(path: Path) -> np.ndarray:
    with av.open(str(path)) as container:
        return np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)])


def _drain(function: Callable[[Path], object], paths: Sequence[Path]) -> None:
    for path in paths:
        function(path)


def _on_all_cores(function: Callable, paths: Sequence[Path]) -> float:
    """On a process a core, as supervox reads a corpus."""
    work, batches = partial(_drain, function), compute.batches(paths, 8)
    return fastest(lambda: list(compute.each(work, batches, processes=True)))


def _cepstra(path: Path) -> np.ndarray:
    audio = read_audio(path)
    return cepstra(audio.samples, audio.rate, _KALDI)


def _kaldi(bench: Bench, paths: Sequence[Path], rate: int) -> float | None:
    if not (tools := kaldi.find(bench.folder)):
        return None
    for job in kaldi.JOBS:
        tools.write_lines(f"{job}.scp", [f"r{i} {p}" for i, p in enumerate(paths)][job::CORES])
    command = f"compute-mfcc-feats --dither=0 --sample-frequency={rate} scp:JOB.scp ark:/dev/null"
    return fastest(lambda: tools.each(command))


def run(bench: Bench) -> Iterator[Row]:
    recordings = supervox.read_recordings(bench.corpus.background)[:: bench.size(5, 12)]
    sounds, paths = list(decoded(recordings)), [recording.path for recording in recordings]
    seconds = sum(sound.seconds for sound in sounds)
    decode = partial(_on_all_cores, paths=paths)
    others = {"PyAV": decode(_pyav), "soundfile": decode(partial(soundfile.read, dtype="float32"))}
    what, note = f"Decoding {paths[0].suffix} files", f"{len(paths)} files, {seconds / 60:.0f} min"
    yield race(what, decode(read_audio), others, amount=seconds, unit=_UNIT, note=note)

    repeats = bench.size(5, 1)
    for rate in 8000, 16000:
        paths = [bench.folder / f"{rate}-{index}.wav" for index in range(len(sounds))]
        for path, sound in zip(paths, sounds, strict=True):
            write_wav(path, sound.at(rate), rate)
        paths *= repeats
        ours, others = _on_all_cores(_cepstra, paths), {"Kaldi": _kaldi(bench, paths, rate)}
        what, amount = f"Cepstra at {rate // 1000} kHz", seconds * repeats
        yield race(
            what, ours, others, amount=amount, unit=_UNIT, goal=2, note=f"{amount / 60:.0f} min"
        )
    short = bench.speech(5)
    yield figure("Cepstra of one 5 s file", 1000 * fastest(lambda: _cepstra(short)), "ms")
