"""`supervox demo`."""

from pathlib import Path
from typing import Annotated

import typer

from supervox.cli.app import Jobs, Json, app, show


@app.command()
def demo(
    corpus: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Use this folder's background.tsv, eval.tsv and eval-trials.tsv."
        ),
    ] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Train and evaluate every system on synthetic voices."""
    from supervox.experiment.demo import run_demo
    from supervox.experiment.summary import as_text

    document = run_demo(corpus, jobs=jobs)
    show(document, as_json, lambda: as_text(document, differences=False))
