"""Score files."""

import os
from typing import Literal

import polars as pl

from supervox.corpus.trials import read_trials, write_trials

Form = Literal["supervox", "kaldi", "voxsrc", "nist"]


def read_scores(
    path: str | os.PathLike[str], *, key: str | os.PathLike[str] | pl.DataFrame | None = None
) -> pl.DataFrame:
    """Columns `enrol`, `test`, `score`, and `label` where the file or the key has it."""
    scores = read_trials(path).drop("line").with_columns(pl.col("score").cast(pl.Float64))
    if key is not None:
        scores = scores.drop("label", strict=False).join(
            read_trials(key).drop("line"), on=["enrol", "test"], maintain_order="left"
        )
    return scores


def write_scores(
    path: str | os.PathLike[str], scores: pl.DataFrame, *, form: Form = "supervox"
) -> None:
    """Write scores in trial order."""
    write_trials(path, scores.select(c for c in ("enrol", "test", "score", "label") if c in scores))
