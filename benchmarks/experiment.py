"""`supervox experiment lee`, report included, against its three systems run apart.

Apart, each system is `train`, `score` and `evaluate` with an empty cache of its own.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench
from benchmarks.rows import Row, figure


def run(bench: Bench) -> Iterator[Row]:
    runs, corpus = map(bench.system, ["gmm-ubm", "glds", "psk"]), bench.corpus
    apart = sum(each.train.seconds + each.score.seconds + each.evaluate.seconds for each in runs)
    lee = partial(
        bench.cold,
        *("experiment", "lee", "--background", corpus.background),
        *("--recordings", corpus.evaluation, "--trials", corpus.trials, "-o", bench.folder / "lee"),
    )
    cold = lee()
    yield figure("`lee`, cold", cold.seconds, "s", note=f"{cold.gigabytes:.2f} GB")
    yield figure(
        "`lee`, cold", cold.seconds / apart, "× apart", most=0.7, note=f"{apart:.0f} s apart"
    )
    yield figure("`lee`, again", lee().seconds, "s")
