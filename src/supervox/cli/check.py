"""`supervox check`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from supervox.cli.app import Channel, Jobs, Json, app, show

if TYPE_CHECKING:
    from supervox.evaluation.check import Finding

MAX_NAMED = 5  # recordings on a line; the JSON has them all


@app.command()
def check(
    lists: Annotated[list[Path], typer.Argument(metavar="LIST...", help="Tables or folders.")],
    channel: Channel = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Find what is wrong with a corpus.

    Reports unreadable, silent, clipped and duplicate recordings, mixed bandwidths, and speakers
    or recordings shared between lists. Exits 0 if there is nothing, and 1 otherwise.
    """
    from supervox import compute
    from supervox.evaluation.check import check as find_faults

    with compute.using(jobs=jobs):
        findings = find_faults(*lists, channel=channel)
    lines = [_describe(finding, several_lists=len(lists) > 1) for finding in findings]
    lines.append(f"{len(findings)} problem(s) found." if findings else "No problems found.")
    show({"findings": [asdict(finding) for finding in findings]}, as_json, "\n".join(lines))
    raise typer.Exit(1 if findings else 0)


def _describe(finding: "Finding", *, several_lists: bool) -> str:
    named = [
        f"{row.id} ({row.list})" if several_lists else row.id
        for row in finding.recordings[:MAX_NAMED]
    ]
    if len(finding.recordings) > MAX_NAMED:
        named.append(f"and {len(finding.recordings) - MAX_NAMED} more")
    return f"{finding.kind}: {', '.join(named)}: {finding.message}"
