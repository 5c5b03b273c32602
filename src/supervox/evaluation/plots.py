"""Plots of labelled scores. Each draws on a Matplotlib axis; call it again to add a system.

`label` names the system, and further keywords (`color`, `linestyle`...) style its line.
"""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator
from numpy.typing import ArrayLike
from scipy.special import expit, ndtr, ndtri

from supervox.evaluation.metrics import (
    DEFAULT_COSTS,
    AnyCosts,
    Curve,
    Floats,
    dcf,
    each_of,
    error_rates,
    split,
)

TARGET_COLOUR, NONTARGET_COLOUR = "#0072b2", "#d55e00"
GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.7, "zorder": 1}
_DET_TICKS = np.array([0.001, 0.01, 0.1, 1, 2, 5, 10, 20, 40, 60, 80, 95]) / 100
_FAR = 1e-9  # stands for a rate of 0, which probit axes put infinitely far away


def plain(text: str, width: int = 56) -> str:
    """Users' text as Matplotlib shows it literally: no mathtext, and no hiding from legends."""
    text = "".join(c if c.isprintable() else " " for c in text)
    text = textwrap.fill(text, width, max_lines=4, placeholder="…").replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def plot_det(
    ax: Axes,
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    label: str = "",
    costs: AnyCosts = DEFAULT_COSTS,
    llr: bool = False,
    **style: Any,
) -> None:
    """A DET curve on probit axes, with a ring at the minimum DCF and, for likelihood ratios, a
    cross at the actual DCF. Data coordinates are plain fractions."""
    targets, nontargets = split(scores, labels)
    curve = Curve.of(targets, nontargets)
    # The axes reach down to the rarest error that any curve on them can show.
    left = np.clip(0.8 / len(nontargets), 8e-6, 8e-3)
    bottom = np.clip(0.8 / len(targets), 8e-4, 8e-3)
    right, top = 0.65, 0.65 if curve.miss_at(1e-4) < 0.6 else 0.9
    if ax.get_xscale() == "function":
        left, bottom = min(left, ax.get_xlim()[0]), min(bottom, ax.get_ylim()[0])
        top = max(top, ax.get_ylim()[1])
    else:
        _probit_axes(ax)
    ax.set(xlim=(left, right), ylim=(bottom, top))

    [line] = ax.plot(*_det_points(curve), label=plain(label), **style)
    marks: dict[str, Any] = {"color": line.get_color(), "markeredgewidth": 1.4, "zorder": 3}
    for each in each_of(costs):
        best = dcf(curve.miss, curve.false_accept, each).argmin()
        ax.plot(curve.false_accept[best], curve.miss[best], "o", markersize=8, mfc="w", **marks)
        if llr:
            miss, false_accept = error_rates(targets, nontargets, each.threshold)
            ax.plot(false_accept, miss, "x", **marks)


def plot_distributions(ax: Axes, scores: ArrayLike, labels: ArrayLike) -> None:
    """Histograms of target and non-target scores; outliers are gathered in the end bins."""
    targets, nontargets = split(scores, labels)
    low, high = _span(targets, nontargets)
    for name, ranked, colour in (
        ("non-targets", nontargets, NONTARGET_COLOUR),
        ("targets", targets, TARGET_COLOUR),
    ):
        edges = np.linspace(low, high, int(np.clip(2 * len(ranked) ** 0.5, 20, 80)) + 1)
        counts = np.diff(np.r_[0, np.searchsorted(ranked, edges[1:-1]), len(ranked)])
        density = counts / len(ranked) / np.diff(edges)
        ax.stairs(density, edges, fill=True, color=colour, alpha=0.55, label=name)
    ax.set(xlabel="Score", ylabel="Density")


def plot_tippett(
    ax: Axes, scores: ArrayLike, labels: ArrayLike, *, label: str = "", **style: Any
) -> None:
    """The share of targets below each likelihood ratio (rising), and of non-targets at or above
    it (falling). Scores are natural logs; the axis is in base 10, as in forensic reports."""
    targets, nontargets = split(scores, labels)
    thresholds = np.linspace(*_span(targets, nontargets), 600)
    miss, false_accept = error_rates(targets, nontargets, thresholds)
    [line] = ax.plot(thresholds / np.log(10), 100 * miss, label=plain(label), **style)
    style["color"] = line.get_color()
    ax.plot(thresholds / np.log(10), 100 * false_accept, **style)
    ax.locator_params(axis="x", integer=True)
    ax.axvline(0, **GUIDE)
    ax.set(xlabel="log₁₀ likelihood ratio", ylabel="Cumulative share of trials (%)", ylim=(-1, 101))


def plot_bayes_error(
    ax: Axes,
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    label: str = "",
    costs: AnyCosts = DEFAULT_COSTS,
    **style: Any,
) -> None:
    """The normalised actual DCF at every prior, with the minimum DCF as a faint line below it."""
    targets, nontargets = split(scores, labels)
    hull = Curve.of(targets, nontargets).hull()
    reach = max(8, *(abs(each.threshold) + 1 for each in each_of(costs)))
    log_odds = np.linspace(-reach, reach, 321)
    weights = np.stack([expit(log_odds), expit(-log_odds)])
    weights /= weights.min(0)
    actual = (weights * error_rates(targets, nontargets, -log_odds)).sum(0)
    least = (weights.T @ np.stack([hull.miss, hull.false_accept])).min(1)
    [line] = ax.plot(log_odds, actual, label=plain(label), **style)
    ax.plot(log_odds, least, color=line.get_color(), linewidth=0.9, alpha=0.45)
    ax.axhline(1, **GUIDE)
    for each in each_of(costs):
        ax.axvline(-each.threshold, linestyle="--", **GUIDE)
    ax.set(xlabel="Effective prior log odds", ylabel="Normalised DCF")
    ax.set(xlim=(-reach, reach), ylim=(0, 1.25))


def plot_intervals(
    ax: Axes,
    positions: Sequence[float],
    estimates: Sequence[tuple[float, float | None, float | None]],
    *,
    label: str = "",
    **style: Any,
) -> None:
    """A dot for each (value, low, high), on a bar where the interval is known."""
    values, low, high = np.array(estimates, np.float64).reshape(-1, 3).T
    style = {"marker": "o", "markersize": 5, **style, "linestyle": "none"}
    [dots] = ax.plot(values, positions, label=plain(label), **style)
    ax.hlines(positions, low, high, color=dots.get_color(), linewidth=1.3)


def _probit_axes(ax: Axes) -> None:
    probit = (lambda rate: ndtri(np.clip(rate, _FAR, 1 - _FAR)), ndtr)
    ax.set_xscale("function", functions=probit)
    ax.set_yscale("function", functions=probit)
    for axis, ticks in ((ax.xaxis, _DET_TICKS[_DET_TICKS != 0.02]), (ax.yaxis, _DET_TICKS)):
        axis.set_major_locator(FixedLocator(ticks.tolist()))
        axis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}"))
        axis.set_minor_locator(NullLocator())
    ax.plot([_FAR, 1 - _FAR], [_FAR, 1 - _FAR], linestyle=":", **GUIDE)
    ax.set(xlabel="False-accept rate (%)", ylabel="Miss rate (%)")
    ax.grid(True, color="0.9")


def _det_points(curve: Curve) -> tuple[Floats, Floats]:
    """No more corners than the eye can tell apart."""
    rates = np.clip([curve.false_accept, curve.miss], _FAR, 1 - _FAR)
    along = np.floor(200 * (ndtri(rates[1]) - ndtri(rates[0])))
    moved = np.diff(along) != 0
    false_accept, miss = rates[:, np.r_[True, moved] | np.r_[moved, True]]
    return false_accept, miss


def _span(*classes: Floats) -> tuple[float, float]:
    """The range of some sorted scores, without outliers that would squash the rest."""
    low = min(ranked[len(ranked) // 20] for ranked in classes)
    high = max(ranked[-1 - len(ranked) // 20] for ranked in classes)
    margin = (high - low) / 2 or max(1, abs(high))
    least, most = min(ranked[0] for ranked in classes), max(ranked[-1] for ranked in classes)
    return max(low - margin, least - margin / 20), min(high + margin, most + margin / 20)
