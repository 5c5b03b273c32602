"""`supervox train`, `score` and `info`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from supervox.cli.app import (
    Changes,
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


class Form(StrEnum):
    supervox = "supervox"
    kaldi = "kaldi"
    voxsrc = "voxsrc"
    nist = "nist"


@app.command()
def train(
    source: ListArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")
    ],
    system: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE.toml",
            help="default, gmm-ubm, glds, psk, supervector-svm, jfa, mixture-jfa, "
            "feature-mapping, ivector, or a recipe of your own.",
        ),
    ] = "default",
    changes: Changes = None,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Give likelihood ratios, as `default` always does.")
    ] = False,
    channel: Channel = None,
    skip_bad: SkipBad = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Train a system on background recordings."""
    spare_inputs(output, source, Path(system))

    from supervox.model import training
    from supervox.model.recipe import parse_settings

    settings = ({"calibration.enabled": True} if calibrate else {}) | parse_settings(changes or [])
    model = training.train(
        source,
        system,
        settings=settings,
        channel=channel,
        skip_bad=skip_bad,
        jobs=jobs,
        cluster=cluster,
    )
    model.save(output)
    show({"file": str(output), **model.describe()}, as_json, f"{output}: {model.citation}")


@app.command()
def score(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or `starter`.")],
    source: ListArgument,
    trials: Annotated[Path, typer.Argument(metavar="TRIALS", help="Pairs of ids: enrol and test.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="SCORES", help="The file to write.")
    ],
    enrollments: Annotated[
        Path | None, typer.Option(metavar="MAP", help="The recordings of each enrolled model.")
    ] = None,
    form: Annotated[
        Form, typer.Option("--format", help="The layout of the scores.")
    ] = Form.supervox,
    channel: Channel = None,
    skip_bad: SkipBad = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Score a list of trials."""
    spare_inputs(output, Path(model), source, trials, enrollments)

    from supervox.corpus.scores import write_scores
    from supervox.model.storage import load

    loaded = load(model)
    scores = loaded.score(
        source,
        trials,
        enrollments=enrollments,
        channel=channel,
        skip_bad=skip_bad,
        jobs=jobs,
        cluster=cluster,
    )
    write_scores(output, scores, form=form.value)
    kind = "natural-log likelihood ratios" if loaded.calibrated else "raw scores"
    document = {"file": str(output), "trials": len(scores), "calibrated": loaded.calibrated}
    show(document, as_json, f"{output}: {len(scores):,} trials, as {kind}")


@app.command()
def info(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file.")] = "starter",
    recipe: Annotated[
        bool, typer.Option("--recipe", help="Print only the recipe, as TOML that `train` reads.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show what a model is, and what it was trained and calibrated on."""
    from supervox.model import description
    from supervox.model.storage import load

    loaded = load(model)
    facts = description.facts(loaded)
    show(facts, as_json, loaded.recipe.to_toml() if recipe else description.as_text(facts))
