"""The base of every table of settings in a recipe, and the ranges that they share."""

from typing import Annotated

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Size = Annotated[int, msgspec.Meta(ge=1, le=10**6)]
Positive = Annotated[float, msgspec.Meta(ge=1e-12, le=1e12)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Model files hold settings by name, so a default must keep an older file's meaning."""
