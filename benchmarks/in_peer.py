"""The Python peers' side of each race, run in their own environments: one process a core."""

import copy
import json
import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from benchmarks.timing import CORES, fastest, once

_BLOCK_FRAMES = 256  # a block's scores stay in the processor's cache
_task: Callable[[Any], Any]


def _work(item: Any) -> Any:
    return _task(item)


@contextmanager
def _workers(task: Callable[[Any], Any]) -> Iterator[Callable[[Sequence], list]]:
    """A parallel `map` of `task`. Forked workers share the data, so that only results travel."""
    global _task
    _task = task
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        yield partial(pool.map, _work, chunksize=1)


def _statistics_race(
    prepare: Callable[..., Callable[[list], np.ndarray]], frames: np.ndarray, *model: np.ndarray
) -> dict[str, float]:
    """Seconds in each precision that works. `prepare(*model)` takes blocks and gives counts."""
    seconds = {}
    for precision in "float32", "float64":
        expect = prepare(*(array.astype(precision) for array in model))
        blocks = np.array_split(frames.astype(precision), max(CORES, len(frames) // _BLOCK_FRAMES))
        with _workers(lambda core, e=expect, b=blocks: e(b[core::CORES]).sum()) as each:
            if np.isclose(sum(each(range(CORES))), len(frames), 1e-3):
                seconds[precision] = fastest(partial(each, range(CORES)), warm=True)
    return seconds


def sidekit_statistics(
    weights: np.ndarray, means: np.ndarray, variances: np.ndarray, frames: np.ndarray
) -> dict[str, float]:
    from sidekit import Mixture

    def prepare(*model: np.ndarray) -> Callable[[list], np.ndarray]:
        ubm = Mixture()
        ubm.w, ubm.mu, ubm.invcov = model
        ubm._compute_all()

        def expect(blocks: list) -> np.ndarray:
            sums = copy.deepcopy(ubm)
            sums._reset()
            for block in blocks:
                ubm._expectation(sums, block)
            return sums.w

        return expect

    return _statistics_race(prepare, frames, weights, means, 1 / variances)


def sklearn_statistics(
    weights: np.ndarray, means: np.ndarray, variances: np.ndarray, frames: np.ndarray
) -> dict[str, float]:
    from sklearn.mixture import GaussianMixture

    def prepare(*model: np.ndarray) -> Callable[[list], np.ndarray]:
        ubm = GaussianMixture(len(weights), covariance_type="diag")
        ubm.weights_, ubm.means_, ubm.precisions_cholesky_ = model
        return lambda blocks: sum(
            np.exp(ubm._e_step(block)[1]).T @ np.c_[np.ones_like(block[:, 0]), block, block**2]
            for block in blocks
        )[:, 0]

    return _statistics_race(prepare, frames, weights, means, variances**-0.5)


def _linear_race(score: Callable[[np.ndarray], np.ndarray], tests: int) -> dict:
    shares = np.array_split(np.arange(tests), CORES)
    with _workers(score) as each:
        return {
            "seconds": fastest(lambda: each(shares)),
            "scores": np.hstack(each(shares)).tolist(),
        }


def bob_linear(
    offsets: np.ndarray, loadings: np.ndarray, counts: np.ndarray, first: np.ndarray
) -> dict:
    """Each test's channel once, then one call for all the speakers. Statistics are whitened."""
    from bob.learn.em import GMMMachine, GMMStats, JFAMachine, linear_scoring

    shape = first.shape[1:]
    ubm = GMMMachine(shape[0])
    ubm.means, ubm.variances = np.zeros(shape), np.ones(shape)
    machine = JFAMachine(loadings.shape[1], 1, ubm=ubm)
    machine.U = loadings
    tests = [GMMStats(*shape) for _ in counts]
    for test, n, sums in zip(tests, counts, first, strict=True):
        test.n, test.sum_px, test.t = n, sums, n.sum()

    def score(rows: np.ndarray) -> np.ndarray:
        own = [tests[row] for row in rows]
        channels = np.array([machine.estimate_x([test]) for test in own]) @ loadings.T
        speakers = offsets.reshape(-1, *shape)
        return linear_scoring(speakers, ubm, own, channels.reshape(-1, *shape), True)

    return _linear_race(score, len(counts))


def sidekit_linear(
    offsets: np.ndarray, loadings: np.ndarray, counts: np.ndarray, first: np.ndarray
) -> dict:
    """The test side of `jfa_scoring`, which cannot be called without enrolling."""
    from sidekit import StatServer

    mean, variances = np.zeros(len(loadings)), np.ones(len(loadings))

    def score(rows: np.ndarray) -> np.ndarray:
        tests = StatServer()
        tests.modelset = tests.segset = rows.astype(str).astype(object)
        tests.start = tests.stop = np.full(len(rows), None)
        tests.stat0, tests.stat1 = counts[rows], first[rows].reshape(len(rows), -1)
        _, channels, _ = tests.estimate_hidden(mean, variances, None, loadings, None)
        shifts = np.repeat(tests.stat0, first.shape[2], axis=1) * (channels.stat1 @ loadings.T)
        return offsets @ (tests.stat1 - shifts).T / tests.stat0.sum(axis=1)

    return _linear_race(score, len(counts))


def resemblyzer_embeddings(paths: np.ndarray) -> float:
    from resemblyzer import VoiceEncoder, preprocess_wav

    encoder = VoiceEncoder("cpu", verbose=False)

    def embed(path: str) -> np.ndarray:
        return encoder.embed_utterance(preprocess_wav(path))

    embed(str(paths[0]))  # loads and compiles what it needs
    with _workers(embed) as each:
        return once(lambda: each(paths.tolist()))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**np.load(sys.argv[2]))))
