"""`supervox experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from supervox.cli.app import Changes, Channel, Cluster, Jobs, Json, SkipBad, app, show


@app.command()
def experiment(
    name: Annotated[
        str, typer.Argument(metavar="NAME|FILE.toml", help="lee, kenny, or a file of your own.")
    ],
    background: Annotated[Path, typer.Option(metavar="LIST", help="The recordings to train on.")],
    recordings: Annotated[Path, typer.Option(metavar="LIST", help="Those that the trials name.")],
    trials: Annotated[Path, typer.Option("--trials", metavar="TRIALS", help="Labelled trials.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For the results; a run resumes.")
    ],
    enrollments: Annotated[
        Path | None, typer.Option(metavar="MAP", help="The recordings of each enrolled model.")
    ] = None,
    changes: Changes = None,
    allow_overlap: Annotated[
        bool,
        typer.Option("--allow-overlap", help="Let the background hold speakers of the trials."),
    ] = False,
    channel: Channel = None,
    skip_bad: SkipBad = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Train, score and compare several systems, and write a report.

    --set changes every system; `--set sizes=paper` runs kenny at the paper's sizes.
    """
    from supervox.experiment.running import run_experiment
    from supervox.experiment.summary import as_text
    from supervox.model.recipe import parse_settings

    document = run_experiment(
        name,
        background,
        recordings,
        trials,
        output,
        settings=parse_settings(changes or []),
        enrollments=enrollments,
        channel=channel,
        skip_bad=skip_bad,
        allow_overlap=allow_overlap,
        jobs=jobs,
        cluster=cluster,
    )
    show(document, as_json, lambda: f"{as_text(document)}\nReport: {output / 'report.html'}")
