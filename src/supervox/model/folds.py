"""Trials among held-out speakers, at many lengths, on which a model is calibrated."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from supervox import compute
from supervox.compute import progress
from supervox.compute.arrays import Arrays, join
from supervox.errors import SupervoxError
from supervox.frontend.pipeline import Source
from supervox.frontend.store import Features
from supervox.model.ensemble import Condition, Ensemble
from supervox.model.population import Population
from supervox.model.speakers import common_bandwidth
from supervox.scoring import calibration
from supervox.scoring.calibration import FEWEST_SPEAKERS, Calibration, CalibrationSettings, HeldOut

# Seconds of speech. Clips are drawn evenly on a log scale; the shortest is the least accepted.
_SHORTEST, _LONGEST = 0.5, 120.0
_MOST_ENROLMENTS, _MOST_TESTS = 500, 1000  # in one fold


@dataclass(frozen=True)
class Clip:
    """A stretch of the speech of one session: part of a recording, or several in a row."""

    recordings: tuple[Features, ...]
    speaker: int
    session: int
    start: float  # as fractions of the whole
    stop: float

    @property
    def seconds(self) -> float:
        whole = sum(features.speech.seconds for features in self.recordings)
        return round(whole * (self.stop - self.start), 2)

    @property
    def bandwidth(self) -> str:
        found = common_bandwidth(features.speech.bandwidth for features in self.recordings)
        return "wide" if found == "unclear" else found

    def __call__(self, source: Source) -> np.ndarray:
        statics = np.concatenate([features.statics(source) for features in self.recordings])
        start = int(self.start * len(statics))
        return statics[start : max(int(self.stop * len(statics)), start + 2)]


@dataclass(frozen=True)
class Fold:
    speakers: frozenset[int]
    enrolments: list[Clip]
    tests: list[Clip]
    pairs: tuple[np.ndarray, ...]  # each trial's enrolment and test


@dataclass(frozen=True)
class FoldTrials:
    held_out: HeldOut
    bandwidths: np.ndarray  # (trials, 2)
    fold: np.ndarray  # (trials,)


def _sessions(population: Population, settings: CalibrationSettings) -> np.ndarray:
    recordings = [features.recording for features in population.features]
    if not any(recording.speaker for recording in recordings):
        raise SupervoxError("the list names no speakers")
    if not settings.files_are_sessions and not any(recording.session for recording in recordings):
        raise SupervoxError(
            "the list names no sessions, and targets within one session overstate the evidence; "
            "add a `session` column, or set calibration.files_are_sessions=true"
        )
    # Segments of one file are one session. A speaker's unlabelled sessions count as one.
    names = [
        (r.speaker, (r.path, r.member) if settings.files_are_sessions else r.session)
        for r in recordings
    ]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return np.array([numbers[name] for name in names])


def _cut(
    recordings: Sequence[Features], owner: tuple[int, int], seconds: float, place: float
) -> Clip:
    share = min(1.0, seconds / sum(features.speech.seconds for features in recordings))
    return Clip(tuple(recordings), *owner, place * (1 - share), place * (1 - share) + share)


def _clips(
    groups: dict[tuple[int, int], list[Features]],
    repeated: set[int],
    most: int,
    random: np.random.Generator,
    *,
    whole_sessions: bool,
) -> list[Clip]:
    """Clips of every length; speakers who can give target trials get more."""
    clips = []
    for owner, recordings in groups.items():
        for features in recordings:
            longest = min(features.speech.seconds, _LONGEST)
            for _ in range(2 if owner[0] in repeated and not whole_sessions else 1):
                # A fifth of the draws fall beyond the ends, and give the shortest or the whole.
                position = np.clip(random.uniform(-0.03, 1.2), 0, 1) ** 0.7
                seconds = _SHORTEST * (longest / _SHORTEST) ** position
                clips.append(_cut([features], owner, seconds, random.random()))
        for bandwidth in sorted({f.speech.bandwidth for f in recordings}) if whole_sessions else ():
            alike = [features for features in recordings if features.speech.bandwidth == bandwidth]
            if len(alike) > 1:
                clips.append(_cut(alike[:20], owner, random.uniform(30, _LONGEST), random.random()))
    clips = [clip for clip in clips if clip.seconds >= _SHORTEST]
    return [clips[index] for index in np.sort(random.permutation(len(clips))[:most])]


def plan(
    population: Population,
    settings: CalibrationSettings,
    seed: int,
    on_test_side: set[str] | None = None,
) -> list[Fold]:
    """`on_test_side` holds the keys of the recordings that are only tested; others only enrol."""
    sides: list[dict[tuple[int, int], list[Features]]] = [defaultdict(list), defaultdict(list)]
    sessions = _sessions(population, settings).tolist()
    for features, speaker, session in zip(
        population.features, population.speakers.tolist(), sessions, strict=True
    ):
        for side in (0, 1) if on_test_side is None else (features.key in on_test_side,):
            if features.recording.speaker:
                sides[side][speaker, session].append(features)
    seen: list[dict[int, set[int]]] = [defaultdict(set), defaultdict(set)]
    for known, groups in zip(seen, sides, strict=True):
        for speaker, session in groups:
            known[speaker].add(session)
    repeated = {s for s in seen[0].keys() & seen[1].keys() if len(seen[0][s] | seen[1][s]) > 1}
    if len(repeated) < FEWEST_SPEAKERS:
        raise SupervoxError(
            f"{len(repeated)} speakers have two or more sessions, and calibration needs "
            f"{FEWEST_SPEAKERS}"
        )

    # Dealing the sorted speakers out balances the folds in targets and in genders.
    random, genders = np.random.default_rng(seed), population.genders
    speakers = random.permutation(sorted(seen[0].keys() | seen[1].keys())).tolist()
    speakers.sort(key=lambda speaker: (speaker in repeated, genders.get(speaker, "")))
    folds, count = [], min(settings.folds, len(repeated) // 5)
    for held in (frozenset(speakers[first::count]) for first in range(count)):
        own = [
            {owner: group for owner, group in side.items() if owner[0] in held} for side in sides
        ]
        enrolments = _clips(own[0], repeated, _MOST_ENROLMENTS, random, whole_sessions=True)
        tests = _clips(own[1], repeated, _MOST_TESTS, random, whole_sessions=False)
        (session_a, gender_a), (session_b, gender_b) = (
            np.array(
                [(c.session, {"f": 1, "m": -1}.get(genders.get(c.speaker, ""), 0)) for c in clips]
            )
            .reshape(-1, 2)
            .T
            for clips in (enrolments, tests)
        )
        fair = (session_a[:, None] != session_b) & (gender_a[:, None] * gender_b >= 0)
        if fair.any():
            folds.append(Fold(held, enrolments, tests, np.nonzero(fair)))
    return folds


def _enrol(ensemble: Ensemble, clips: Sequence[Clip]) -> Arrays:
    return ensemble.enrol([ensemble.summarise(clip) for clip in clips], [None] * len(clips))


def score_folds(folds: Sequence[Fold], without: Callable[[frozenset[int]], Ensemble]) -> FoldTrials:
    """Score each fold with the ensemble that `without` makes from the other speakers."""
    tables = []
    for number, fold in enumerate(progress.track(folds, len(folds), "Calibrating")):
        ensemble = without(fold.speakers)
        batches = compute.batches(fold.enrolments, 32)
        templates = join(list(compute.each(partial(_enrol, ensemble), batches)))
        blocks = compute.each(partial(ensemble.score, templates), compute.batches(fold.tests, 64))
        table = {"scores": np.concatenate(list(blocks), axis=1)[fold.pairs]}
        for name in ("seconds", "speaker", "bandwidth"):
            sides = zip((fold.enrolments, fold.tests), fold.pairs, strict=True)
            table[name] = np.column_stack(
                [np.array([getattr(clip, name) for clip in clips])[rows] for clips, rows in sides]
            )
        tables.append(table | {"fold": np.full(len(fold.pairs[0]), number)})
    if not tables:
        raise SupervoxError("the recordings are too short to give calibration trials")
    table = join(tables)
    held_out = HeldOut(table["scores"], table["seconds"], table["speaker"])
    return FoldTrials(held_out, table["bandwidth"], table["fold"])


def calibrations(trials: FoldTrials, *, sided: bool = False) -> dict[Condition, Calibration]:
    """One for each pair of bandwidths that has enough trials; unless `sided`, in either order."""
    fitted = {}
    bandwidths = trials.bandwidths if sided else np.sort(trials.bandwidths, axis=1)
    for first in np.unique(bandwidths[:, 0]).tolist():
        for second in np.unique(bandwidths[:, 1]).tolist():
            own = trials.held_out.where((bandwidths == (first, second)).all(axis=1))
            if min(own.target_speakers, own.impostor_pairs) >= FEWEST_SPEAKERS:
                fitted[first, second] = calibration.fit(own)
                if not sided:
                    fitted[second, first] = fitted[first, second]
    if not fitted:
        raise SupervoxError(f"no bandwidth has fair trials among {FEWEST_SPEAKERS} speakers")
    return fitted
