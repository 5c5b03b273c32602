"""Trial lists, and the recordings that they name."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from supervox.compute.files import replacing
from supervox.corpus.recording import Recording

TrialSource = str | os.PathLike[str] | pl.DataFrame | Iterable[tuple]


@dataclass(frozen=True, slots=True)
class TrialPlan:
    """Trials as indices, so that each recording and each enrolment is prepared once."""

    recordings: list[Recording]
    models: list[tuple[int, ...]]
    model: np.ndarray
    test: np.ndarray


def read_trials(source: TrialSource) -> pl.DataFrame:
    """Columns `enrol`, `test`, `label` if there are labels, and `line`."""
    if isinstance(source, str | os.PathLike):
        table = pl.read_csv(source, separator="\t", infer_schema=False)
    elif isinstance(source, pl.DataFrame):
        table = source
    else:
        rows = list(source)
        table = pl.DataFrame(rows, ["enrol", "test", "label"][: len(rows[0])], orient="row")
    if table.schema.get("label") == pl.String:
        table = table.with_columns(pl.col("label") == "target")
    return table.with_columns(line=pl.int_range(2, pl.len() + 2, dtype=pl.UInt32))


def write_trials(path: str | os.PathLike[str], trials: pl.DataFrame) -> None:
    """Write a tab-separated trial list."""
    if "label" in trials.columns:
        words = {True: "target", False: "nontarget"}
        trials = trials.with_columns(pl.col("label").replace_strict(words))
    with replacing(path) as temporary:
        trials.drop("line", strict=False).write_csv(temporary, separator="\t")


def resolve_trials(
    trials: pl.DataFrame,
    recordings: Sequence[Recording],
    enrollments: Mapping[str, Sequence[str]] | None = None,
    *,
    name: str = "trials",
) -> TrialPlan:
    """Find the recordings that the trials name."""
    by_id = {r.id: r for r in recordings}
    used: dict[str, int] = {}
    models: dict[tuple[int, ...], int] = {}
    model, test = [], []
    for enrol, probe in trials.select("enrol", "test").rows():
        ids = (enrollments or {}).get(enrol, [enrol])
        members = tuple(used.setdefault(i, len(used)) for i in ids)
        model.append(models.setdefault(members, len(models)))
        test.append(used.setdefault(probe, len(used)))
    return TrialPlan([by_id[i] for i in used], list(models), np.array(model), np.array(test))
