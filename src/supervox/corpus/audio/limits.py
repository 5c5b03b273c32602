"""How much sound is accepted."""

import math
import os

from supervox.errors import SupervoxError

MAX_HOURS = 4.0
MAX_CHANNELS = 32
MIN_RATE = 4_000
MAX_RATE = 384_000


class TooLongError(SupervoxError):
    """A recording is longer than the limit."""


def default_max_seconds() -> float:
    text = os.environ.get("SUPERVOX_MAX_HOURS") or MAX_HOURS
    try:
        hours = float(text)
    except ValueError:
        hours = math.nan
    if not hours > 0:
        raise SupervoxError(f"SUPERVOX_MAX_HOURS is {text!r}; set it to a positive number of hours")
    return hours * 3600


def check_length(seconds: float, max_seconds: float, name: str) -> None:
    if seconds <= max_seconds:
        return
    limit = f"{max_seconds / 3600:g} hours" if max_seconds > 3600 else f"{max_seconds:g} seconds"
    hint = ", or raise SUPERVOX_MAX_HOURS" if max_seconds == default_max_seconds() else ""
    raise TooLongError(f"{name}: too long, the limit is {limit}; use a shorter part{hint}")


def check_form(rate: float, channels: int, name: str) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise SupervoxError(
            f"{name}: the sample rate is {rate:.0f} Hz; use audio of {MIN_RATE} to {MAX_RATE} Hz"
        )
    if not 1 <= channels <= MAX_CHANNELS:
        raise SupervoxError(f"{name}: has {channels} channels; use audio with 1 to {MAX_CHANNELS}")
