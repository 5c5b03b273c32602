"""What adapting a model gained, on speakers whom its cohort and calibration had not seen."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from supervox.corpus.recording import Recording
from supervox.corpus.trials import write_trials
from supervox.errors import SupervoxError
from supervox.evaluation.comparison import Comparison, compare
from supervox.model import folds
from supervox.model.ensemble import Condition, Ensemble
from supervox.model.model import Model
from supervox.scoring import calibration

FILES = ("before.tsv", "after.tsv", "clips.tsv", "report.html")
_BEFORE = {
    "ratios": "Before: the original model's likelihood ratios.",
    "partly refused": "Before: the original model's likelihood ratios, for only those trials "
    "whose bandwidths it accepts. It refuses the others.",
    "raw": "Before: raw scores, since the original model is not calibrated. Their Cllr is the "
    "cost of mistaking them for likelihood ratios.",
    "refused": "Before: raw scores, since the original model refuses audio of this bandwidth. "
    "Their Cllr is the cost of mistaking them for likelihood ratios.",
}
_AFTER = (
    "After: each fold of speakers is scored with a cohort and a calibration made from the other "
    "folds. The saved model is made from all of them."
)


@dataclass(frozen=True)
class Share:
    """The trials that fell to one ensemble."""

    original: Ensemble
    planned: Sequence[folds.Fold]
    trials: folds.FoldTrials  # scored with the adapted cohorts
    conditions: list[Condition]  # those that were calibrated


@dataclass(frozen=True)
class Validation:
    """Score tables over clips of the recordings. `before_kind` says what the first one holds."""

    before: pl.DataFrame
    after: pl.DataFrame
    before_kind: str  # ratios, partly refused, raw or refused
    clips: dict[str, folds.Clip]

    @cached_property
    def comparison(self) -> Comparison:
        recordings = [
            Recording(name, own.path, own.speaker, own.session, own.gender, None, ((0, c.seconds),))
            for name, c in self.clips.items()
            for own in [c.recordings[0].recording]
        ]
        raw = self.before_kind in ("raw", "refused")
        tables = {"before (raw scores)" if raw else "before": self.before, "after": self.after}
        return compare(tables, recordings=recordings, llr=None if raw else True)

    @property
    def notes(self) -> list[str]:
        seconds = [clip.seconds for clip in self.clips.values()]
        lengths = (
            f"The trials are between clips of the recordings, with {min(seconds):.1f} to "
            f"{max(seconds):.1f} s of speech (median {np.median(seconds):.1f} s)."
        )
        return [_BEFORE[self.before_kind], _AFTER, lengths]

    def figures(self) -> dict[str, Any]:
        before, after = self.comparison.rows()
        return {"before": before | {"scores": self.before_kind}, "after": after}

    def write(self, folder: str | os.PathLike[str], notes: Sequence[str] = ()) -> None:
        """Write the `FILES`. The report opens with `notes`."""
        from supervox.evaluation.report import write_report

        clips = [
            {
                "id": name,
                "speaker": clip.recordings[0].recording.speaker,
                "session": clip.recordings[0].recording.session,
                "recordings": " ".join(features.recording.id for features in clip.recordings),
                "from": round(clip.start, 4),
                "to": round(clip.stop, 4),
                "seconds": clip.seconds,
            }
            for name, clip in self.clips.items()
        ]
        *paths, page = (Path(folder, name) for name in FILES)
        tables = self.before, self.after, pl.DataFrame(clips, infer_schema_length=None)
        for path, table in zip(paths, tables, strict=True):
            write_trials(path, table)
        write_report(page, self.comparison, title="Calibration report", notes=[*notes, *self.notes])


def validate(model: Model, shares: Sequence[Share], *, sided: bool) -> Validation:
    """`model` is the original."""
    clips: dict[str, folds.Clip] = {}
    table = pl.concat([_scored(model, share, clips, sided) for share in shares])
    table = table.filter(pl.col("after").is_not_nan())
    if table["label"].n_unique() < 2:
        raise SupervoxError("too few speakers to test a calibration on some and fit it on others")
    accepted = table.filter(pl.col("before").is_not_nan())
    if accepted["label"].n_unique() == 2:
        kind = "ratios" if len(accepted) == len(table) else "partly refused"
        before = _scores(accepted, "before")
    else:
        kind, before = "refused" if model.calibrated else "raw", _scores(table, "raw")
    return Validation(before, _scores(table, "after"), kind, clips)


def _scores(table: pl.DataFrame, column: str) -> pl.DataFrame:
    return table.select("enrol", "test", pl.col(column).alias("score"), "label", "bandwidths")


def _scored(model: Model, share: Share, clips: dict[str, folds.Clip], sided: bool) -> pl.DataFrame:
    """A row a trial, with NaN where there is no ratio. The clips are named into `clips`."""
    trials, seconds = share.trials, share.trials.held_out.seconds
    original = folds.score_folds(share.planned, lambda _: share.original).held_out.scores
    before, after = np.full((2, len(original)), np.nan)
    for condition in share.conditions:
        own = (trials.bandwidths == condition).all(axis=1)
        if model.calibrated and model.route(*condition):
            before[own] = share.original.fuse(original[own], condition, *seconds[own].T)
        alike = own if sided else own | (trials.bandwidths == condition[::-1]).all(axis=1)
        after[own] = _cross_fitted(trials, alike)[own]
    sides: tuple[list[str], list[str]] = [], []
    for fold in share.planned:
        for ids, used, rows in zip(sides, (fold.enrolments, fold.tests), fold.pairs, strict=True):
            names = [f"{c.recordings[0].recording.id}#{n}" for n, c in enumerate(used, len(clips))]
            clips.update(zip(names, used, strict=True))
            ids += (names[row] for row in rows.tolist())
    return pl.DataFrame(
        {
            "enrol": sides[0],
            "test": sides[1],
            "label": trials.held_out.targets,
            "bandwidths": [" against ".join(pair) for pair in trials.bandwidths.tolist()],
            "raw": original.mean(axis=1),
            "before": before,
            "after": after,
        }
    )


def _cross_fitted(trials: folds.FoldTrials, chosen: np.ndarray) -> np.ndarray:
    """The chosen trials' ratios, each from a calibration that was fitted on the other folds."""
    ratios = np.full(len(chosen), np.nan)
    for fold in np.unique(trials.fold[chosen]):
        rows = chosen & (trials.fold == fold)
        own, others = trials.held_out.where(rows), trials.held_out.where(chosen & ~rows)
        if others.target_speakers and others.impostor_pairs:
            try:
                ratios[rows] = calibration.fit(others).ratios(own.scores, *own.seconds.T)
            except SupervoxError:  # the other folds' scores tell nothing, so neither do these
                ratios[rows] = 0
    return ratios
