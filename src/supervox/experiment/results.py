"""Finished scores become the tables, figures and report of an experiment."""

import json
import platform
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from importlib import metadata
from typing import Any

import polars as pl

from supervox import __version__
from supervox.corpus.scores import read_scores
from supervox.corpus.trials import write_trials
from supervox.evaluation.comparison import Comparison, Row, compare
from supervox.experiment.data import Data
from supervox.experiment.design import Design
from supervox.experiment.folder import Folder
from supervox.experiment.spectra import plot_eigenvalues

Outcomes = Mapping[str, Mapping[str, Any]]
_EIGENVALUES = (
    "Eigenvalues of each channel covariance, in the units of the features; a mixture has a thin "
    "line for each component. A line that ends high has left variability unmodelled."
)


def files(report: bool) -> list[str]:
    """Apart from the figures, which depend on the results."""
    return ["table.json", "table.tsv", "differences.tsv", "versions.json"] + [
        "report.html"
    ] * report


def write(
    design: Design, data: Data, outcomes: Outcomes, caveats: list[str], folder: Folder, report: bool
) -> tuple[dict[str, Any], list[str]]:
    """Give the contents of `table.json`, and the names of all the files written."""
    comparison = compare(
        _tables(design, data, folder),
        recordings=data.recordings,
        enrollments=data.enrollments,
        costs=design.costs,
        llr=[name for name, outcome in outcomes.items() if outcome["llr"]],
        false_accepts=design.false_accepts,
        details=report,
    )
    comparison.notes[:0] = [*caveats, *_caveats(outcomes)]
    trained_on = outcomes[design.systems[0].name]["trained_on"]
    ratios = {system.name for system in comparison.systems if system.llr}
    document: dict[str, Any] = {
        "title": design.title,
        "notes": [*design.notes, f"Trained on {trained_on}."],
        "caveats": comparison.notes,
        "costs": [asdict(each) for each in design.costs],
        "false_accepts": list(design.false_accepts),
        "systems": _meaningful(comparison.rows(), ratios),
        "differences": _meaningful(comparison.chosen_differences(design.baselines), ratios),
        "groups": {key: _meaningful(rows, ratios) for key, rows in comparison.groups().items()},
        "eigenvalues": {n: o["eigenvalues"] for n, o in outcomes.items() if o["eigenvalues"]},
    }
    for name, content in ("table.json", document), ("versions.json", _versions()):
        folder.write(name, json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")
    for name, rows in ("table", document["systems"]), ("differences", document["differences"]):
        table = pl.DataFrame(rows or {"system": [], "baseline": []}, infer_schema_length=None)
        write_trials(folder.path / f"{name}.tsv", table)
    return document, files(report) + (_draw(design, comparison, document, folder) if report else [])


def _tables(design: Design, data: Data, folder: Folder) -> Iterator[tuple[str, pl.DataFrame]]:
    """With the key's further columns, for results by group."""
    key = data.trials.drop("label", "line")
    for system in design.systems:
        scores = read_scores(folder.path / system.files[0])
        if key.width > 2:
            scores = scores.join(key, on=["enrol", "test"], how="left", maintain_order="left")
        yield system.name, scores


def _caveats(outcomes: Outcomes) -> list[str]:
    """Each warning once, naming its systems unless it concerns them all."""
    whose: dict[str, list[str]] = {}
    for name, outcome in outcomes.items():
        for caveat in outcome["caveats"]:
            whose.setdefault(caveat, []).append(name)
    return [
        caveat if len(names) == len(outcomes) else f"{', '.join(names)}: {caveat}"
        for caveat, names in whose.items()
    ]


def _meaningful(rows: list[Row], ratios: set[str]) -> list[Row]:
    """Actual DCF and Cllr say nothing about raw scores, so they are left empty."""
    return [
        row | {key: None for key in row if key.startswith(("act_dcf", "cllr"))}
        if {row["system"], row.get("baseline", row["system"])} - ratios
        else row
        for row in rows
    ]


def _versions() -> dict[str, str]:
    needs = [need for need in metadata.requires("supervox") or [] if ";" not in need]
    names = [re.split(r"[^\w.-]", need)[0] for need in needs]
    own = {"supervox": __version__, "python": platform.python_version()}
    return own | {"platform": platform.platform()} | {n: metadata.version(n) for n in names}


def _draw(
    design: Design, comparison: Comparison, document: dict[str, Any], folder: Folder
) -> list[str]:
    from supervox.evaluation import figures
    from supervox.evaluation.report import write_report

    drawn, captions = figures.figures(comparison, design.baselines), {}
    if shown := [name for name in design.eigenvalues if name in document["eigenvalues"]]:
        order = [system.name for system in design.systems]
        with figures.house_style():
            figure, ax = figures.canvas(3.6)
            for name in shown:
                colour = figures.line_style(order.index(name))["color"]
                plot_eigenvalues(ax, document["eigenvalues"][name], label=name, color=colour)
            drawn["eigenvalues"] = figures.with_legend(figure, ax)
        captions["eigenvalues"] = _EIGENVALUES
    names = [f"figures/{name}.{form}" for name in drawn for form in ("svg", "pdf")]
    folder.claim(*names)
    write_report(
        folder.path / "report.html",
        comparison,
        title=design.title,
        notes=document["notes"],
        baseline=design.baselines,
        pictures=figures.save_figures(drawn, folder.path / "figures"),
        captions=captions,
    )
    return names
