"""The Typer application, and what its commands share. Nothing heavy is imported here."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from supervox.errors import SupervoxError

app = typer.Typer(
    help="Tell whether two recordings are of the same speaker.\n\n"
    "Exit status: 0 done or accepted, 1 not accepted, 2 error.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Channel = Annotated[
    int | None,
    typer.Option(min=1, help="The channel to use, from 1, of every file that has several."),
]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Go on without unusable recordings, and name them.")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Cores to use. [default: all allowed]")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler (extra `dask`).")
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe; repeatable."),
]
ListArgument = Annotated[
    Path, typer.Argument(metavar="LIST", help="A table of recordings, or a folder of speakers.")
]


def spare_inputs(output: Path, *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output that would replace an input or a folder."""
    if output.is_dir():
        raise SupervoxError(f"{output}: is a folder; name a file to write")
    if output.is_file() and any(
        path and path.exists() and output.samefile(path) for path in inputs
    ):
        raise SupervoxError(f"{output}: is also an input, and would be lost; choose another name")


def printable(text: str) -> str:
    """Users' text must not drive the terminal, so control characters are spelled out."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def show(document: Any, as_json: bool, text: str | Callable[[], str]) -> None:
    """Print a result on standard output, as JSON or for a person."""
    if as_json:
        print(json.dumps(document, indent=2, allow_nan=False))
    else:
        print(printable(text if isinstance(text, str) else text()))
