"""A comparison as one HTML page, with no scripts and nothing to fetch."""

import base64
import os
from collections.abc import Mapping, Sequence

import jinja2

from supervox.compute.files import replacing
from supervox.evaluation.columns import columns, describe_costs
from supervox.evaluation.comparison import Baseline, Comparison
from supervox.evaluation.figures import figures, render


def write_report(
    path: str | os.PathLike[str],
    comparison: Comparison,
    *,
    title: str = "Speaker verification report",
    notes: Sequence[str] = (),
    baseline: Baseline = None,
    pictures: Mapping[str, bytes] | None = None,
    captions: Mapping[str, str] | None = None,
) -> None:
    """`notes` are opening paragraphs in plain text, and differences are from `baseline`.

    `pictures` are the SVGs of `figures`, if they are already made. Any further ones are shown
    if they have `captions`, under the same names.
    """
    if pictures is None:
        pictures = {name: render(made) for name, made in figures(comparison, baseline).items()}
    shown = columns(comparison.false_accepts)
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
        costs=describe_costs(comparison.costs),
        columns=[column for column in shown if ratios or not column.needs_llr],
        differences=[
            row for row in comparison.chosen_differences(baseline) if row["eer_low"] is not None
        ],
        figures=pictures,
        captions=captions or {},
    )
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")


def _address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
