"""Progress bars, on standard error and only on a terminal."""

import sys
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, TypeVar

_Item = TypeVar("_Item")


@cache
def _display() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


def track(items: Iterable[_Item], count: int, label: str | None) -> Iterator[_Item]:
    """Pass the items on, showing a bar if there is a label. Bars may nest."""
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    if not (label and on_terminal and threading.current_thread() is threading.main_thread()):
        yield from items
        return
    display = _display()
    task = display.add_task(label, total=count)
    display.start()
    try:
        for item in items:
            yield item
            display.advance(task)
    finally:
        display.remove_task(task)
        if not display.tasks:
            display.stop()
