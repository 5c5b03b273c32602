"""The contents of an experiment's `table.json`, for a terminal."""

import textwrap
from typing import Any

from supervox.evaluation.columns import Column, columns, describe_costs
from supervox.evaluation.comparison import Row
from supervox.scoring.costs import Costs


def as_text(document: dict[str, Any], *, differences: bool = True) -> str:
    first, costs = document["systems"][0], [Costs(**each) for each in document["costs"]]
    eer, min_dcf, raw_dcf, *others = columns(document["false_accepts"])
    misses = [column for column in others if column.key.startswith("miss")]
    counts = f"{first['targets']:,} target and {first['nontargets']:,} non-target trials."
    blocks = [
        "\n".join(map(_filled, [document["title"], *document["notes"], counts])),
        _table(document["systems"], [eer, min_dcf, raw_dcf, *misses], [eer]),
    ]
    footnote = f"minDCF is normalised unless marked; {describe_costs(costs)}."
    if first["eer_low"] is not None:
        footnote += " Brackets hold 95% intervals from resampling speakers."
        if differences and document["differences"]:
            paired = [eer, min_dcf, *misses[-1:]]
            blocks.append(_table(document["differences"], paired, paired, "+"))
            footnote += " A star marks a paired difference whose interval excludes zero."
    return "\n\n".join([*blocks, _filled(footnote)])


def _filled(text: str) -> str:
    return textwrap.fill(text, 96)


def _table(rows: list[Row], shown: list[Column], bracketed: list[Column], sign: str = "") -> str:
    """Each heading takes two lines, which keeps the table narrow."""
    names = [" minus ".join(row[k] for k in ("system", "baseline") if k in row) for row in rows]
    table = [_padded(["", "Difference" if sign else "System", *names], str.ljust)]
    for column in shown:
        heading = ["", *textwrap.wrap(column.heading, 12)][-2:]
        table.append(_padded(heading + [column.value(row, sign) for row in rows], str.rjust, "  "))
        if column in bracketed:
            cells = [
                column.interval(r, sign) + "*" * bool(sign and column.is_clear(r)) for r in rows
            ]
            table.append(_padded(["", "", *cells], str.ljust, " "))
    return "\n".join("".join(line).rstrip() for line in zip(*table, strict=True))


def _padded(cells: list[str], justify: Any, gap: str = "") -> list[str]:
    return [gap + justify(cell, max(map(len, cells))) for cell in cells]
