"""`supervox evaluate` and `supervox trials`."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from supervox.cli.app import Json, app, show, spare_inputs
from supervox.cli.deciding import CostFalseAccept, CostMiss, Prior, stated_costs
from supervox.errors import SupervoxError, SupervoxWarning
from supervox.scoring.costs import PRESETS, Costs, preset

Seed = Annotated[int, typer.Option(min=0, help="Fixes every random choice.")]


@app.command()
def evaluate(
    scores: Annotated[list[Path], typer.Argument(metavar="SCORES...", help="One for each system.")],
    key: Annotated[
        Path | None,
        typer.Option("--trials", metavar="KEY", help="Labels, if the scores lack them."),
    ] = None,
    recordings: Annotated[
        Path | None,
        typer.Option(metavar="LIST", help="Speakers for intervals; genders and durations."),
    ] = None,
    enrollments: Annotated[
        Path | None, typer.Option(metavar="MAP", help="The recordings of each enrolled model.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a self-contained page.")
    ] = None,
    costs: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"One of {', '.join(PRESETS)}.")
    ] = None,
    cost_miss: CostMiss = None,
    cost_false_accept: CostFalseAccept = None,
    prior: Prior = None,
    llr: Annotated[
        bool | None,
        typer.Option(
            "--llr/--no-llr",
            help="Whether the report reads scores as likelihood ratios. [default: if Cllr is "
            "near minCllr]",
        ),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Measure error rates and costs, and compare systems."""
    custom = stated_costs(prior, cost_miss, cost_false_accept)
    if costs and custom:
        raise SupervoxError("--costs sets both costs and the prior; give it or them, not both")
    chosen = preset(costs) if costs else (custom or Costs(),)
    if report:
        spare_inputs(report, *scores, key, recordings, enrollments)

    from supervox.corpus.lists import read_enrollments, read_recordings
    from supervox.corpus.scores import read_scores
    from supervox.evaluation.columns import as_text
    from supervox.evaluation.comparison import compare

    details = bool(report or (as_json and (recordings or key)))
    comparison = compare(
        ((name, read_scores(path, key=key)) for name, path in _named(scores).items()),
        recordings=read_recordings(recordings) if recordings else None,
        enrollments=read_enrollments(enrollments) if enrollments else None,
        costs=chosen,
        llr=llr,
        details=details,
        seed=seed,
    )
    for note in comparison.notes if report or recordings else ():
        warnings.warn(note, SupervoxWarning, stacklevel=1)
    if report:
        from supervox.evaluation.report import write_report

        write_report(report, comparison)

    rows = comparison.rows()
    document: dict[str, Any] = {"systems": rows, "differences": comparison.differences()}
    if len(rows) == 1:
        document = rows[0]
    document["costs"] = [asdict(each) for each in chosen]
    if details:
        document["groups"] = comparison.groups()
    show(document, as_json, lambda: as_text(comparison))


@app.command()
def trials(
    source: Annotated[Path, typer.Argument(metavar="LIST", help="A table or a folder.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="TRIALS", help="The file to write.")
    ],
    targets: Annotated[int, typer.Option(min=1, help="The most target trials.")] = 20_000,
    nontargets: Annotated[int, typer.Option(min=1, help="The most non-target trials.")] = 200_000,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Make a fair trial list.

    Targets span two sessions, and non-targets are of one gender. A warning says where the list
    gives too little to be sure of that.
    """
    spare_inputs(output, source)

    from supervox.corpus.lists import read_recordings
    from supervox.corpus.trials import write_trials
    from supervox.evaluation.fair_trials import make_trials

    made = make_trials(
        read_recordings(source), targets=targets, nontargets=nontargets, seed=seed, name=str(source)
    )
    write_trials(output, made.table)
    for caveat in made.caveats:
        warnings.warn(f"{source}: {caveat}", SupervoxWarning, stacklevel=1)
    same = int(made.table["label"].sum())
    different = len(made.table) - same
    show(
        {"targets": same, "nontargets": different, "seed": seed, "caveats": made.caveats},
        as_json,
        f"Wrote {same:,} target and {different:,} non-target trials to {output}.",
    )


def _named(paths: list[Path]) -> dict[str, Path]:
    """Systems take their files' names, or their paths where the names are alike."""
    by_name = {path.name: path for path in paths}
    return by_name if len(by_name) == len(paths) else {str(path): path for path in paths}
