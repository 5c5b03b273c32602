"""Fusion and calibration: subsystems' scores become one natural-log likelihood ratio.

With f the weighted sum of the scores and r the reliability that the two amounts of speech give,
the ratio is (a + b r) f + c + d r + e r², bounded by what the calibration trials can support.
"""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from supervox.errors import SupervoxError
from supervox.settings import Settings

FEWEST_SPEAKERS = 10  # with target trials
# The seconds of speech at which a recording says half as much of its speaker as it could.
_HALF_RELIABLE = 4.0
# The prior at which the loss is taken: between Cllr's 0.5 and the default costs' 0.09.
_PRIOR = 0.3
# How firmly the fusion weights are held equal, in speakers' worth of evidence.
_EQUAL_WEIGHTS = 3.0


class CalibrationSettings(Settings, frozen=True):
    enabled: bool = False
    folds: Annotated[int, msgspec.Meta(ge=2, le=20)] = 4
    files_are_sessions: bool = False  # take each file as a session of its own


@dataclass(frozen=True)
class HeldOut:
    """Trials whose speakers trained nothing that scored them. Each field has a row a trial."""

    scores: np.ndarray  # (trials, subsystems)
    seconds: np.ndarray  # (trials, 2): the enrolment's and the test's
    speakers: np.ndarray  # (trials, 2)

    @property
    def targets(self) -> np.ndarray:
        return self.speakers[:, 0] == self.speakers[:, 1]

    @property
    def target_speakers(self) -> int:
        return len(np.unique(self.speakers[self.targets, 0]))

    @property
    def impostor_pairs(self) -> int:
        pairs = np.sort(self.speakers[~self.targets], axis=1)
        return len(np.unique(pairs[:, 0] * (self.speakers.max(initial=0) + 1) + pairs[:, 1]))

    def where(self, rows: np.ndarray) -> "HeldOut":
        return HeldOut(self.scores[rows], self.seconds[rows], self.speakers[rows])


class Calibration(msgspec.Struct, frozen=True):
    weights: tuple[float, ...]
    coefficients: tuple[float, ...]  # a to e
    shortest: tuple[float, float]  # seconds of speech, enrolment and test; less is refused
    longest: tuple[float, float]  # more counts as this much
    bounds: tuple[float, float]
    speakers: int
    # Held-out false-accept rates, descending, and the thresholds that kept to them.
    false_accepts: tuple[float, ...] = ()
    thresholds: tuple[float, ...] = ()

    def reliability(self, enrolment: np.ndarray, test: np.ndarray) -> np.ndarray:
        enrolment, test = np.minimum(enrolment, self.longest[0]), np.minimum(test, self.longest[1])
        return np.sqrt(enrolment / (enrolment + _HALF_RELIABLE) * test / (test + _HALF_RELIABLE))

    def ratios(self, scores: np.ndarray, enrolment: np.ndarray, test: np.ndarray) -> np.ndarray:
        """`scores` (..., subsystems), with the seconds of speech on each side (...)."""
        a, b, c, d, e = self.coefficients
        r = self.reliability(enrolment, test)
        free = (a + b * r) * (scores @ np.array(self.weights)) + c + (d + e * r) * r
        # (LR + least) / (1 + LR / most): bounded, yet it keeps the order of the scores.
        return np.logaddexp(free, self.bounds[0]) - np.logaddexp(0, free - self.bounds[1])

    def threshold(self, false_accept: float) -> float:
        if not self.false_accepts[-1] <= false_accept < 1:
            raise SupervoxError(
                f"a false-accept rate of {false_accept:g} is beyond this model's calibration data, "
                f"which supports {self.false_accepts[-1]:.2g} to 1; calibrate on more speakers"
            )
        rates = -np.log(self.false_accepts)
        return float(np.interp(-np.log(false_accept), rates, self.thresholds))


def _logistic(columns: np.ndarray, trials: HeldOut, ridge: np.ndarray) -> np.ndarray:
    """Coefficients, the last for a constant, that make the columns a log-likelihood ratio.

    Trials of one speaker are far from independent, so all the trials together weigh only as much
    as there are speakers. Each label is wrong with the chance that so few speakers leave open,
    which keeps the slope finite when the classes do not overlap.
    """
    from sklearn.linear_model import LogisticRegression

    targets, speakers = trials.targets, trials.target_speakers
    weights = speakers * np.where(targets, _PRIOR / targets.sum(), (1 - _PRIOR) / (~targets).sum())
    doubt = 0.1 / speakers
    centre, gains = np.average(columns, axis=0, weights=weights), ridge**-0.5
    fitted = LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(
        np.tile((columns - centre) * gains, (2, 1)),
        np.concatenate([targets, ~targets]),
        sample_weight=np.concatenate([weights * (1 - doubt), weights * doubt]),
    )
    slopes = fitted.coef_[0] * gains
    return np.append(slopes, fitted.intercept_[0] - slopes @ centre - np.log(_PRIOR / (1 - _PRIOR)))


def fit(trials: HeldOut) -> Calibration:
    count = trials.scores.shape[1]
    spreads = trials.scores[~trials.targets].std(axis=0) + 1e-12
    standard = trials.scores / spreads
    mean = standard.mean(axis=1, keepdims=True)
    ridge = np.array([1e-3] + [_EQUAL_WEIGHTS] * count)
    common, *own, _ = _logistic(np.hstack([mean, standard - mean]), trials, ridge)
    weights = np.maximum((common - sum(own)) / count + np.array(own), 0) / spreads
    if not weights.any():
        raise SupervoxError("held-out target trials score no higher than the others")

    pairs = trials.impostor_pairs
    draft = Calibration(
        weights=tuple(weights.tolist()),
        coefficients=(),
        shortest=tuple(trials.seconds.min(axis=0).tolist()),
        longest=tuple(trials.seconds.max(axis=0).tolist()),
        # One impostor pair in all those seen, and one target speaker's session in all.
        bounds=(-float(np.log(2 * trials.target_speakers)), float(np.log(pairs))),
        speakers=len(np.unique(trials.speakers)),
    )
    r, fused = draft.reliability(*trials.seconds.T), trials.scores @ weights
    columns = np.column_stack([fused, fused * r, r, r * r])
    a, b, d, e, c = _logistic(columns, trials, np.array([1e-3, 0.01, 1e-3, 1e-3]))
    if min(a + b * r.min(), a + b * r.max()) <= 0:  # a higher score must mean more evidence
        b, (a, d, e, c) = 0.0, _logistic(columns[:, [0, 2, 3]], trials, np.full(3, 1e-3))
    draft = msgspec.structs.replace(draft, coefficients=tuple(map(float, (a, b, c, d, e))))

    # A rate needs three impostor pairs behind it, and must hold for little speech and for much.
    rates = np.geomspace(1, min(3 / pairs, 0.5), 32)
    impostors = trials.where(~trials.targets)
    ratios = draft.ratios(impostors.scores, *impostors.seconds.T)[np.argsort(r[~trials.targets])]
    thirds = [np.quantile(third, 1 - rates) for third in np.array_split(ratios, 3)]
    thresholds = tuple(np.max(thirds, axis=0).tolist())
    return msgspec.structs.replace(
        draft, false_accepts=tuple(rates.tolist()), thresholds=thresholds
    )
