"""`supervox calibrate`."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from supervox.cli.app import (
    Channel,
    Cluster,
    Jobs,
    Json,
    ListArgument,
    SkipBad,
    app,
    show,
    spare_inputs,
)
from supervox.errors import SupervoxError, SupervoxWarning


@app.command()
def calibrate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or `starter`.")],
    source: ListArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")
    ],
    test_side: Annotated[
        Path | None,
        typer.Option(metavar="LIST", help="Recordings to test; the first list then only enrols."),
    ] = None,
    files_are_sessions: Annotated[
        bool,
        typer.Option("--files-are-sessions", help="Each file was recorded on its own occasion."),
    ] = False,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="For the held-out scores and report. [default: OUTPUT-report]"
        ),
    ] = None,
    channel: Channel = None,
    skip_bad: SkipBad = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Adapt a model's cohort and calibration to your own labelled recordings."""
    spare_inputs(output, Path(model), source, test_side)
    report = report or output.with_name(f"{output.stem}-report")
    if report.is_file() or report.resolve() == output.resolve():
        raise SupervoxError(f"{report}: is a file; name a folder with --report")

    from supervox.model.adaptation import adapt
    from supervox.model.storage import load
    from supervox.model.validation import FILES

    for name in FILES:
        spare_inputs(report / name, source, test_side)
    adaptation = adapt(
        load(model),
        source,
        test_side=test_side,
        files_are_sessions=files_are_sessions,
        channel=channel,
        skip_bad=skip_bad,
        jobs=jobs,
        cluster=cluster,
    )
    adapted, validation = adaptation.model, adaptation.validate(jobs=jobs, cluster=cluster)
    adapted.save(output)
    validation.write(report, [f"Model: {adapted.citation}.", f"SHA-256: {adapted.sha256}"])
    figures = validation.figures()
    before, after = figures["before"], figures["after"]
    if before["scores"] == "ratios" and after["cllr"] > before["cllr"]:
        message = "on the held-out speakers the original model did better; keep it, or add speakers"
        warnings.warn(message, SupervoxWarning, stacklevel=1)
    lines = [
        f"{output}: {adapted.citation}",
        f"Held out: {after['targets']:,} target and {after['nontargets']:,} non-target trials",
        f"{'':<20}{'Cllr':>8}{'minCllr':>9}{'EER':>8}",
        *map(_row, (before, after)),
        *validation.notes,
        f"The scores and report.html are in {report}",
    ]
    document = {"file": str(output), "report": str(report), **adapted.describe(), **figures}
    show(document, as_json, "\n".join(lines))


def _row(figures: dict[str, Any]) -> str:
    return "{system:<20}{cllr:>8.3f}{min_cllr:>9.3f}{eer:>8.1%}".format(**figures)
