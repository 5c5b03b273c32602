"""Error rates of random trials, one in a hundred a target.

From arrays in memory, we give the EER, Cllr, minCllr and both DCFs; llreval gives the first three,
from scores that are already split by label. The command's figures include reading the file.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

import supervox
from benchmarks.bench import Bench
from benchmarks.rows import Row, figure, race
from benchmarks.timing import fastest


def run(bench: Bench) -> Iterator[Row]:
    count, random = bench.size(10_000_000, 100_000), np.random.default_rng(0)
    labels = random.random(count) < 0.01
    scores = random.normal(np.where(labels, 4.5, -4.5), 3)
    targets, nontargets = scores[labels], scores[~labels]
    ours = fastest(lambda: supervox.evaluate(scores, labels))
    others = {"llreval": fastest(lambda: tarnon_2_eer_cllr_mincllr(targets, nontargets))}
    yield race(f"Metrics of {count:,} trials", ours, others, amount=count, unit="trials/s", goal=2)

    path, row = bench.folder / "scores.tsv", pl.int_range(count)
    pl.LazyFrame({"score": scores, "label": labels}).select(
        enrol=pl.format("speaker-{}", row // 10_000),
        test=pl.format("recording-{}", row % 10_000),
        score="score",
        label=pl.when("label").then(pl.lit("target")).otherwise(pl.lit("nontarget")),
    ).sink_csv(path, separator="\t", float_precision=6)
    done = bench.cold("evaluate", path)
    yield figure("`supervox evaluate`: time", done.seconds, "s")
    yield figure("`supervox evaluate`: memory", done.gigabytes, "GB", most=2)
