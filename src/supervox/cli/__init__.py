"""The command line: parse, call, print. Commands import what they need when they run."""

import importlib
import pkgutil
import sys
import warnings
from typing import Any

from supervox.cli.app import app, printable
from supervox.errors import SupervoxError, SupervoxWarning

# Each module of this package adds its commands to `app`.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def _tell(kind: str, message: object) -> None:
    print(f"{kind}: {printable(str(message))}", file=sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _tell("warning", message)


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("default", SupervoxWarning)
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="supervox")
        except (SupervoxError, OSError) as error:
            _tell("error", error)
            sys.exit(2)
        except MemoryError:
            _tell("error", "out of memory; use smaller sizes (--set) or fewer --jobs")
            sys.exit(2)
