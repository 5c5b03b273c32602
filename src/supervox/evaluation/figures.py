"""The finished figures of a comparison, and how they are saved."""

import io
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from supervox.compute.files import replacing
from supervox.evaluation import plots
from supervox.evaluation.comparison import Baseline, Comparison, Row, System

WIDTH = 5.0  # inches: legible on a phone, and at the width of a journal's column
_COLOURS = (  # Okabe and Ito's, then Paul Tol's, which colour-blind readers can tell apart
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#000000", "#882255", "#999933", "#332288", "#44aa99", "#888888"),
)
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "figure.constrained_layout.w_pad": 0.1,  # the viewer's font may be wider than ours
    "legend.frameon": False,
    "legend.fontsize": 9,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",  # the viewer's fonts cover every script
    "svg.hashsalt": "supervox",
}


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save figures inside this, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def line_style(index: int) -> dict[str, Any]:
    """The look of the index-th system, which is the same in every figure."""
    dashes = ("-", (0, (4, 1.2)), (0, (1, 1)))
    return {"color": _COLOURS[index % len(_COLOURS)], "linestyle": dashes[index // 6 % 3]}


@house_style()
def figures(comparison: Comparison, baseline: Baseline = None) -> dict[str, Figure]:
    """By names fit for files: `det`, `eer`, `differences`, `tippett`, `bayes-error`, `scores-N`
    for each system and `groups-N` for each factor. Those that do not apply are absent."""
    systems, costs = comparison.systems, comparison.costs
    styles = {system.name: line_style(index) for index, system in enumerate(systems)}

    figure, ax = canvas(4.5)
    for s in systems:
        plots.plot_det(
            ax, s.scores, s.labels, label=s.name, costs=costs, llr=s.llr, **styles[s.name]
        )
    made = {"det": with_legend(figure, ax)}
    rows = comparison.rows()
    if len(rows) > 1:
        made["eer"] = _intervals([row | {"group": row["system"]} for row in rows], styles)[0]
    if gaps := [
        row for row in comparison.chosen_differences(baseline) if row["eer_low"] is not None
    ]:
        named = [row | {"group": f"{row['system']} minus {row['baseline']}"} for row in gaps]
        made["differences"], ax = _intervals(named, styles)
        ax.axvline(0, **plots.GUIDE)
        ax.set_xlabel("Difference in EER (points)")

    if calibrated := [system for system in systems if system.llr]:
        bayes_error = partial(plots.plot_bayes_error, costs=costs)
        for name, plot in (("tippett", plots.plot_tippett), ("bayes-error", bayes_error)):
            figure, ax = canvas(3.6)
            for s in calibrated:
                plot(ax, s.scores, s.labels, label=s.name, **styles[s.name])
            made[name] = with_legend(figure, ax)

    for number, system in enumerate(systems, 1):
        made[f"scores-{number}"] = _distributions(system, small=len(systems) > 1)
    for number, rows in enumerate(comparison.groups().values(), 1):
        figure, ax = _intervals(rows, styles)
        made[f"groups-{number}"] = with_legend(figure, ax) if len(systems) > 1 else figure
    return made


@house_style()
def render(figure: Figure, form: str = "svg") -> bytes:
    """The same figure gives the same bytes: no date is recorded."""
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    file = io.BytesIO()
    figure.savefig(file, format=form, metadata=undated.get(form))
    return file.getvalue()


def save_figures(named: Mapping[str, Figure], folder: str | os.PathLike[str]) -> dict[str, bytes]:
    """Write NAME.svg and NAME.pdf for each figure, and give the SVGs, which a report can use."""
    pictures = {}
    for name, figure in named.items():
        pictures[name] = render(figure)
        figure.set_layout_engine("none")  # laying out costs more than drawing, and is now done
        for form, content in ("svg", pictures[name]), ("pdf", render(figure, "pdf")):
            with replacing(Path(folder, f"{name}.{form}"), durable=False) as temporary:
                temporary.write_bytes(content)
    return pictures


def canvas(height: float, width: float = WIDTH) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot()


def with_legend(figure: Figure, ax: Axes) -> Figure:
    """Below the plot, where it hides no curve; the figure grows to make room."""
    handles, names = ax.get_legend_handles_labels()
    across = max(1, min(3, 66 // (max(map(len, names), default=0) + 7)))
    figure.legend(handles, names, loc="outside lower center", ncols=across)
    lines = sum(name.count("\n") + 1 for name in names)
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.19 * -(-lines // across))
    return figure


def _distributions(system: System, *, small: bool) -> Figure:
    figure, ax = canvas(2.6, 4) if small else canvas(4.5)
    plots.plot_distributions(ax, system.scores, system.labels)
    ax.set_title(plots.plain(system.name, 36), loc="left", fontsize=10, fontweight="bold")
    ax.margins(y=0.2)
    ax.legend(ncols=2, loc="upper right", borderaxespad=0)
    return figure


def _intervals(rows: list[Row], styles: Mapping[str, dict[str, Any]]) -> tuple[Figure, Axes]:
    """The EER of each row, with the rows of one group side by side."""
    groups = list(dict.fromkeys(row["group"] for row in rows))
    abreast = len(styles) if len(rows) > len(groups) else 1
    names = [plots.plain(group, 26) for group in groups]
    lines = 1 + max(name.count("\n") for name in names)
    figure, ax = canvas(0.7 + len(groups) * max(0.2 + 0.085 * abreast, 0.1 + 0.17 * lines))
    for index, (name, style) in enumerate(styles.items()):
        own = [row for row in rows if row["system"] == name]
        offset = (index % abreast - (abreast - 1) / 2) / (abreast + 2)
        estimates = [(row["eer"], row["eer_low"], row["eer_high"]) for row in own]
        places = [groups.index(row["group"]) + offset for row in own]
        marker = "osD"[index // 6 % 3]
        plots.plot_intervals(ax, places, estimates, label=name, marker=marker, **style)
    for place in range(0, len(groups), 2):
        ax.axhspan(place - 0.5, place + 0.5, color="0.96", linewidth=0, zorder=0)
    ax.set_yticks(range(len(groups)), names)
    ax.update_datalim([(0, 0)])
    ax.autoscale()
    ax.set(xlabel="EER (%)", ylim=(len(groups) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(lambda rate, _: f"{round(100 * rate, 6) + 0:g}")
    ax.grid(axis="x", color="0.88")
    return figure, ax
