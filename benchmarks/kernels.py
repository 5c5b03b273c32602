"""The sequence kernels against the paper's steps in plain vectorised NumPy, on all cores.

PSK enrolment runs from a trained model and the frames of the trials' enrolments to the speakers'
weights, with Gaussian selection on the background included. The plain version uses the same
background frames; it is timed on one speaker a core and scaled. GLDS expands recordings to the
mean of their 9,139 monomials.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from sklearn.svm import SVC

import supervox
from benchmarks.bench import Bench
from benchmarks.gmm import log_densities
from benchmarks.rows import Row, figure, race
from benchmarks.timing import CORES, fastest, isolated, once
from supervox import compute
from supervox.compute.arrays import Arrays, join
from supervox.compute.simd import LANES
from supervox.gmm.adaptation import adapt
from supervox.gmm.mixture import GMM
from supervox.methods.glds import mean_monomials
from supervox.methods.psk import Psk
from supervox.model.subsystem import Subsystem

Speaker = tuple[str | None, Arrays]  # gender and summary


def _plain_psk(precision: type, method: Psk, frames: np.ndarray) -> np.ndarray:
    """Steps 2 to 6 of Lee et al. for one speaker: the weights of the 2M basis functions."""
    ubm, settings = method.ubm, method.settings
    own = adapt(ubm, ubm.statistics(frames), settings.relevance, weights=True, variances=True)
    pooled = GMM(*(np.concatenate([own.arrays[name], ubm.arrays[name]]) for name in ubm.arrays))
    recordings = [
        frames,
        *map(method.background_frames, range(len(method.parameters["background"]))),
    ]
    means, squares = [], 0
    for recording in recordings:
        logs = log_densities(pooled, recording.astype(precision))
        basis = np.exp(logs - logs.max(axis=1, keepdims=True))
        basis /= basis.sum(axis=1, keepdims=True)
        means.append(basis.mean(axis=0))
        squares += np.einsum("tj,tj->j", basis, basis)
    gains = np.maximum(squares, 1e-4 * squares.mean()) ** -0.5
    vectors = (means - np.mean(means[1:], axis=0)) * gains
    kernel = vectors @ vectors.T
    machine = SVC(kernel="precomputed", C=settings.penalty)
    machine.fit(kernel / kernel.diagonal()[1:].mean(), np.arange(len(kernel)) == 0)
    return machine.dual_coef_[0] @ vectors[machine.support_] * gains


def _fresh(model: Path | str) -> Subsystem:
    return supervox.load(model).ensembles[0].subsystems[0]


def _speakers(subsystem: Subsystem, listed: Sequence[tuple[str, str | None]]) -> list[Speaker]:
    return [(gender, subsystem.summarise(np.load(path))) for path, gender in listed]


def _enrol(subsystem: Subsystem, speakers: Sequence[Speaker]) -> Arrays:
    """In batches of one gender, as `supervox score` does."""
    batches = compute.batches(sorted(speakers, key=lambda speaker: speaker[0] or ""), LANES)
    genders, summaries = ([[s[part] for s in batch] for batch in batches] for part in (0, 1))
    return join(list(compute.each(subsystem.enrol, summaries, genders)))


def _cold(model: Path | str, speakers: Sequence[Speaker]) -> float:
    return once(partial(_enrol, _fresh(model), speakers))


def enrol_many(model: str, listed: list, copies: int) -> float:
    speakers = _speakers(_fresh(model), listed * copies)
    _cold(model, speakers[:1])
    return _cold(model, speakers)


def _psk(bench: Bench) -> Iterator[Row]:
    path = bench.folder / "psk.svx"
    model = supervox.train(bench.corpus.background, "psk")
    model.save(path)
    enrolled = set(bench.corpus.trial_table()["enrol"])
    recordings = [r for r in supervox.read_recordings(bench.corpus.evaluation) if r.id in enrolled]
    listed = []
    for recording, analysis in zip(
        recordings, compute.each(model.analyse, recordings), strict=True
    ):
        listed.append((bench.folder / f"{len(listed)}.npy", recording.gender))
        np.save(listed[-1][0], *analysis.statics.values())
    subsystem = _fresh(path)
    speakers = _speakers(subsystem, listed)
    _cold(path, speakers[:1])
    seconds = min(_cold(path, speakers) for _ in range(2))

    chosen = speakers[:: len(speakers) // CORES or 1][:CORES]
    templates = subsystem.enrol([summary for _, summary in chosen], [g for g, _ in chosen])
    methods = [subsystem.branches[index].method for index in templates["branch"]]
    frames = [summary["0/frames"][0] for _, summary in chosen]
    for precision, goal in (np.float64, 30), (np.float32, None):
        weights: list[np.ndarray] = []
        plain = compute.each(partial(_plain_psk, precision), methods, frames)
        scaled = once(partial(weights.extend, plain)) * len(speakers) / len(chosen)
        agreement = np.corrcoef(weights[0], templates["weights"][0])[0, 1]
        yield race(
            f"PSK enrolment of {len(speakers)} speakers",
            seconds,
            {f"plain NumPy, {precision.__name__}": scaled},
            goal=goal,
            note=f"plain scaled from {len(chosen)} speakers; weights correlate {agreement:.4f}",
        )
    cold = min(_cold(path, speakers[:1]) for _ in range(3))
    yield figure("PSK enrolment of one speaker, model just loaded", 1000 * cold, "ms")
    warm = fastest(lambda: _enrol(subsystem, speakers[:1]))
    yield figure("PSK enrolment of one more speaker", 1000 * warm, "ms")

    many, what = isolated(enrol_many, path, listed, 10), f"PSK, {10 * len(speakers)} speakers"
    note = f"{many.result:.1f} s; the same speakers ten times"
    yield figure(f"{what}: time", many.result / seconds, "× a tenth's", most=10, note=note)
    yield figure(f"{what}: memory", many.gigabytes, "GB", most=2)


def _plain_glds(terms: np.ndarray, frames: np.ndarray) -> np.ndarray:
    variables = np.vstack([np.ones(len(frames), frames.dtype), frames.T])
    return (variables[terms[0]] * variables[terms[1]] * variables[terms[2]]).mean(axis=1)


def _glds(bench: Bench) -> Iterator[Row]:
    count = bench.size(100, 4)
    recordings = bench.frames(36, count * 500).reshape(count, 500, 36)
    terms = np.array(list(combinations_with_replacement(range(37), 3))).T
    fast, plain = partial(mean_monomials, order=3), partial(_plain_glds, terms)
    ours, theirs = (fastest(lambda f=f: list(compute.each(f, recordings))) for f in (fast, plain))
    error = np.abs(np.sort(fast(recordings[0])) - np.sort(plain(recordings[0]))).max()
    yield race(
        "GLDS expansion, order 3 of 36",
        ours,
        {"plain NumPy, float32": theirs},
        amount=count * 500,
        unit="frames/s",
        goal=10,
        note=f"recordings of 500 frames; values differ by at most {error:.1g}",
    )


def run(bench: Bench) -> Iterator[Row]:
    yield from _glds(bench)
    yield from _psk(bench)
