"""`supervox train --system jfa` on large corpora: whole processes, each with an empty cache.

Ten times the background is ten copies at speeds from 0.91 to 1.09, each as speakers of its own; it
and the single copy are 16-bit WAV. The size of Kenny et al. is synthetic ready-made frames, drawn
about random means with an offset for each speaker and recording; `--frames` sets their length.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import soxr

import supervox
from benchmarks.bench import Bench
from benchmarks.rows import Row, figure
from benchmarks.timing import Process
from supervox import compute
from supervox.corpus.audio import read_audio
from supervox.corpus.recording import Recording
from supervox.synthetic import write_wav

_SPEEDS = (1.0, 0.91, 0.93, 0.95, 0.97, 1.02, 1.04, 1.06, 1.08, 1.09)
_RECORDINGS_A_SPEAKER = 8


def _write_copies(folder: Path, index: int, recording: Recording) -> list[dict]:
    audio, rows = read_audio(recording.path), []
    for speed in _SPEEDS:
        path = folder / f"{index}-{speed}.wav"
        samples = soxr.resample(audio.samples, audio.rate * speed, audio.rate, "LQ")
        write_wav(path, samples, audio.rate)
        labels = {"session": recording.session, "gender": recording.gender}
        rows.append({"path": path.name, "speaker": f"{recording.speaker}-{speed}", **labels})
    return rows


def _write_frames(folder: Path, means: np.ndarray, frames: int, index: int) -> dict:
    speaker, random = index // _RECORDINGS_A_SPEAKER, np.random.default_rng([0, index])
    drawn = means[random.integers(len(means), size=frames)]
    drawn += 0.5 * random.standard_normal(drawn.shape, np.float32)
    drawn += np.random.default_rng([1, speaker]).normal(0, 0.2, 26) + random.normal(0, 0.1, 26)
    np.save(folder / f"{index}.npy", drawn)
    return {"path": f"{index}.npy", "speaker": speaker, "session": index}


def _train(bench: Bench, rows: list[dict], *options: str) -> Process:
    listed = bench.folder / "list.tsv"
    pl.DataFrame(rows).write_csv(listed, separator="\t")
    with bench.scratch():
        return bench.cold("train", listed, "--system=jfa", *options, "-o", bench.folder / "m.svx")


def _ten_times(bench: Bench) -> Iterator[Row]:
    recordings = supervox.read_recordings(bench.corpus.background)
    write = partial(_write_copies, bench.folder)
    copies = list(compute.each(write, range(len(recordings)), recordings))
    single = _train(bench, [rows[0] for rows in copies])
    tenfold = _train(bench, [row for rows in copies for row in rows])
    what = f"Ten times the background, {10 * len(copies):,} recordings"
    note = f"{tenfold.seconds:.1f} s against {single.seconds:.1f} s"
    yield figure(f"{what}: time", tenfold.seconds / single.seconds, "× one's", most=11, note=note)
    note = f"one copy takes {single.gigabytes:.2f} GB"
    yield figure(f"{what}: memory", tenfold.gigabytes, "GB", most=2, note=note)


def _papers_size(bench: Bench) -> Iterator[Row]:
    count, gaussians, rank = bench.size((12_000, 2048, 100), (200, 64, 10))
    frames = bench.frames_a_recording
    means = np.random.default_rng(0).standard_normal((gaussians, 26), np.float32)
    rows = list(compute.each(partial(_write_frames, bench.folder, means, frames), range(count)))
    done = _train(bench, rows, f"--set=ubm.gaussians={gaussians}", f"--set=method.rank={rank}")
    what = f"{count:,} recordings of {frames:,} synthetic frames, {gaussians:,} × 26, rank {rank}"
    yield figure(f"{what}: time", done.seconds, "s")
    yield figure(f"{what}: memory", done.gigabytes, "GB", most=4)


def run(bench: Bench) -> Iterator[Row]:
    bench.compile("jfa")
    for part in _ten_times, _papers_size:
        with bench.scratch():
            yield from part(bench)
