"""Factor analysis from statistics: an EM step, scoring, and a step at the size of Kenny et al.

The EM step includes the tables, the E step and the M step, and updates no variances. Ours starts
from statistics in memory; Kaldi's from frames and pruned posteriors in the page cache, and it
reads and writes its model and sums. Scoring runs from the tests' statistics and enrolled speakers
to all the scores, with each test's channel estimated once; the peers run on one process a core.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import in_peer, kaldi, peers
from benchmarks.bench import Bench
from benchmarks.rows import Row, figure, race
from benchmarks.timing import fastest, isolated, once
from supervox import compute
from supervox.compute.arrays import Arrays, join, take
from supervox.compute.cache import Cache
from supervox.gmm.mixture import GMM
from supervox.methods import subspace, summaries
from supervox.methods.background import Background, Excerpt
from supervox.methods.jfa import Jfa
from supervox.methods.jfa.factors import Factors
from supervox.methods.jfa.settings import JfaSettings
from supervox.methods.subspace import Subspace

_FRAMES = 500  # of each recording


def _recordings(bench: Bench, count: int) -> np.ndarray:
    return bench.frames(26, count * _FRAMES).reshape(count, _FRAMES, 26)


def _statistics(ubm: GMM, recordings: np.ndarray) -> Arrays:
    return join(list(compute.each(summaries.statistics(ubm, 1), recordings)))


def _kaldi_step(bench: Bench, ubm: GMM, recordings: np.ndarray, rank: int) -> float | None:
    if not (tools := kaldi.find(bench.folder)):
        return None
    tools.write_gmm("ubm", ubm)
    tools.write_frames("frames", recordings)
    tools.prepare_extractor("ubm", "frames", rank)
    step = partial(
        tools.train_extractor,
        "frames",
        accumulate="--update-variances=false",
        update="--diagonalize=false --gaussian-min-count=1",
    )
    return once(step)


def _em_step(bench: Bench) -> Row:
    count, gaussians, rank = bench.size((600, 2048, 100), (200, 64, 20))
    ubm, recordings = bench.ubm(gaussians, 26), _recordings(bench, count)
    statistics, start = _statistics(ubm, recordings), Subspace.random(ubm.means.shape, rank, 0)
    shards = [take(statistics, slice(row, row + 128)) for row in range(0, count, 128)]

    def step() -> Subspace:
        sums = compute.total(partial(subspace.expect, Subspace(**start.arrays)), shards)
        return subspace.maximise(sums, offset=False, ridge=1.0)

    what = f"EM step, {count} recordings, {gaussians:,} × 26, rank {rank}"
    return race(what, fastest(step), {"Kaldi": _kaldi_step(bench, ubm, recordings, rank)}, goal=4)


def _scoring(bench: Bench) -> Iterator[Row]:
    count, gaussians = bench.size((200, 512), (20, 64))
    ubm, rank = bench.ubm(gaussians, 26), 25
    statistics, shape = _statistics(ubm, _recordings(bench, 2 * count)), ubm.means.shape
    channel, voices = Subspace.random(shape, rank, 0), Subspace.random(shape, 0, 0)
    factors = Factors(np.ones(1), [channel], voices, np.full(shape, 0.25, np.float32))
    linear, integrated = (
        Jfa(JfaSettings(scoring=scoring, learn_variances=False), ubm, factors.arrays)
        for scoring in ("linear", "integrated")
    )
    templates = linear.enrol([take(statistics, [row]) for row in range(count, 2 * count)])
    tests = take(statistics, slice(count))
    batches = [take(tests, slice(b[0], b[-1] + 1)) for b in compute.batches(range(count), 64)]

    def score(method: Jfa) -> np.ndarray:
        done = compute.each(lambda batch: method.score(templates, method.prepare(batch)), batches)
        return np.hstack(list(done))

    loadings = channel.loadings[:, :, :-1].reshape(-1, rank)
    data = tests | {"offsets": templates["offset"], "loadings": loadings}
    data = {name: array.astype(np.float64) for name, array in data.items()}
    results = {
        "bob, batched": peers.call("bob", in_peer.bob_linear, **data),
        "SIDEKIT": peers.call("sidekit", in_peer.sidekit_linear, **data),
    }
    errors = [np.abs(score(linear) - each["scores"]).max() for each in results.values() if each]
    sizes = f"{gaussians} × 26, rank {rank}, {count} × {count}"
    yield race(
        f"Linear scoring, {sizes}",
        fastest(partial(score, linear)),
        {name: result and result["seconds"] for name, result in results.items()},
        amount=count**2,
        unit="trials/s",
        goal=20,
        note=f"scores differ by at most {max(errors):.1g}" if errors else "",
    )
    rate = count**2 / fastest(partial(score, integrated))
    yield figure(f"Integrated scoring, {sizes}", rate, "trials/s")


def large_step(folder: str, count: int, rank: int) -> float:
    """Seconds for one JFA iteration, once the statistics are in the disk cache."""
    ubm, pool = GMM(**np.load(f"{folder}/ubm.npz")), np.load(f"{folder}/frames.npy")

    def frames(index: int) -> np.ndarray:
        return pool[np.random.default_rng(index).integers(len(pool), size=_FRAMES // 2)]

    excerpts = [Excerpt(str(i), partial(frames, i), _FRAMES // 2, i // 8) for i in range(count)]
    method = Jfa(JfaSettings(rank=rank, iterations=1), ubm, {})
    background = Background(excerpts, Cache(Path(folder)), method.summariser())
    with compute.using():
        background.total(lambda _, speakers: len(speakers))
        return once(lambda: method.train(background, 0))


def run(bench: Bench) -> Iterator[Row]:
    yield _em_step(bench)
    yield from _scoring(bench)
    count, gaussians, rank = bench.size((12_000, 2048, 200), (300, 64, 20))
    np.savez(bench.folder / "ubm.npz", **bench.ubm(gaussians, 26).arrays)
    np.save(bench.folder / "frames.npy", bench.frames(26, 100_000))
    done = isolated(large_step, bench.folder, count, rank)
    what = f"JFA EM step, {count:,} recordings, {gaussians:,} × 26, rank {rank}"
    yield figure(f"{what}: time", done.result, "s", note="statistics stream from the disk cache")
    yield figure(f"{what}: memory", done.gigabytes, "GB", most=3)
