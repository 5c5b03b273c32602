"""The Typer application, and what its commands share. Nothing heavy is imported here."""

import json
from collections.abc import Callable
from typing import Annotated, Any

import typer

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


def show(document: Any, as_json: bool, text: str | Callable[[], str]) -> None:
    """Print a result on standard output, as JSON or for a person."""
    if as_json:
        print(json.dumps(document, indent=2, allow_nan=False))
    else:
        print(text if isinstance(text, str) else text())
