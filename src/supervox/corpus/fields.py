"""What the readers of every kind of list share: genders, channels, and errors by line."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TypeVar

from supervox.corpus.recording import Gender
from supervox.corpus.tables import plain
from supervox.corpus.text import FilePath, line_error, shown

Row = TypeVar("Row")
Value = TypeVar("Value")

_GENDERS: dict[str, Gender | None] = {
    **dict.fromkeys(["f", "female", "woman", "w", "fem", "femalefeminine"], "f"),
    **dict.fromkeys(["m", "male", "man", "malemasculine"], "m"),
    **dict.fromkeys(["", "na", "nan", "none", "null", "u", "unknown", "other", "x", "nonbinary"]),
}
_CHANNELS = {"a": 1, "l": 1, "left": 1, "b": 2, "r": 2, "right": 2, "": None, "mono": None}


@lru_cache(maxsize=64)
def parse_gender(text: str | None) -> Gender | None:
    """`f`, `m`, or None where it is unknown or neither."""
    if plain(text or "") not in _GENDERS:
        raise ValueError(f"the gender {shown(text)} is not understood; write f, m or nothing")
    return _GENDERS[plain(text or "")]


@lru_cache(maxsize=64)
def parse_channel(text: str | None) -> int | None:
    """A channel's number, counted from 1."""
    word = (text or "").lower().removesuffix(".0")
    if word in _CHANNELS:
        return _CHANNELS[word]
    if word.isdecimal() and len(word) < 4 and int(word) > 0:
        return int(word)
    raise ValueError(
        f"the channel {shown(text)} is not 1, 2, … (they count from 1), A or B; "
        "rename the column if it means something else"
    )


def by_id(
    path: FilePath,
    rows: Iterable[tuple[int, Row]],
    parse: Callable[[Row], Iterable[tuple[str, Value]]],
) -> dict[str, Value]:
    """What `parse` makes of each row. Its ValueError, or a repeated id, is an error by line."""
    values: dict[str, Value] = {}
    lines: dict[str, int] = {}
    for line, row in rows:
        try:
            for name, value in parse(row):
                if name in values:
                    raise ValueError(
                        f"the id {shown(name)} is already on line {lines[name]}; "
                        "remove the repeat or give it another id"
                    )
                values[name], lines[name] = value, line
        except ValueError as error:
            raise line_error(path, line, str(error)) from error
    return values
