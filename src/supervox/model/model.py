"""A trained model, and what it does with single recordings."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from supervox import compute
from supervox.compute.arrays import digest, flatten, join, nest, part
from supervox.corpus.audio import AudioSource, read_audio
from supervox.corpus.recording import Intervals, Recording
from supervox.errors import SupervoxError, SupervoxWarning
from supervox.frontend import pipeline
from supervox.frontend.pipeline import BANDWIDTHS, FRAMES, Analysis, Speech, Wanted
from supervox.model.ensemble import Condition, Ensemble
from supervox.model.recipe import Recipe
from supervox.model.speakers import Speakers, Summary, common_bandwidth, distinct
from supervox.scoring.costs import Costs
from supervox.scoring.decision import Policy, Result

if TYPE_CHECKING:
    import polars as pl

Input = AudioSource | Recording | np.ndarray | Analysis
_DEFAULT_POLICY = Policy()


class Provenance(msgspec.Struct, frozen=True):
    """What a model was made from, in words that can go into a report."""

    trained_on: str
    calibration: str  # on what, or why there is none
    version: str


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Immutable, and safe to share among threads. The first ensemble that can score a pair does."""

    recipe: Recipe
    ensembles: list[Ensemble]
    provenance: Provenance
    sketches: np.ndarray  # of the recordings that it was trained or calibrated on

    @property
    def calibrated(self) -> bool:
        return any(ensemble.calibrations for ensemble in self.ensembles)

    @property
    def citation(self) -> str:
        origin = self.provenance
        return f"{self.recipe.name}, trained on {origin.trained_on}; {origin.calibration}"

    def __repr__(self) -> str:
        return f"<Model {self.citation}>"

    def to_bytes(self) -> bytes:
        from supervox.model import storage

        return storage.to_bytes(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        from supervox.compute.files import replacing

        with replacing(path) as temporary:
            temporary.write_bytes(self.to_bytes())

    @cached_property
    def sha256(self) -> str:
        """Of the model's file."""
        return hashlib.sha256(self.to_bytes()).hexdigest()

    @cached_property
    def lineage(self) -> str:
        """The same for models whose summaries are interchangeable, as after recalibration."""
        parts = [
            (ensemble.rate, {i: s.ubms for i, s in enumerate(ensemble.subsystems)})
            for ensemble in self.ensembles
        ]
        recipes = [
            [(s.recipe.frontend, s.recipe.method) for s in e.subsystems] for e in self.ensembles
        ]
        return digest(recipes, *(thing for pair in parts for thing in pair))

    def describe(self) -> dict[str, Any]:
        """The model's name and origin, as results cite it."""
        origin = msgspec.to_builtins(self.provenance)
        return {"name": self.recipe.name, "calibrated": self.calibrated, **origin}

    def route(self, enrolment: str, test: str) -> tuple[int, Condition] | None:
        """Which ensemble scores a pair of bandwidths, and as which; None if none can."""
        if not self.calibrated:
            suits = {enrolment == FRAMES, test == FRAMES} == {self.ensembles[0].rate == 0}
            return (0, (enrolment, test)) if suits else None
        # What may be narrow is taken as narrow if possible, since that is right either way.
        readings = [("narrow", "wide") if b == "unclear" else (b,) for b in (enrolment, test)]
        for first, second in product(*readings):
            for index, ensemble in enumerate(self.ensembles):
                if (first, second) in ensemble.calibrations:
                    return index, (first, second)
        return None

    def _routes(self, enrolments: Iterable[str], tests: Iterable[str]) -> list[int]:
        routes = (self.route(*pair) for pair in product(enrolments, tests))
        return sorted({route[0] for route in routes if route})

    def enrolling(self, bandwidth: str) -> list[int]:
        """The ensembles that may be asked about a speaker, who may gain narrow recordings."""
        return self._routes({bandwidth, common_bandwidth([bandwidth, "narrow"])}, BANDWIDTHS)

    def wanted(self, *, against: Iterable[str] | None = None) -> Wanted:
        """The cepstra that enrolment needs, or that tests need against these bandwidths."""
        return {
            bandwidth: {
                source
                for index in (
                    self.enrolling(bandwidth)
                    if against is None
                    else self._routes(against, [bandwidth])
                )
                for source in self.ensembles[index].sources
            }
            for bandwidth in BANDWIDTHS
        }

    def objection(self, enrolment: Speech | None, test: Speech | None) -> str | None:
        """Why this pair cannot be scored; with one side None, why it cannot be with any other."""
        sides = [BANDWIDTHS if side is None else [side.bandwidth] for side in (enrolment, test)]
        routes = [route for pair in product(*sides) if (route := self.route(*pair))]
        given = [side.bandwidth for side in (enrolment, test) if side]
        if not routes and (FRAMES in given) != (self.ensembles[0].rate == 0):
            kinds = ("audio", "ready-made frames")[:: 1 if FRAMES in given else -1]
            return "the model was trained on {}, so it cannot score {}".format(*kinds)
        if not routes:
            seen = [" against ".join(pair) for e in self.ensembles for pair in e.calibrations]
            return (
                f"the bandwidth is {' against '.join(given)}, but the model was calibrated only "
                f"for {', '.join(seen)}; use `supervox calibrate` on such audio, or another model"
            )
        for index, side in enumerate((enrolment, test) if self.calibrated else ()):
            least = min(self.ensembles[e].calibrations[c].shortest[index] for e, c in routes)
            if side and side.seconds < least:
                return (
                    f"too little speech: {side.seconds:.2f} s, and the model was calibrated on "
                    f"{least:.2f} s or more; use a longer recording"
                )
        return None

    def require_own_kind(self, recordings: Iterable[Recording]) -> None:
        """Refuse audio to a model of ready-made frames, and the reverse, before reading any."""
        kind = "audio" if self.ensembles[0].rate else "ready-made frames"
        for recording in recordings:
            if (recording.frames is None) != (kind == "audio"):
                raise SupervoxError(
                    f"{recording.path}: the model was trained on {kind}, which this does not hold"
                )

    def in_background(self, speech: Speech) -> bool:
        return bool(pipeline.same_sound(speech.sketch, self.sketches).any())

    def analyse(
        self,
        source: Input,
        *,
        channel: int | None = None,
        intervals: Intervals = (),
        name: str | None = None,
        max_seconds: float | None = None,
        wanted: Wanted | None = None,
    ) -> Analysis:
        """Read a recording and find its speech; the result can be enrolled or tested."""
        if isinstance(source, Analysis):
            return source
        if wanted is None:
            as_test, as_enrolment = self.wanted(against=BANDWIDTHS), self.wanted()
            wanted = {key: {*as_test[key], *as_enrolment[key]} for key in BANDWIDTHS}
        with compute.using():
            if isinstance(source, Recording):
                from supervox.frontend.store import analyse_recording

                analysis = analyse_recording(source, wanted)
            elif isinstance(source, np.ndarray) and not self.ensembles[0].rate:
                analysis = pipeline.from_frames(source, name or "frames", wanted)
            else:
                where = {"channel": channel, "intervals": intervals, "name": name}
                audio = read_audio(source, **where, max_seconds=max_seconds, warn=False)  # type: ignore[arg-type]
                analysis = pipeline.analyse(audio, wanted)
        for flaw in analysis.speech.flaws:
            warnings.warn(f"{analysis.name}: {flaw}", SupervoxWarning, stacklevel=2)
        if self.calibrated and self.in_background(analysis.speech):
            raise SupervoxError(
                f"{analysis.name}: this recording is in the model's own background, so its "
                "likelihood ratio would be biased; use a model that was trained without it"
            )
        return analysis

    def summarise(self, source: Input, **reading: Any) -> Summary:
        """What enrolment keeps of one recording. `reading` is passed to `analyse`."""
        return self._summarise(self.analyse(source, **reading))

    def _summarise(self, analysis: Analysis, ensembles: Sequence[int] | None = None) -> Summary:
        if objection := self.objection(analysis.speech, None):
            raise SupervoxError(f"{analysis.name}: {objection}")
        with compute.using():
            parts = {
                index: self.ensembles[index].summarise(analysis.statics.__getitem__)
                for index in ensembles or self.enrolling(analysis.speech.bandwidth)
            }
        return Summary(analysis.speech, nest(parts))

    def enroll(
        self,
        sources: Input | Summary | Iterable[Input | Summary],
        *,
        gender: str | None = None,
        **reading: Any,
    ) -> Speakers:
        """One speaker, from one recording or several. `reading` is passed to `analyse`."""
        if gender not in (None, "f", "m"):
            raise SupervoxError(f"gender is 'f', 'm' or None, not {gender!r}")
        summaries = distinct(
            source if isinstance(source, Summary) else self.summarise(source, **reading)
            for source in several(sources)
        )
        if not summaries:
            raise SupervoxError("enrolment needs at least one recording")
        bandwidth = common_bandwidth(summary.speech.bandwidth for summary in summaries)
        templates = {}
        with compute.using():
            for index in self._routes([bandwidth], BANDWIDTHS):
                parts = [part(summary.arrays, index) for summary in summaries]
                if all(parts):
                    templates[index] = self.ensembles[index].enrol([join(parts)], [gender])
        seconds = sum(summary.speech.seconds for summary in summaries)
        return Speakers(self.edition, bandwidth, np.array([seconds]), nest(templates))

    @cached_property
    def edition(self) -> str:
        """Tells this model's templates from those of another, or of a recalibrated copy."""
        calibrations = [ensemble.calibrations for ensemble in self.ensembles]
        # Any change to a trained part moves nearly all its values, so a sample of each will do.
        samples = [
            {name: a.ravel()[:: a.size // 64 + 1] for name, a in flatten(subsystem.arrays).items()}
            for ensemble in self.ensembles
            for subsystem in ensemble.subsystems
        ]
        return digest(self.lineage, self.recipe, calibrations, *samples)[:32]

    def scores(self, speakers: Speakers, source: Input, **reading: Any) -> np.ndarray:
        """One recording against each of `speakers`: log-likelihood ratios, or raw scores."""
        if speakers.edition != self.edition:
            raise SupervoxError("the speaker was enrolled with another model; enrol them again")
        test = self.analyse(source, wanted=self.wanted(against=[speakers.bandwidth]), **reading)
        enrolment = Speech(float(speakers.seconds.max()), speakers.bandwidth, b"")
        if objection := self.objection(enrolment, test.speech):
            raise SupervoxError(f"{test.name}: {objection}")
        index, condition = self._route(speakers.bandwidth, test.speech.bandwidth)
        ensemble = self.ensembles[index]
        with compute.using():
            scores = ensemble.score(part(speakers.arrays, index), [test.statics.__getitem__])[:, 0]
        return ensemble.fuse(scores, condition, speakers.seconds, np.array(test.speech.seconds))

    def _route(self, enrolment: str, test: str) -> tuple[int, Condition]:
        route = self.route(enrolment, test)
        assert route is not None, "an objection comes first"
        return route

    def threshold(self, policy: Policy, enrolment: str, test: str) -> float | None:
        """The least score that `policy` accepts, for a pair of bandwidths that can be scored."""
        if policy.threshold is not None:
            return policy.threshold
        if not self.calibrated:
            if policy != _DEFAULT_POLICY:
                raise SupervoxError("costs and false-accept rates need a calibrated model")
            return None
        if policy.false_accept_rate is None:
            return (policy.costs or Costs()).threshold
        index, condition = self._route(enrolment, test)
        return self.ensembles[index].calibrations[condition].threshold(policy.false_accept_rate)

    def verify(
        self, speaker: Speakers, source: Input, *, policy: Policy = _DEFAULT_POLICY, **reading: Any
    ) -> Result:
        """Is this recording of the enrolled speaker?"""
        if not isinstance(speaker, Speakers) or len(speaker) != 1:
            raise SupervoxError("verify takes one speaker, as `enroll` gives it, then a recording")
        test = self.analyse(source, wanted=self.wanted(against=[speaker.bandwidth]), **reading)
        score = float(self.scores(speaker, test)[0])
        bandwidths = speaker.bandwidth, test.speech.bandwidth
        return Result(
            score=score,
            llr=score if self.calibrated else None,
            threshold=self.threshold(policy, *bandwidths),
            seconds=(float(speaker.seconds[0]), test.speech.seconds),
            bandwidths=bandwidths,
        )

    def compare(
        self, first: Input, second: Input, *, policy: Policy = _DEFAULT_POLICY, **reading: Any
    ) -> Result:
        """Are two recordings of the same speaker? The first is enrolled and the second tested."""
        enrolment = self.analyse(first, **reading)
        against = self.wanted(against=[enrolment.speech.bandwidth])
        test = self.analyse(second, wanted=against, **reading)
        needed = self._routes([enrolment.speech.bandwidth], [test.speech.bandwidth])
        return self.verify(self.enroll(self._summarise(enrolment, needed)), test, policy=policy)

    def score(self, recordings: Any, trials: Any, **options: Any) -> "pl.DataFrame":
        """Score a trial list; see `supervox.model.trials.score_trials`."""
        from supervox.model.trials import score_trials

        return score_trials(self, recordings, trials, **options)


def several(sources: Any) -> Iterable[Any]:
    """One source or many, as many. A (samples, rate) pair is one."""
    one = isinstance(sources, str | bytes | bytearray | np.ndarray) or hasattr(sources, "read")
    pair = isinstance(sources, tuple) and len(sources) == 2 and np.isscalar(sources[1])
    pair = pair and not isinstance(sources[1], str | bytes)
    return [sources] if one or pair or not isinstance(sources, Iterable) else sources
