"""`supervox features`."""

from dataclasses import asdict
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
from supervox.errors import SupervoxError


@app.command()
def features(
    source: ListArgument,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="An .npz, or an .ark with its .scp."),
    ],
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="A model file, or `starter`."),
    ] = None,
    system: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE.toml", help="Use this front end. [default: default]"),
    ] = None,
    changes: Changes = None,
    vectors: Annotated[
        bool,
        typer.Option("--vectors", help="One vector a recording, from --model or the starter."),
    ] = False,
    subsystem: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Only this part of a fusion, from 0.")
    ] = None,
    rate: Annotated[
        int | None,
        typer.Option(metavar="8000|16000", help="[default: a model's lowest, or the audio's]"),
    ] = None,
    channel: Channel = None,
    skip_bad: SkipBad = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Write frames of speech, or a model's fixed-length vectors, for other tools."""
    if (model or vectors) and (system or changes):
        raise SupervoxError(
            "--model and --vectors use a trained model, whose front end is fixed; "
            "leave out --system and --set"
        )
    if rate not in (None, 8000, 16000):
        raise SupervoxError(f"--rate is 8000 or 16000, not {rate}")

    from supervox.corpus.lists import read_recordings
    from supervox.model.export import export
    from supervox.model.recipe import load_recipe, parse_settings
    from supervox.model.storage import load

    recordings = read_recordings(source, channel=channel)
    inputs = {source, Path(model or system or ""), *(each.path for each in recordings)}
    spare_inputs(output, *inputs)
    if output.suffix.lower() == ".ark":
        spare_inputs(output.with_suffix(".scp"), source)
    written = export(
        recordings,
        output,
        load(model)
        if model or vectors
        else load_recipe(system or "default", parse_settings(changes or [])),
        vectors=vectors,
        subsystem=subsystem,
        rate=rate,
        skip_bad=skip_bad,
        jobs=jobs,
        cluster=cluster,
    )
    kind = "vectors" if vectors else "frames"
    text = f"{output}: {kind} of {written.recordings:,} recordings, {written.dimensions} dimensions"
    heard = f", from audio at {written.rate} Hz" if written.rate else ""
    show({"file": str(output), "kind": kind, **asdict(written)}, as_json, text + heard)
