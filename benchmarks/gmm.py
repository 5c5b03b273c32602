"""Statistics and EM steps on the corpus's frames, with a UBM trained on them.

Frames are in memory, or for Kaldi in archives in the page cache. Kaldi's times include starting
its programs. SIDEKIT and scikit-learn run in blocks on one process a core, in float64 as they
ship and also in float32, and are not charged for an M step. Every EM step starts from a new model.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import softmax

from benchmarks import in_peer, kaldi, machine, peers
from benchmarks.bench import Bench
from benchmarks.rows import Row, figure, race
from benchmarks.timing import CORES, fastest
from supervox.gmm.em import maximise
from supervox.gmm.mixture import GMM


def log_densities(gmm: GMM, frames: np.ndarray) -> np.ndarray:
    """log w_c p(x_t | c), plainly, in the frames' precision."""
    precisions = 1 / gmm.variances
    constants = np.log(gmm.weights) - 0.5 * np.sum(
        np.log(2 * np.pi * gmm.variances) + gmm.means**2 * precisions, axis=1
    )
    coefficients = np.c_[gmm.means * precisions, -0.5 * precisions].astype(frames.dtype)
    return np.c_[frames, frames**2] @ coefficients.T + constants.astype(frames.dtype)


def _count_error(ubm: GMM, frames: np.ndarray) -> float:
    blocks = np.array_split(frames.astype(np.float64), len(frames) // 500)
    exact = sum(softmax(log_densities(ubm, block), axis=1).sum(axis=0) for block in blocks)
    return np.abs(ubm.statistics(frames).counts - exact).sum() / exact.sum()


def _kaldi(bench: Bench, ubm: GMM, frames: np.ndarray, *, step: bool) -> dict[str, float | None]:
    """For an EM step, its recipes select 30 Gaussians a frame once and keep them."""
    if not (tools := kaldi.find(bench.folder)):
        return {"Kaldi": None}
    tools.write_gmm("ubm", ubm)
    tools.write_frames("frames", np.array_split(frames, CORES * 50))
    accumulate = "gmm-global-acc-stats ubm ark:frames.JOB.ark JOB.acc"
    if not step:
        return {"Kaldi": fastest(lambda: tools.each(accumulate))}
    tools.each("gmm-gselect --n=30 ubm ark:frames.JOB.ark ark:JOB.best")

    def selected_step() -> None:
        tools.each(accumulate.replace(" ", " --gselect=ark,s,cs:JOB.best ", 1))
        tools.run(f"gmm-global-est ubm 'gmm-global-sum-accs - {kaldi.every('JOB.acc')} |' next")

    return {"Kaldi, selection cached": fastest(selected_step)}


def _python_peers(ubm: GMM, frames: np.ndarray) -> dict[str, float | None]:
    data = ubm.arrays | {"frames": frames}
    results = {
        "SIDEKIT": peers.call("sidekit", in_peer.sidekit_statistics, **data),
        "scikit-learn": peers.call(None, in_peer.sklearn_statistics, **data),
    }
    return {
        f"{name}, {precision}" if times else name: seconds
        for name, times in results.items()
        for precision, seconds in (times or {"": None}).items()
    }


def _step(ubm: GMM, frames: np.ndarray) -> GMM:
    return maximise(GMM(**ubm.arrays).statistics(frames), 0.01)


def run(bench: Bench) -> Iterator[Row]:
    for gaussians, dimensions, goal in (1024, 36, 5), (2048, 26, None):
        count, shape = bench.size(200_000_000 // gaussians, 4000), f"{gaussians:,} × {dimensions}"
        ubm, frames = bench.ubm(gaussians, dimensions), bench.frames(dimensions, count)
        others = _python_peers(ubm, frames) | _kaldi(bench, ubm, frames, step=False)
        rate = partial(race, amount=count, unit="frames/s", goal=goal, note=f"{count:,} frames")
        yield rate(f"Statistics, {shape}", fastest(partial(ubm.statistics, frames)), others)
        if goal:
            seconds = fastest(partial(_step, ubm, frames))
            yield rate(f"EM step, {shape}", seconds, others | _kaldi(bench, ubm, frames, step=True))
            share = 2 * (2 * dimensions + 1) * gaussians * count / seconds / machine.product_rate()
            yield figure("EM step's share of the matrix-product rate", 100 * share, "%", least=50)
        error = _count_error(ubm, frames[:50_000])
        yield figure(f"Counts' total error against float64, {shape}", 100 * error, "%", most=0.1)
        seconds = fastest(partial(ubm.statistics, frames[:500]))
        yield figure(f"Statistics of 500 frames, {shape}", 500 / seconds, "frames/s")
