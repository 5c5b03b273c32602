"""GMM-UBM trials: 50 speakers against 50 tests of 1,000 frames, 1,024 × 36, the top 5 Gaussians.

Both sides start from enrolled speakers and frames, and select Gaussians once a test. Kaldi scores
one model a process, so it is also shown less the time that those processes take with no frames.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import kaldi
from benchmarks.bench import Bench
from benchmarks.rows import Row, figure, race
from benchmarks.timing import CORES, fastest
from supervox import compute
from supervox.compute.arrays import ragged, take
from supervox.gmm.adaptation import adapt
from supervox.gmm.mixture import GMM
from supervox.methods.gmm_ubm import GmmUbm, GmmUbmSettings


def _kaldi(
    tools: kaldi.Kaldi, models: list[GMM], tests: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """Seconds, the seconds of start-up within them, and scores. The first model is the UBM."""
    for index, model in enumerate(models):
        tools.write_gmm(f"{index}.gmm", model)

    def score(frames: np.ndarray) -> float:
        tools.write_frames("tests", frames)
        select = "gmm-gselect --n=5 0.gmm ark:tests.JOB.ark ark:JOB.best"
        # Each core takes some models and all the tests, so that each model is loaded once.
        gather = f"cat {kaldi.every('JOB.best')} > best; cat {kaldi.every('tests.JOB.ark')} > tests"
        script = f"""
            for model in $(seq JOB {CORES} {len(models) - 1}); do
                gmm-global-get-frame-likes --average --gselect=ark,o:best $model.gmm \
                    ark:tests ark,t:$model.txt
            done
        """
        return fastest(lambda: (tools.each(select), tools.run(gather), tools.each(script)))

    start_up, seconds = score(tests[:CORES, :1]), score(tests)
    tables = [(tools.folder / f"{index}.txt").read_text() for index in range(len(models))]
    likes = np.array([[float(line.split()[1]) for line in sorted(t.splitlines())] for t in tables])
    return seconds, start_up, likes[1:] - likes[0]


def run(bench: Bench) -> Iterator[Row]:
    count, ubm = bench.size(50, 8), bench.ubm(1024, 36)
    enrolments, tests = bench.frames(36, 2 * count * 1000).reshape(2, count, 1000, 36)
    method = GmmUbm(GmmUbmSettings(), ubm, {})
    templates = method.enrol([method.summariser()(frames) for frames in enrolments])
    batches = [{"frames": ragged(list(batch))} for batch in compute.batches(tests, 64)]

    def score() -> np.ndarray:
        return np.hstack(list(compute.each(partial(method.score, templates), batches)))

    rate = partial(race, seconds=fastest(score), amount=count**2, unit="trials/s")
    if tools := kaldi.find(bench.folder):
        relevance = method.settings.relevance
        speakers = [adapt(ubm, ubm.statistics(frames), relevance) for frames in enrolments]
        seconds, start_up, scores = _kaldi(tools, [ubm, *speakers], tests)
        note = f"scores differ by at most {np.abs(scores - score()).max():.1g}"
        yield rate("Trials", peers={"Kaldi": seconds}, goal=20, note=note)
        yield rate("Trials, less Kaldi's start-up", peers={"Kaldi": seconds - start_up})
    else:
        yield rate("Trials", peers={"Kaldi": None}, goal=20)
    one = partial(method.score, take(templates, [0]), take(batches[0], [0]))
    with compute.using():
        seconds = fastest(one)
    yield figure("One trial", 1000 * seconds, "ms")
