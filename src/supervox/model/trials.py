"""Scoring a trial list, in blocks whose memory does not grow with the list."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from supervox import compute
from supervox.compute import cache
from supervox.compute.arrays import Arrays, join, take
from supervox.compute.simd import LANES
from supervox.corpus.lists import ListSource, read_enrollments, read_recordings
from supervox.corpus.trial_plan import TrialPlan, resolve_trials
from supervox.corpus.trials import TrialSource, read_trials
from supervox.errors import SupervoxError, SupervoxWarning
from supervox.frontend import store
from supervox.frontend.pipeline import BANDWIDTHS, Speech
from supervox.frontend.store import Features
from supervox.model.ensemble import Condition, Ensemble
from supervox.model.model import Model
from supervox.model.speakers import common_bandwidth, distinct

# When the templates pass this size, the tests are scored against them and they are dropped.
_TEMPLATE_BYTES = 256 << 20
_TESTS_A_BLOCK = 64
_SECONDS_A_BLOCK = 3600

Enrolment = Sequence[Features]


def score_trials(
    model: Model,
    recordings: ListSource,
    trials: TrialSource,
    *,
    enrollments: str | os.PathLike[str] | Mapping[str, Sequence[str]] | None = None,
    channel: int | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
    cluster: Any = None,
) -> pl.DataFrame:
    """The trials in their order, with a `score` column. `enrollments` maps names to recordings."""
    table = read_trials(trials)
    if isinstance(enrollments, str | os.PathLike):
        enrollments = read_enrollments(enrollments)
    name = os.fspath(trials) if isinstance(trials, str | os.PathLike) else "the trials"
    plan = resolve_trials(
        table, read_recordings(recordings, channel=channel), enrollments, name=name
    )
    with compute.using(jobs=jobs, cluster=cluster), cache.job() as folder:
        features = _read(model, plan, folder, skip_bad)
        scores = _score(model, plan, features, skip_bad)
    scored = ~np.isnan(scores)
    if not scored.any():
        raise SupervoxError(f"{name}: no trial has usable recordings on both sides")
    if not scored.all():
        message = f"left out {np.sum(~scored):,} of {len(scored):,} trials, for unusable recordings"
        warnings.warn(message, SupervoxWarning, stacklevel=2)
    table = table.drop("line", "score", strict=False).insert_column(2, pl.Series("score", scores))
    return table.filter(scored)


def _read(
    model: Model, plan: TrialPlan, folder: cache.Cache, skip_bad: bool
) -> dict[int, Features]:
    """Enrolments first, since their bandwidths decide which front ends the tests need."""
    features: dict[int, Features] = {}
    problems: dict[str, str] = {}
    enrolled = sorted({index for members in plan.models for index in members})
    for testing, rows in enumerate([enrolled, np.unique(plan.test).tolist()]):
        against = {each.speech.bandwidth for each in features.values()} if testing else None
        recordings = [plan.recordings[row] for row in rows]
        found, failed = store.extract(recordings, model.wanted(against=against), folder)
        problems |= failed
        for row, each in zip(rows, found, strict=True):
            if each:
                features[row] = each
                sides = (None, each.speech) if testing else (each.speech, None)
                if objection := model.objection(*sides) or _misshapen(model, each):
                    problems[each.recording.id] = f"{each.recording.path}: {objection}"
    features = {row: each for row, each in features.items() if each.recording.id not in problems}
    store.report(list(features.values()), problems, skip_bad)
    if known := [
        each.recording.id for each in features.values() if model.in_background(each.speech)
    ]:
        message = f"{len(known)} recordings, such as {known[0]}, are in the model's own background"
        warnings.warn(f"{message}; their scores are biased", SupervoxWarning, stacklevel=3)
    return features


def _misshapen(model: Model, features: Features) -> str | None:
    ensemble = model.ensembles[0]
    try:
        if not ensemble.rate:
            ensemble.subsystems[0].frames(features.statics(ensemble.sources[0])[:1])
    except SupervoxError as error:
        return str(error)
    return None


def _score(
    model: Model, plan: TrialPlan, features: dict[int, Features], skip_bad: bool
) -> np.ndarray:
    """NaN stands for the trials that lack a recording."""
    enrolments = [
        distinct(features[r] for r in members if r in features) for members in plan.models
    ]
    tests = [[features[row]] if row in features else [] for row in range(len(plan.recordings))]
    (kinds_a, seconds_a), (kinds_b, seconds_b) = (
        (_bandwidth_codes(side)[rows], _seconds(side)[rows])
        for side, rows in ((enrolments, plan.model), (tests, plan.test))
    )
    routed: dict[int, list[tuple[Condition, np.ndarray]]] = {}
    for a, enrolment in enumerate(BANDWIDTHS):
        for b, test in enumerate(BANDWIDTHS):
            rows = np.flatnonzero((kinds_a == a) & (kinds_b == b))
            if len(rows) and (route := model.route(enrolment, test)):
                routed.setdefault(route[0], []).append((route[1], rows))
            elif len(rows):
                cause = str(model.objection(Speech(0, enrolment, b""), Speech(0, test, b"")))
                names = (plan.recordings[row].id for row in np.unique(plan.test[rows]))
                store.report([], dict.fromkeys(names, cause), skip_bad)

    scores = np.full(len(plan.test), np.nan)
    for index, conditions in routed.items():
        ensemble, rows = model.ensembles[index], np.concatenate([rows for _, rows in conditions])
        raw = _subsystem_scores(ensemble, enrolments, features, plan.model[rows], plan.test[rows])
        for condition, rows in conditions:
            own, raw = raw[: len(rows)], raw[len(rows) :]
            scores[rows] = ensemble.fuse(own, condition, seconds_a[rows], seconds_b[rows])
    return scores


def _bandwidth_codes(sides: Sequence[Enrolment]) -> np.ndarray:
    names = ([each.speech.bandwidth for each in side] for side in sides)
    return np.array([BANDWIDTHS.index(common_bandwidth(n)) if n else -1 for n in names], np.int8)


def _seconds(sides: Sequence[Enrolment]) -> np.ndarray:
    return np.array([sum(each.speech.seconds for each in side) for side in sides], np.float64)


def _enrol(ensemble: Ensemble, enrolments: Sequence[Enrolment]) -> Arrays:
    speakers = [join([ensemble.summarise(each.statics) for each in own]) for own in enrolments]
    genders = [{each.recording.gender for each in own} - {None} for own in enrolments]
    return ensemble.enrol(speakers, [found.pop() if len(found) == 1 else None for found in genders])


def _enrolled(
    ensemble: Ensemble, enrolments: Sequence[Enrolment], wanted: np.ndarray
) -> Iterator[tuple[np.ndarray, Arrays]]:
    """Yield (enrolments, their templates), in lots of bounded size."""
    # Speakers of one gender share a branch, and so a pass over its background.
    order = sorted(wanted.tolist(), key=lambda row: enrolments[row][0].recording.gender or "")
    waiting, lot, held = compute.batches(order, LANES), [], 0
    batches = [[enrolments[row] for row in batch] for batch in waiting]
    done = compute.each(partial(_enrol, ensemble), batches, label="Enrolling")
    for number, (batch, templates) in enumerate(zip(waiting, done, strict=True), 1):
        lot.append(templates | {"#row": np.array(batch)})
        held += sum(array.nbytes for array in templates.values())
        if held > _TEMPLATE_BYTES or number == len(waiting):
            templates, lot, held = join(lot), [], 0
            yield templates.pop("#row"), templates


def _score_block(
    ensemble: Ensemble, templates: Arrays, tests: Sequence[Features], pairs: np.ndarray
) -> np.ndarray:
    """`pairs` is (2, trials). Only the templates that these tests meet are scored."""
    needed, speakers = np.unique(pairs[0], return_inverse=True)
    if len(needed) < len(next(iter(templates.values()))):
        templates = take(templates, needed)
    return ensemble.score(templates, [each.statics for each in tests])[speakers, pairs[1]]


def _subsystem_scores(
    ensemble: Ensemble,
    enrolments: Sequence[Enrolment],
    features: dict[int, Features],
    model: np.ndarray,
    test: np.ndarray,
) -> np.ndarray:
    scores = np.empty((len(model), len(ensemble.subsystems)))
    for members, templates in _enrolled(ensemble, enrolments, np.unique(model)):
        place = np.full(len(enrolments), -1)
        place[members] = np.arange(len(members))
        rows = np.flatnonzero(place[model] >= 0)
        rows = rows[np.argsort(test[rows], kind="stable")]
        tested, firsts, columns = np.unique(test[rows], return_index=True, return_inverse=True)
        typical = np.mean([features[row].speech.seconds for row in tested])
        most = int(np.clip(_SECONDS_A_BLOCK / typical, 1, _TESTS_A_BLOCK))
        blocks = compute.batches(range(len(tested)), most)
        cuts = [firsts[block[0]] for block in blocks[1:]]
        pairs = np.split(np.stack([place[model[rows]], columns]), cuts, axis=1)
        done = compute.each(
            partial(_score_block, ensemble, templates),
            [[features[tested[column]] for column in block] for block in blocks],
            [own - [[0], [block[0]]] for own, block in zip(pairs, blocks, strict=True)],
            label="Scoring",
        )
        scores[rows] = np.concatenate(list(done))
    return scores
