"""Error rates and costs of labelled scores. A trial is accepted when score ≥ threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from supervox.errors import SupervoxError
from supervox.scoring.costs import Costs

Floats = NDArray[np.float64]
AnyCosts = Costs | Sequence[Costs]  # several are averaged, as in NIST's primary cost
DEFAULT_COSTS = Costs()


@dataclass(frozen=True, slots=True)
class Metrics:
    """Rates are fractions. `act_dcf` and `cllr` read scores as natural-log likelihood ratios."""

    eer: float  # on the convex hull of the ROC
    eer_interpolated: float  # on straight lines between ROC points, as NIST and VoxSRC have it
    min_dcf: float  # normalised: the better of always and never accepting costs 1
    act_dcf: float
    min_dcf_raw: float
    act_dcf_raw: float
    cllr: float  # bits
    min_cllr: float
    targets: int
    nontargets: int


@dataclass(frozen=True, slots=True)
class Curve:
    """The corners of a DET curve, from accepting every trial to accepting none.

    Leading axes hold several curves over the same thresholds; results then have those axes.
    """

    thresholds: Floats  # (K,), rising to infinity
    miss: Floats  # (..., K), rising from 0 to 1
    false_accept: Floats  # (..., K), falling from 1 to 0

    @classmethod
    def of(cls, targets: Floats, nontargets: Floats) -> "Curve":
        """From each class's sorted scores. Equal scores change side together."""
        below = np.searchsorted(nontargets, targets, "left")
        not_above = np.searchsorted(nontargets, targets, "right")
        # The curve turns only where a run of targets starts, and at the next non-target up.
        starts = np.r_[True, (below[1:] != below[:-1]) | (not_above[1:] != not_above[:-1])]
        ends = np.r_[0, not_above[starts]]
        turns = np.r_[targets[starts], nontargets[ends[ends < len(nontargets)]], np.inf]
        thresholds = np.unique(turns)
        return cls(thresholds, *error_rates(targets, nontargets, thresholds))

    def eer(self) -> Floats:
        """Where the convex hull crosses miss = false accept.

        A chord across the diagonal is lowered, to the point furthest below it, until none is.
        """
        left = np.zeros((*self.miss.shape[:-1], 1), np.intp)
        right = left + len(self.thresholds) - 1
        while True:
            (miss0, accept0), (miss1, accept1) = self._at(left), self._at(right)
            height = (self.miss - miss0) * (accept0 - accept1)
            height += (self.false_accept - accept0) * (miss1 - miss0)
            lowest = height.argmin(-1, keepdims=True)
            lower = np.take_along_axis(height, lowest, -1) < -1e-15  # beyond rounding
            if not lower.any():
                return self._crossing(left, right)
            past = np.greater_equal(*self._at(lowest))
            left = np.where(lower & ~past, lowest, left)
            right = np.where(lower & past, lowest, right)

    def eer_interpolated(self) -> Floats:
        """Where the curve itself crosses miss = false accept."""
        right = (self.miss >= self.false_accept).argmax(-1, keepdims=True)
        return self._crossing(right - 1, right)

    def min_dcf(self, costs: Costs, *, normalised: bool = True) -> Floats:
        """The detection cost at the best threshold."""
        return dcf(self.miss, self.false_accept, costs, normalised=normalised).min(-1)

    def miss_at(self, false_accept: float) -> Floats:
        """The lowest miss rate of any threshold that accepts at most this share of non-targets."""
        if not 0 <= false_accept <= 1:
            raise SupervoxError(f"a false-accept rate lies from 0 to 1, not at {false_accept:g}")
        allowed = self.false_accept <= false_accept * (1 + 1e-12)
        return self._at(allowed.argmax(-1, keepdims=True))[0][..., 0]

    def hull(self) -> "Curve":
        """The convex hull of one curve, by pooling adjacent violators."""
        from scipy.optimize import isotonic_regression

        targets, nontargets = np.diff(self.miss), -np.diff(self.false_accept)
        mass = targets + nontargets
        corners = isotonic_regression(targets / mass, weights=mass).blocks
        return Curve(self.thresholds[corners], self.miss[corners], self.false_accept[corners])

    def min_cllr(self) -> float:
        """Cllr after the best monotonic calibration: each side of the hull is one ratio."""
        hull = self.hull()
        shares = np.stack([np.diff(hull.miss), -np.diff(hull.false_accept)])
        mixed = shares[:, shares.all(0)]  # a side with one class alone costs nothing
        return float((mixed * np.log2(mixed.sum(0) / mixed)).sum() / 2)

    def _at(self, index: NDArray[np.intp]) -> tuple[Floats, Floats]:
        return (
            np.take_along_axis(self.miss, index, -1),
            np.take_along_axis(self.false_accept, index, -1),
        )

    def _crossing(self, left: NDArray[np.intp], right: NDArray[np.intp]) -> Floats:
        (miss0, accept0), (miss1, accept1) = self._at(left), self._at(right)
        along = (accept0 - miss0) / (accept0 - miss0 + miss1 - accept1)
        return (miss0 + along * (miss1 - miss0))[..., 0]


def split(scores: ArrayLike, labels: ArrayLike) -> tuple[Floats, Floats]:
    """The sorted scores of the targets (label true or 1), and those of the non-targets."""
    values, is_target = np.asarray(scores, np.float64), np.asarray(labels)
    if values.ndim != 1 or values.shape != is_target.shape:
        raise SupervoxError(
            f"scores of shape {values.shape} and labels of shape {is_target.shape} do not match; "
            "give one score and one label for each trial"
        )
    if is_target.dtype != bool:
        if not ((is_target == 0) | (is_target == 1)).all():
            raise SupervoxError("labels must be true or 1 for targets, false or 0 for non-targets")
        is_target = is_target == 1
    classes = values[is_target], values[~is_target]
    for name, ranked in zip(("target", "non-target"), classes, strict=True):
        if not len(ranked):
            raise SupervoxError(f"there are no {name} trials; error rates need both kinds")
        ranked.sort()
        if not np.isfinite(ranked[[0, -1]]).all():
            first = np.argmin(np.isfinite(values))
            raise SupervoxError(f"trial {first + 1} scores {values[first]}; give finite scores")
    return classes


def error_rates(
    targets: Floats, nontargets: Floats, thresholds: ArrayLike
) -> tuple[Floats, Floats]:
    """The miss and false-accept rates of sorted scores at each threshold."""
    thresholds = np.asarray(thresholds)
    accepted = len(nontargets) - np.searchsorted(nontargets, thresholds)
    return np.searchsorted(targets, thresholds) / len(targets), accepted / len(nontargets)


def dcf(miss: Floats, false_accept: Floats, costs: Costs, *, normalised: bool = True) -> Floats:
    """The detection cost of these error rates."""
    miss_weight, accept_weight = np.divide(costs.weights, min(costs.weights) if normalised else 1)
    return miss_weight * miss + accept_weight * false_accept


def log_loss(against: Floats) -> Floats:
    """log₂(1 + eˢ): the bits lost to a log likelihood ratio s against the truth."""
    return (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))) / np.log(2)


def each_of(costs: AnyCosts) -> tuple[Costs, ...]:
    return (costs,) if isinstance(costs, Costs) else tuple(costs)


def det_curve(scores: ArrayLike, labels: ArrayLike) -> Curve:
    """The DET points of labelled scores."""
    return Curve.of(*split(scores, labels))


def evaluate(scores: ArrayLike, labels: ArrayLike, *, costs: AnyCosts = DEFAULT_COSTS) -> Metrics:
    """Every summary figure of labelled scores; a label is true or 1 for a target trial."""
    targets, nontargets = split(scores, labels)
    curve = Curve.of(targets, nontargets)
    hull = curve.hull()
    decisions = [(*error_rates(targets, nontargets, c.threshold), c) for c in each_of(costs)]
    return Metrics(
        eer=float(hull.eer()),
        eer_interpolated=float(curve.eer_interpolated()),
        min_dcf=float(np.mean([hull.min_dcf(c) for c in each_of(costs)])),
        act_dcf=float(np.mean([dcf(*decision) for decision in decisions])),
        min_dcf_raw=float(np.mean([hull.min_dcf(c, normalised=False) for c in each_of(costs)])),
        act_dcf_raw=float(np.mean([dcf(*decision, normalised=False) for decision in decisions])),
        cllr=(_mean_loss(targets, -1) + _mean_loss(nontargets, 1)) / 2,
        min_cllr=hull.min_cllr(),
        targets=len(targets),
        nontargets=len(nontargets),
    )


def _mean_loss(scores: Floats, sign: int) -> float:
    blocks = np.array_split(scores, len(scores) // 8192 + 1)  # temporaries stay in the cache
    return float(sum((log_loss(sign * block) / len(scores)).sum() for block in blocks))
