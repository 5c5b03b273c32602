"""A model's cohorts and calibrations, made anew from a user's own labelled recordings.

The UBMs and subspaces stay as they are, so speakers' stored summaries hold for the result.
"""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from supervox import __version__, compute
from supervox.compute import cache
from supervox.corpus.lists import ListSource, read_recordings
from supervox.corpus.recording import Recording
from supervox.errors import SupervoxError, SupervoxWarning
from supervox.frontend import store
from supervox.frontend.store import Features
from supervox.model import folds
from supervox.model.cohort import Cohort
from supervox.model.ensemble import Condition, Ensemble
from supervox.model.model import Model, Provenance
from supervox.model.population import Population
from supervox.model.subsystem import GENDERS
from supervox.model.training import list_name, read_population
from supervox.model.validation import Share, Validation, validate


@dataclass(frozen=True)
class Adaptation:
    """The adapted `model`, with the held-out trials that calibrated it."""

    model: Model
    original: Model
    shares: list[Share]
    sided: bool

    def validate(self, *, jobs: int | None = None, cluster: Any = None) -> Validation:
        """Score the held-out trials before and after."""
        with compute.using(jobs=jobs, cluster=cluster), cache.job():
            return validate(self.original, self.shares, sided=self.sided)


def calibrate(model: Model, recordings: ListSource, **options: Any) -> Model:
    """A copy of `model` for the population and conditions of `recordings`; see `adapt`."""
    return adapt(model, recordings, **options).model


def adapt(
    model: Model,
    recordings: ListSource,
    *,
    test_side: ListSource | None = None,
    files_are_sessions: bool = False,
    channel: int | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
    cluster: Any = None,
) -> Adaptation:
    """With `test_side`, those recordings are only tested, and `recordings` are only enrolled."""
    lists = [recordings] if test_side is None else [recordings, test_side]
    listed = [_listed(model, source, channel, files_are_sessions) for source in lists]
    settings = msgspec.structs.replace(
        model.recipe.calibration, files_are_sessions=files_are_sessions
    )
    with compute.using(jobs=jobs, cluster=cluster), cache.job() as folder:
        sides = [_read(model, side, folder, skip_bad) for side in listed]
        population = Population([features for side in sides for features in side.features])
        try:
            on_test_side = None if test_side is None else _test_keys(*sides)
            planned = folds.plan(population, settings, model.recipe.seed, on_test_side)
            ensembles, shares = _refit(model, population, planned, sided=test_side is not None)
        except SupervoxError as error:
            raise SupervoxError(f"{' and '.join(map(list_name, lists))}: {error}") from error
    named = zip(lists, sides, strict=True)
    origin = " against ".join(f"{Path(list_name(n)).name} ({s.describe()})" for n, s in named)
    provenance = Provenance(model.provenance.trained_on, f"calibrated on {origin}", __version__)
    sketches = np.concatenate([model.sketches, population.sketches])
    adapted = replace(model, ensembles=ensembles, provenance=provenance, sketches=sketches)
    return Adaptation(adapted, model, shares, test_side is not None)


def _listed(
    model: Model, source: ListSource, channel: int | None, files_are_sessions: bool
) -> list[Recording]:
    """Refuse what the list alone shows, before any audio is decoded."""
    recordings, name = read_recordings(source, channel=channel), list_name(source)
    model.require_own_kind(recordings)
    for recording in recordings:
        if not recording.speaker:
            raise SupervoxError(
                f"{name}: {recording.id} has no speaker, and calibration needs every recording's; "
                "add a `speaker` column, or use folders SPEAKER/SESSION/FILE"
            )
    if not files_are_sessions and not any(recording.session for recording in recordings):
        raise SupervoxError(
            f"{name}: names no sessions, and targets within one session overstate the evidence; "
            "add a `session` column, or pass --files-are-sessions if each file is its own occasion"
        )
    return recordings


def _read(
    model: Model, recordings: Sequence[Recording], folder: cache.Cache, skip_bad: bool
) -> Population:
    wanted = {source for ensemble in model.ensembles for source in ensemble.sources}
    found = read_population(recordings, wanted, folder, skip_bad).features
    first = model.ensembles[0]
    try:
        first.subsystems[0].frames(found[0].statics(first.sources[0]))
    except SupervoxError as error:
        raise SupervoxError(f"{found[0].recording.path}: {error}") from error
    cause = "the model was trained or calibrated on it, which would bias the ratios"
    known = {
        features.recording.id: f"{features.recording.path}: {cause}"
        for features in found
        if model.in_background(features.speech)
    }
    if len(known) == len(found):
        raise SupervoxError(
            f"{next(iter(known.values()))}; the whole list is in the model's own background, "
            "so start from a model that has not heard it"
        )
    store.report([], known, skip_bad)
    return Population([features for features in found if features.recording.id not in known])


def _test_keys(enrolled: Population, tested: Population) -> set[str]:
    keys = {features.key for features in tested.features}
    for features in enrolled.features:
        if features.key in keys:
            raise SupervoxError(f"{features.recording.path} is on both sides; list it on one")
    return keys


def _refit(
    model: Model, population: Population, planned: Sequence[folds.Fold], *, sided: bool
) -> tuple[list[Ensemble], list[Share]]:
    """Every ensemble keeps its place, but only those that the user's audio reaches can score."""
    ensembles = [replace(ensemble, calibrations={}) for ensemble in model.ensembles]
    shares, failure = [], SupervoxError("the recordings are too short to give calibration trials")
    conditions = _conditions(planned)
    for index, ensemble in enumerate(model.ensembles):
        own = [condition for condition in conditions if _ensemble_for(model, condition) == index]
        if not own:
            continue
        narrow = any("narrow" in condition for condition in own)
        members = [
            (features, speaker)
            for features, speaker in zip(population.features, population.speakers, strict=True)
            if narrow or features.speech.bandwidth != "narrow"
        ]
        without = partial(_with_cohorts, ensemble, members, model.recipe.seed)
        kept = [part for fold in planned if (part := _restricted(fold, own))]
        trials = folds.score_folds(kept, without)
        try:
            calibrations = folds.calibrations(trials, sided=sided)
        except SupervoxError as error:
            failure = error
            continue
        ensembles[index] = replace(without(frozenset()), calibrations=calibrations)
        shares.append(Share(ensemble, kept, trials, list(calibrations)))
    if not shares:
        raise failure
    for condition in conditions:
        if not any(condition in share.conditions for share in shares):
            message = f"too few speakers give trials of {' against '.join(condition)} audio"
            warnings.warn(f"{message}, so the model will refuse it", SupervoxWarning, stacklevel=3)
    return ensembles, shares


def _conditions(planned: Sequence[folds.Fold]) -> list[Condition]:
    found: set[Condition] = set()
    for fold in planned:
        sides = ({clip.bandwidth for clip in clips} for clips in (fold.enrolments, fold.tests))
        found.update(product(*sides))  # type: ignore[arg-type]
    return sorted(found)


def _ensemble_for(model: Model, condition: Condition) -> int:
    """The one that scores this pair today; for a new pair, the one whose rate suits."""
    if route := model.route(*condition):
        return route[0]
    rates = [ensemble.rate for ensemble in model.ensembles]
    return rates.index(min(rates) if "narrow" in condition else max(rates))


def _restricted(fold: folds.Fold, conditions: Collection[Condition]) -> folds.Fold | None:
    """Only the trials of these conditions, and the clips that they use."""
    sides = fold.enrolments, fold.tests
    first, second = (
        np.array([clip.bandwidth for clip in clips])[rows]
        for clips, rows in zip(sides, fold.pairs, strict=True)
    )
    kept = np.any([(first == a) & (second == b) for a, b in conditions], axis=0)
    if not kept.any():
        return None
    used, pairs = zip(*(np.unique(r[kept], return_inverse=True) for r in fold.pairs), strict=True)
    enrolments, tests = ([clips[i] for i in rows] for clips, rows in zip(sides, used, strict=True))
    return replace(fold, enrolments=enrolments, tests=tests, pairs=pairs)


def _with_cohorts(
    ensemble: Ensemble, members: Sequence[tuple[Features, int]], seed: int, without: frozenset[int]
) -> Ensemble:
    """Cohorts from the members who are not held out, made up to size from the old cohorts."""
    population = Population([features for features, speaker in members if speaker not in without])
    if not population.features:
        return ensemble
    subsystems = []
    for subsystem in ensemble.subsystems:
        whole, branches = population.background(subsystem.recipe.frontend, ensemble.rate), []
        for index, old in enumerate(subsystem.branches):
            own = replace(whole, gender=GENDERS[index] if len(subsystem.branches) > 1 else None)
            branches.append(
                Cohort.build(old.settings, old.method, own, seed, old) if len(own.rows) else old
            )
        subsystems.append(replace(subsystem, branches=branches))
    return replace(ensemble, subsystems=subsystems)
