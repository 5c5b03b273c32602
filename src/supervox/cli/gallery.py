"""`supervox enroll`, `verify`, `identify`, `speakers`, `forget` and `swap-model`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from supervox.cli import deciding
from supervox.cli.app import Channel, Json, app, show
from supervox.scoring.decision import Policy

if TYPE_CHECKING:
    from supervox.gallery import Identification, Speaker

GalleryFile = Annotated[
    Path | None,
    typer.Option(
        "--gallery",
        metavar="FILE",
        help="The gallery. [default: $SUPERVOX_GALLERY, or a file in your data folder]",
    ),
]
NewGalleryModel = Annotated[
    str | None,
    typer.Option("--model", metavar="MODEL", help="The model of a new gallery. [default: starter]"),
]
_Name = Annotated[str, typer.Argument(metavar="NAME", help="The speaker's name.")]
_Recording = Annotated[Path, typer.Argument(metavar="FILE", help="The recording in question.")]


@app.command()
def enroll(
    name: _Name,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Their recordings.")],
    path: GalleryFile = None,
    model: NewGalleryModel = None,
    force: Annotated[
        bool, typer.Option("--force", help="Add recordings that seem to be of someone else.")
    ] = False,
    channel: Channel = None,
    as_json: Json = False,
) -> None:
    """Add recordings to a speaker in the gallery."""
    from supervox.gallery import Gallery

    done = Gallery(path, model=model).enroll(name, files, force=force, channel=channel)
    text = f"Added {done.added} recording(s)."
    if done.added < len(files):
        text += f" Left out {len(files) - done.added} that repeated another."
    show(asdict(done), as_json, f"{text}\n{_described(done.speaker)}")


@app.command()
def verify(
    name: _Name,
    file: _Recording,
    path: GalleryFile = None,
    channel: Channel = None,
    prior: deciding.Prior = None,
    cost_miss: deciding.CostMiss = None,
    cost_false_accept: deciding.CostFalseAccept = None,
    false_accept_rate: deciding.FalseAcceptRate = None,
    threshold: deciding.Threshold = None,
    as_json: Json = False,
) -> None:
    """Weigh the evidence that a recording is of an enrolled speaker."""
    costs = deciding.stated_costs(prior, cost_miss, cost_false_accept)
    policy = Policy(costs=costs, false_accept_rate=false_accept_rate, threshold=threshold)

    from supervox.gallery import Gallery

    gallery = Gallery(path)
    model = gallery.model
    deciding.require_decision(model.calibrated, policy, gallery.path)
    result = gallery.verify(name, file, policy=policy, channel=channel)
    document = result.to_dict() | {"model": model.describe()}
    show(document, as_json, f"{deciding.verdict(result)}\nModel: {model.citation}")
    raise typer.Exit(0 if result else 1)


@app.command()
def identify(
    file: _Recording,
    path: GalleryFile = None,
    top: Annotated[int, typer.Option(min=1, help="How many candidates to show.")] = 5,
    channel: Channel = None,
    prior: deciding.Prior = None,
    cost_miss: deciding.CostMiss = None,
    cost_false_accept: deciding.CostFalseAccept = None,
    false_accept_rate: deciding.FalseAcceptRate = None,
    threshold: deciding.Threshold = None,
    as_json: Json = False,
) -> None:
    """Name the enrolled speaker of a recording, or say that it is nobody known."""
    costs = deciding.stated_costs(prior, cost_miss, cost_false_accept)
    policy = Policy(costs=costs, false_accept_rate=false_accept_rate, threshold=threshold)

    from supervox.gallery import Gallery

    gallery = Gallery(path)
    model = gallery.model
    deciding.require_decision(model.calibrated, policy, gallery.path)
    found = gallery.identify(file, policy=policy, top=top, channel=channel)
    show(found.to_dict() | {"model": model.describe()}, as_json, lambda: _ranking(found))
    raise typer.Exit(0 if found else 1)


@app.command()
def speakers(path: GalleryFile = None, as_json: Json = False) -> None:
    """List the speakers in the gallery."""
    from supervox.gallery import Gallery

    gallery = Gallery(path)
    everyone = gallery.speakers()
    document = {"gallery": str(gallery.path), "speakers": [asdict(each) for each in everyone]}
    text = "\n".join(map(_described, everyone)) or f"Nobody is enrolled in {gallery.path}."
    show(document, as_json, text)


@app.command()
def forget(name: _Name, path: GalleryFile = None, as_json: Json = False) -> None:
    """Erase a speaker from the gallery's file."""
    from supervox.gallery import Gallery

    Gallery(path).forget(name)
    show({"forgotten": name}, as_json, f"Erased {name}.")


@app.command()
def swap_model(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="The recalibrated model.")],
    path: GalleryFile = None,
    as_json: Json = False,
) -> None:
    """Change the gallery to a recalibrated version of its model."""
    from supervox.gallery import Gallery

    gallery = Gallery(path)
    gallery.swap_model(model)
    show({"model": gallery.model.describe()}, as_json, f"Model: {gallery.model.citation}")


def _described(speaker: "Speaker") -> str:
    return (
        f"{speaker.name}: {speaker.recordings} recording(s), {speaker.seconds:.1f} s of speech, "
        f"bandwidth {speaker.bandwidth}"
    )


def _ranking(found: "Identification") -> str:
    lines = [f"Speaker: {found.speaker}" if found else "Nobody known."]
    for place, (name, result) in enumerate(found.candidates.items()):
        if not place:
            scale = "Raw scores" if result.llr is None else "Log-likelihood ratios"
            lines.append(
                f"{scale} (threshold {result.threshold:.2f}, among {found.searched:,} speakers):"
            )
        lines.append(f"{result.score:+8.2f}  {name}")
    return "\n".join(lines + [f"Note: {caveat}." for caveat in found.caveats])
