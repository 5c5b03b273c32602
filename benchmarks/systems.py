"""Every system through the command line, and the starter model on single recordings.

A command's time and memory are its whole process tree's, from start-up. Training and scoring start
with an empty cache, so they include decoding. Longer recordings repeat a short one, as 16-bit WAV.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import supervox
from benchmarks import timing
from benchmarks.bench import Bench
from benchmarks.rows import Row, figure
from benchmarks.timing import Process, fastest
from supervox.model.recipe import built_in


def compare(first: Path, second: Path, **environment: object) -> Process:
    """The threshold accepts anything, since a rejection would be exit status 1."""
    return timing.supervox("compare", first, second, "--threshold=-1000", **environment)


def best_compare(first: Path, second: Path) -> Process:
    return min((compare(first, second) for _ in range(3)), key=lambda done: done.seconds)


def _memory(done: Process) -> str:
    return f"{done.gigabytes:.2f} GB"


def _single_recordings(bench: Bench) -> Iterator[Row]:
    yield figure("`supervox --help`", min(timing.supervox("--help").seconds for _ in range(3)), "s")
    model, pair = supervox.load(), (bench.speech(5), bench.speech(5, side=1))
    yield figure(
        "Loading the starter model", 1000 * fastest(partial(supervox.load, "starter")), "ms"
    )
    for seconds in 5, bench.size(300, 20):
        files, what = (
            (bench.speech(seconds), bench.speech(seconds, side=1)),
            f"two {seconds} s files",
        )
        yield figure(
            f"`model.compare`, {what}", 1000 * fastest(partial(model.compare, *files)), "ms"
        )
        done = best_compare(*files)
        yield figure(f"`supervox compare`, {what}", done.seconds, "s", note=_memory(done))
    done = compare(*pair, NUMBA_CACHE_DIR=bench.folder / "numba")
    yield figure("`supervox compare`, the first ever: compiles", done.seconds, "s")

    minutes, fixed = bench.size(120, 8), best_compare(*pair).seconds
    quarter, whole = (compare(pair[0], bench.speech(n * minutes, side=1)) for n in (15, 60))
    what = f"`supervox compare`, a recording of {minutes} min"
    yield figure(f"{what}: time", whole.seconds, "s")
    yield figure(f"{what}: memory", whole.gigabytes, "GB", most=1)
    growth = (whole.seconds - fixed) / (quarter.seconds - fixed)
    note = "4 is proportional; start-up left out"
    yield figure(f"{what}: growth", growth, "× a quarter's time", most=5, note=note)


def run(bench: Bench) -> Iterator[Row]:
    for name in built_in():
        done = bench.system(name)
        yield figure(f"`{name}`: train", done.train.seconds, "s", note=_memory(done.train))
        if name == "gmm-ubm":
            yield figure(f"`{name}`: training's memory", done.train.gigabytes, "GB", most=1)
        note = f"{_memory(done.score)}; EER {done.eer:.2%}"
        yield figure(f"`{name}`: score", done.score.seconds, "s", note=note)
    yield from _single_recordings(bench)
