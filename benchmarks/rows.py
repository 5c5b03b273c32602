"""A result is a row: a dictionary of "stage", "value" and "unit", and any of the other columns."""

from collections.abc import Iterable, Mapping
from typing import Any

Row = dict[str, Any]
_COLUMNS = {
    "stage": "What",
    "value": "supervox",
    "unit": "Unit",
    "peer": "Fastest peer",
    "peer_value": "Its value",
    "ratio": "Ratio",
    "goal": "Goal",
    "met": "Met",
    "note": "Note",
}


def figure(
    what: str,
    value: float,
    unit: str,
    *,
    most: float | None = None,
    least: float | None = None,
    note: str = "",
) -> Row:
    row = {"stage": what, "value": float(value), "unit": unit, "note": note}
    if most is not None:
        row |= {"goal": f"≤ {most:g}", "met": bool(value <= most)}
    if least is not None:
        row |= {"goal": f"≥ {least:g}", "met": bool(value >= least)}
    return row


def race(
    what: str,
    seconds: float,
    peers: Mapping[str, float | None],
    *,
    amount: float | None = None,
    unit: str = "s",
    goal: float | None = None,
    note: str = "",
) -> Row:
    """Our seconds against the peers', shown as rates if there is an `amount`.

    None stands for a missing peer, without which a goal can be failed but not met.
    """

    def shown(time: float) -> float:
        return amount / time if amount else time

    ranked = sorted((time, name) for name, time in peers.items() if time is not None)
    missing = [f"{name} is missing" for name, time in peers.items() if time is None]
    others = [f"{name} {_text(shown(time))}" for time, name in ranked[1:]]
    row = figure(
        what, shown(seconds), unit, note="; ".join(filter(None, [*others, *missing, note]))
    )
    if ranked:
        time, name = ranked[0]
        row |= {"peer": name, "peer_value": shown(time), "ratio": time / seconds}
    if goal:
        behind = row.get("ratio", goal) < goal
        row |= {"goal": f"{goal:g}×", "met": False if behind else None if missing else True}
    return row


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "**no**"
    if isinstance(value, float | int):
        return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)


def table(rows: Iterable[Row]) -> str:
    lines = [list(_COLUMNS.values()), ["---"] * len(_COLUMNS)]
    lines += [[_text(row.get(column)) for column in _COLUMNS] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
