"""How much the figures depend on which speakers happened to be tested.

Trials that share a speaker are not independent, so speakers are drawn with replacement. If they
come up m and n times, a trial between two of them counts m·n times, and a trial within one m
times. Nothing is sorted again: a resample is only a set of weights.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from supervox.evaluation.metrics import Curve, Floats, dcf, log_loss
from supervox.scoring.costs import Costs

# These two bound the work on long lists. Below them, every resample is exact.
HARD_TRIALS = 20_000  # of each class; the r-th hardest beyond is kept with chance HARD_TRIALS / r
THRESHOLDS = 1000


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure, and its value in each resample (NaN where one lacked a class), if any."""

    value: float
    resampled: Floats | None = None

    def interval(self) -> tuple[float, float] | tuple[None, None]:
        """The central 95% of the resamples."""
        if self.resampled is None:
            return None, None
        low, high = np.nanquantile(self.resampled, [0.025, 0.975])
        return float(low), float(high)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference; both must come from the same draws."""
        if self.resampled is None or other.resampled is None:
            return Estimate(self.value - other.value)
        return Estimate(self.value - other.value, self.resampled - other.resampled)


def draw_speakers(speakers: int, resamples: int, seed: int) -> NDArray[np.uint8]:
    """How often each speaker comes up in each resample: (speakers, resamples)."""
    random = np.random.default_rng(seed)
    draws = np.empty((speakers, resamples), np.uint8)
    for column in draws.T:
        column[:] = np.bincount(random.integers(speakers, size=speakers), minlength=speakers)
    return draws


def miss_key(false_accept: float) -> str:
    return f"miss_at_fa_{false_accept:g}"


def resample(
    values: Mapping[str, float],
    scores: Floats,
    labels: NDArray[np.bool_],
    speakers: NDArray[np.int32],
    draws: NDArray[np.uint8],
    *,
    costs: Sequence[Costs],
    false_accepts: Sequence[float],
) -> dict[str, Estimate]:
    """Give the figures `values` of these trials their resamples. `speakers` is (2, trials)."""
    # The same trials get the same lots, so that two systems are thinned alike.
    lots = np.random.default_rng(0).random(len(scores), np.float32)
    targets, target_weights = _thin(-scores, labels, lots)
    nontargets, nontarget_weights = _thin(scores, ~labels, lots)
    bayes = [each.threshold for each in costs]
    thresholds = _thresholds(np.sort(scores[targets]), np.sort(scores[nontargets]), bayes)

    # The first column draws everyone once, and so measures what thinning changed.
    draws = np.pad(draws, ((0, 0), (1, 0)), constant_values=1)
    miss, target_loss = _shares_below(
        scores[targets], -1, target_weights, speakers[:, targets], draws, thresholds
    )
    rejected, nontarget_loss = _shares_below(
        scores[nontargets], 1, nontarget_weights, speakers[:, nontargets], draws, thresholds
    )
    curves = Curve(thresholds, miss, 1 - rejected)
    cllr = (target_loss + nontarget_loss) / 2

    figures = {"eer": curves.eer(), "cllr": cllr}
    figures |= {miss_key(rate): curves.miss_at(rate) for rate in false_accepts}
    decisions = [
        (miss[:, k], curves.false_accept[:, k], each)
        for k, each in zip(np.searchsorted(thresholds, bayes), costs, strict=True)
    ]
    for suffix, normalised in (("", True), ("_raw", False)):
        least = [curves.min_dcf(each, normalised=normalised) for each in costs]
        actual = [dcf(*decision, normalised=normalised) for decision in decisions]
        figures |= {f"min_dcf{suffix}": np.mean(least, 0), f"act_dcf{suffix}": np.mean(actual, 0)}

    estimates = {}
    for key, value in values.items():
        centred = np.maximum(figures[key][1:] + (value - figures[key][0]), 0)
        estimates[key] = Estimate(value, np.where(np.isnan(cllr[1:]), np.nan, centred))
    return estimates


def _thin(
    hardness: Floats, wanted: NDArray[np.bool_], lots: NDArray[np.float32]
) -> tuple[NDArray[np.intp], Floats]:
    """Some of the wanted trials, and how many each stands for."""
    ranked = np.flatnonzero(wanted)[np.argsort(hardness[wanted])[::-1]]
    stands_for = np.arange(1, len(ranked) + 1, dtype=np.float32) / HARD_TRIALS
    kept = lots[ranked] * stands_for < 1
    return ranked[kept], np.maximum(stands_for[kept], 1, dtype=np.float64)


def _thresholds(targets: Floats, nontargets: Floats, bayes: Sequence[float]) -> Floats:
    """A best threshold always lies where a run of targets starts, whatever the weights."""
    curve = Curve.of(targets, nontargets)
    starts = curve.thresholds[:-1][np.diff(curve.miss) > 0]
    starts = starts[
        np.linspace(0, len(starts) - 1, min(len(starts), THRESHOLDS)).round().astype(int)
    ]
    return np.unique(np.r_[-np.inf, starts, bayes, np.inf])


def _shares_below(
    scores: Floats,
    sign: int,
    weights: Floats,
    speakers: NDArray[np.int32],
    draws: NDArray[np.uint8],
    thresholds: Floats,
) -> tuple[Floats, Floats]:
    """For each draw, one class's share below each threshold (R, K), and its mean log loss (R,)."""
    shape = len(draws), len(draws)
    pairs, pair = np.unique(np.ravel_multi_index(tuple(speakers), shape), return_inverse=True)
    first, second = np.unravel_index(pairs, shape)
    step = np.searchsorted(thresholds, scores, "right")
    steps = sparse.csr_array((weights, (step, pair)), (len(thresholds), len(pairs)))
    losses = np.bincount(pair, weights * log_loss(sign * scores))

    below, loss = [], []
    for block in np.array_split(draws, len(pairs) * draws.shape[1] // 2**21 + 1, axis=1):
        counts = block[first].astype(np.float64)
        counts *= np.where((first == second)[:, None], 1, block[second])
        below.append((steps @ counts).T.cumsum(1))
        loss.append(losses @ counts)
    cumulative = np.concatenate(below)
    total = np.where(cumulative[:, -1] > 0, cumulative[:, -1], np.nan)
    return cumulative / total[:, None], np.concatenate(loss) / total
