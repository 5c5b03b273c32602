"""Named score tables become figures with intervals: overall, by group, and pair by pair."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from supervox.corpus.recording import Recording
from supervox.errors import SupervoxError
from supervox.evaluation.bootstrap import Estimate, draw_speakers, miss_key, resample
from supervox.evaluation.conditions import Conditions, Factor
from supervox.evaluation.metrics import (
    DEFAULT_COSTS,
    AnyCosts,
    Floats,
    Metrics,
    det_curve,
    each_of,
    evaluate,
)
from supervox.evaluation.worst import worst
from supervox.scoring.costs import Costs

Row = dict[str, Any]
Baseline = str | Mapping[str, str] | None  # one system's name, or each system's own baseline
FEWEST_SPEAKERS = 5  # with target trials; resamples of fewer say nothing
EVERY_PAIR_UP_TO = 4  # systems
RESAMPLED = ("eer", "min_dcf", "act_dcf", "min_dcf_raw", "act_dcf_raw", "cllr")
# Scores pass for likelihood ratios if, as they stand, they keep this share of the information
# (1 − Cllr) that the best calibration would give them.
CALIBRATED = 0.75


@dataclass(frozen=True, slots=True)
class Result:
    """The figures of one set of trials."""

    metrics: Metrics
    estimates: dict[str, Estimate]
    speakers: int | None  # those with target trials
    borrowed: str | None = None  # the class that a group lacked, and took from all the trials

    def row(self) -> Row:
        return asdict(self.metrics) | _flat(self.estimates) | {"speakers": self.speakers}


@dataclass(frozen=True, slots=True)
class System:
    name: str
    scores: Floats
    labels: NDArray[np.bool_]
    llr: bool  # whether the scores are read as likelihood ratios
    overall: Result
    groups: dict[tuple[str, str], Result]  # by factor and group
    worst: dict[str, list[Row]]
    fingerprint: str | None


@dataclass(frozen=True, slots=True)
class Comparison:
    """Rows are flat and fit for JSON. A figure `x` has its 95% interval in `x_low` and `x_high`,
    which are None where speakers are unknown or too few."""

    costs: tuple[Costs, ...]
    false_accepts: tuple[float, ...]
    resamples: int
    systems: list[System] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was left out, and why

    def rows(self) -> list[Row]:
        """One row for each system."""
        return [{"system": s.name, **s.overall.row(), "llr": s.llr} for s in self.systems]

    def groups(self) -> dict[str, list[Row]]:
        """For each factor, such as gender, one row for each group and system."""
        factors: dict[str, list[Row]] = {}
        for key in dict.fromkeys(key for system in self.systems for key in system.groups):
            factors.setdefault(key[0], []).extend(
                {"group": key[1], "system": s.name, **result.row(), "borrowed": result.borrowed}
                for s in self.systems
                if (result := s.groups.get(key))
            )
        return factors

    def differences(self, baseline: Baseline = None) -> list[Row]:
        """`system` minus `baseline`: for every pair, against one system, or each against its own.

        Intervals are paired, and exist only between systems that scored the same trials.
        """
        pairs: Iterable[tuple[System, System]] = combinations(self.systems, 2)
        if baseline is not None:
            named = {system.name: system for system in self.systems}
            bases = dict.fromkeys(named, baseline) if isinstance(baseline, str) else baseline
            if unknown := {*bases, *bases.values()} - named.keys():
                raise SupervoxError(f"{min(unknown)!r} is not one of the systems")
            pairs = [(named[base], named[name]) for name, base in bases.items() if name != base]
        rows = []
        for base, system in pairs:
            paired, theirs = system.fingerprint == base.fingerprint, base.overall.estimates
            gaps = {
                key: ours - (theirs[key] if paired else Estimate(theirs[key].value))
                for key, ours in system.overall.estimates.items()
            }
            rows.append({"system": system.name, "baseline": base.name, **_flat(gaps)})
        return rows

    def chosen_differences(self, baseline: Baseline = None) -> list[Row]:
        """Those worth showing: unless told, every pair of a few systems, or all from the first."""
        many = len(self.systems) > EVERY_PAIR_UP_TO
        return self.differences(baseline or (self.systems[0].name if many else None))


def compare(
    tables: Mapping[str, pl.DataFrame] | Iterable[tuple[str, pl.DataFrame]],
    *,
    recordings: Sequence[Recording] | None = None,
    enrollments: Mapping[str, Sequence[str]] | None = None,
    costs: AnyCosts = DEFAULT_COSTS,
    llr: bool | Collection[str] | None = None,
    false_accepts: Sequence[float] = (0.01, 0.001),
    details: bool = True,
    resamples: int = 1000,
    seed: int = 0,
) -> Comparison:
    """Evaluate tables like those of `read_scores`, one at a time.

    `llr` says whether, or whose, scores are likelihood ratios; by default Cllr decides.
    `details` adds the figures by group and the worst trials and speakers.
    """
    comparison = Comparison(each_of(costs), tuple(false_accepts), resamples)
    notes: list[str] = []
    seconds: dict[Recording, float] = {}
    for name, table in tables.items() if isinstance(tables, Mapping) else tables:
        if "label" not in table.columns:
            raise SupervoxError(f"{name}: has no labels; give the key with --trials")
        conditions = Conditions(name, table, recordings, enrollments)
        del table  # the conditions hold it, sorted
        measure = _Measurer(comparison, conditions, seed)
        try:
            overall = measure(slice(None))
        except SupervoxError as error:
            raise SupervoxError(f"{name}: {error}") from error
        groups: dict[tuple[str, str], Result] = {}
        for factor in conditions.factors(seconds) if details else ():
            groups |= dict(measure.by(factor))
        calibrated = 1 - overall.metrics.cllr >= CALIBRATED * (1 - overall.metrics.min_cllr)
        if llr is not None:
            calibrated = llr if isinstance(llr, bool) else name in llr
        comparison.systems.append(
            System(
                name,
                measure.scores,
                measure.labels,
                calibrated,
                overall,
                groups,
                worst(conditions) if details else {},
                conditions.fingerprint,
            )
        )
        notes += conditions.notes
        del conditions, measure  # before the next table is read
    if len({(s.fingerprint, len(s.scores)) for s in comparison.systems}) > 1:
        notes.append("The systems did not all score the same trials, so not all can be paired.")
    comparison.notes.extend(dict.fromkeys(notes))
    return comparison


class _Measurer:
    """Measures any subset of one system's trials, under the same draws of speakers."""

    def __init__(self, settings: Comparison, conditions: Conditions, seed: int) -> None:
        self.settings, self.conditions = settings, conditions
        self.scores = conditions.table["score"].cast(pl.Float64).to_numpy()
        self.labels = conditions.table["label"].to_numpy()
        self.draws = draw_speakers(len(conditions.speakers), settings.resamples, seed)

    def __call__(self, chosen: slice | NDArray[np.bool_], borrowed: str | None = None) -> Result:
        scores, labels = self.scores[chosen], self.labels[chosen]
        costs, rates = self.settings.costs, self.settings.false_accepts
        metrics, curve = evaluate(scores, labels, costs=costs), det_curve(scores, labels)
        values = {key: getattr(metrics, key) for key in RESAMPLED}
        values |= {miss_key(rate): float(curve.miss_at(rate)) for rate in rates}
        estimates = {key: Estimate(value) for key, value in values.items()}
        if self.conditions.sides is None:
            return Result(metrics, estimates, None, borrowed)
        sides = self.conditions.sides[:, chosen]
        speakers = len(np.unique(sides[0][labels]))
        if speakers >= FEWEST_SPEAKERS:
            estimates = resample(
                values, scores, labels, sides, self.draws, costs=costs, false_accepts=rates
            )
        else:
            self.conditions.notes.append(
                f"Results or groups with target trials of under {FEWEST_SPEAKERS} speakers have "
                "no interval."
            )
        return Result(metrics, estimates, speakers, borrowed)

    def by(self, factor: Factor) -> Iterator[tuple[tuple[str, str], Result]]:
        for code, group in enumerate(factor.groups):
            chosen, borrowed = factor.of_trial == code, None
            if chosen.all() or not chosen.any():
                continue
            for name, kind in (("targets", self.labels), ("non-targets", ~self.labels)):
                if not (chosen & kind).any():
                    chosen, borrowed = chosen | kind, name
            yield (factor.name, group), self(chosen, borrowed)


def _flat(estimates: Mapping[str, Estimate]) -> Row:
    row: Row = {}
    for key, estimate in estimates.items():
        row[key], (row[f"{key}_low"], row[f"{key}_high"]) = estimate.value, estimate.interval()
    return row
