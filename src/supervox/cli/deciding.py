"""The options and the output that `compare`, `verify` and `identify` share."""

from typing import Annotated

import typer

from supervox.errors import SupervoxError
from supervox.scoring.costs import Costs
from supervox.scoring.decision import Policy, Result

Prior = Annotated[
    float | None, typer.Option(help="The probability of a target trial. [default: 0.01]")
]
CostMiss = Annotated[float | None, typer.Option(help="The cost of a miss. [default: 10]")]
CostFalseAccept = Annotated[
    float | None, typer.Option(help="The cost of a false accept. [default: 1]")
]
FalseAcceptRate = Annotated[
    float | None, typer.Option(help="Set the threshold for this rate instead, such as 0.001.")
]
Threshold = Annotated[
    float | None,
    typer.Option(help="Accept at or above this score; an uncalibrated model needs it."),
]
INTERVALS_HELP = "seconds such as 1.5-4,10-12, or an RTTM or Audacity label file"


def stated_costs(
    prior: float | None, miss: float | None, false_accept: float | None
) -> Costs | None:
    given = {"miss": miss, "false_accept": false_accept, "prior": prior}
    stated = {name: value for name, value in given.items() if value is not None}
    return Costs(**stated) if stated else None


def require_decision(calibrated: bool, policy: Policy, model: object) -> None:
    if not calibrated and policy.threshold is None:
        raise SupervoxError(
            f"{model}: the model is not calibrated, so it cannot decide; run `supervox calibrate`, "
            "or give a --threshold for its raw scores"
        )


def verdict(result: Result) -> str:
    if result.llr is None:
        evidence = f"Raw score: {result.score:.3f}"
    else:
        evidence = f"Log-likelihood ratio: {result.llr:+.2f} (base 10: {result.log10_lr:+.2f})"
    decision = "accepted" if result.accepted else "not accepted"
    return (
        f"{evidence}\n"
        f"Decision: {decision} as the same speaker (threshold {result.threshold:.2f})\n"
        f"Speech found: {result.seconds[0]:.1f} s and {result.seconds[1]:.1f} s\n"
        f"{result.sentence}"
    )
