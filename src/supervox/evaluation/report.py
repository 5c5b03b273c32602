"""A comparison as one HTML page, with no scripts and nothing to fetch."""

import base64
import os
from collections.abc import Mapping, Sequence

import jinja2
from matplotlib.figure import Figure

from supervox.compute.files import replacing
from supervox.evaluation.columns import columns, describe_costs
from supervox.evaluation.comparison import Comparison
from supervox.evaluation.figures import figures, render

EVERY_PAIR_UP_TO = 4  # systems


def write_report(
    path: str | os.PathLike[str],
    comparison: Comparison,
    *,
    title: str = "Speaker verification report",
    notes: Sequence[str] = (),
    extra_figures: Mapping[str, Figure] | None = None,
    baseline: str | None = None,
) -> None:
    """`notes` are opening paragraphs and `extra_figures` is keyed by caption, all in plain text.

    Differences are from `baseline`; by default, between every pair of a few systems, and from
    the first of many.
    """
    if baseline is None and len(comparison.systems) > EVERY_PAIR_UP_TO:
        baseline = comparison.systems[0].name
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("supervox.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"address": _address, "thousands": "{:,}".format}
    ratios = {system.name for system in comparison.systems if system.llr}
    page = pages.get_template("report.html").render(
        title=title,
        notes=notes,
        comparison=comparison,
        ratios=ratios,
        costs=describe_costs(comparison),
        columns=[column for column in columns(comparison) if ratios or not column.needs_llr],
        differences=[row for row in comparison.differences(baseline) if row["eer_low"] is not None],
        figures=figures(comparison),
        extra_figures=extra_figures or {},
    )
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")


def _address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(render(figure)).decode()}"
