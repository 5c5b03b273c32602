"""One module or folder for each method; each names its class `METHOD`."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from supervox.methods.base import Method

NAMES = ("gmm-ubm", "glds", "psk", "supervector-svm", "jfa", "ivector")


def find(name: str) -> "type[Method]":
    """The method with one of `NAMES`."""
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").METHOD
