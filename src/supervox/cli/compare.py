"""`supervox compare`."""

from pathlib import Path
from typing import Annotated

import typer

from supervox.cli import deciding
from supervox.cli.app import Channel, Json, app, show
from supervox.scoring.decision import Policy

_SideChannel = Annotated[int | None, typer.Option(min=1, help="The channel of this side alone.")]
_Intervals = Annotated[
    str | None, typer.Option(metavar="TEXT|FILE", help=f"Use only {deciding.INTERVALS_HELP}.")
]
_Label = Annotated[
    str | None, typer.Option(metavar="NAME", help="Whose intervals, if the file has several.")
]


@app.command()
def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="The known speaker's recording.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="The recording in question.")],
    model: Annotated[str, typer.Option(metavar="MODEL", help="A model file.")] = "starter",
    channel: Channel = None,
    channel_a: _SideChannel = None,
    channel_b: _SideChannel = None,
    intervals_a: _Intervals = None,
    intervals_b: _Intervals = None,
    label_a: _Label = None,
    label_b: _Label = None,
    prior: deciding.Prior = None,
    cost_miss: deciding.CostMiss = None,
    cost_false_accept: deciding.CostFalseAccept = None,
    false_accept_rate: deciding.FalseAcceptRate = None,
    threshold: deciding.Threshold = None,
    as_json: Json = False,
) -> None:
    """Weigh the evidence that two recordings are of the same speaker."""
    costs = deciding.stated_costs(prior, cost_miss, cost_false_accept)
    policy = Policy(costs=costs, false_accept_rate=false_accept_rate, threshold=threshold)

    from supervox.compute.files import sha256
    from supervox.corpus.intervals import read_intervals
    from supervox.frontend.pipeline import Analysis
    from supervox.model.storage import load, locate

    loaded = load(model)
    deciding.require_decision(loaded.calibrated, policy, model)
    sides = (first, channel_a, intervals_a, label_a), (second, channel_b, intervals_b, label_b)
    analyses: list[Analysis] = []
    for path, own_channel, text, label in sides:
        # The second recording needs only the cepstra that suit the first.
        wanted = loaded.wanted(against=[analyses[0].speech.bandwidth]) if analyses else None
        intervals = read_intervals(text, speaker=label, recording=path.stem) if text else ()
        analyses.append(
            loaded.analyse(path, channel=own_channel or channel, intervals=intervals, wanted=wanted)
        )
    result = loaded.compare(analyses[0], analyses[1], policy=policy)
    document = {}
    if as_json:
        document = result.to_dict() | {
            "files": [{"path": str(path), "sha256": sha256(path)} for path in (first, second)],
            "model": loaded.describe() | {"sha256": sha256(locate(model))},
        }
    show(document, as_json, f"{deciding.verdict(result)}\nModel: {loaded.citation}")
    raise typer.Exit(0 if result.accepted else 1)
