"""From evidence to a decision, and to one plain sentence."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from supervox.errors import SupervoxError
from supervox.scoring.costs import Costs

# Upper ends of log10 LR, on the verbal scale that is usual in forensic reports.
_STRENGTHS = ((1, "weak"), (2, "moderate"), (3, "moderately strong"), (4, "strong"))


@dataclass(frozen=True, kw_only=True)
class Policy:
    """When to accept: by costs and a prior (the default), a false-accept rate, or a threshold."""

    costs: Costs | None = None
    false_accept_rate: float | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if sum(value is not None for value in vars(self).values()) > 1:
            raise SupervoxError("give only one of costs, a false-accept rate and a threshold")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise SupervoxError(f"the threshold must be a finite number, not {self.threshold}")
        if self.false_accept_rate is not None and not 0 < self.false_accept_rate < 1:
            raise SupervoxError("a false-accept rate is a fraction between 0 and 1, such as 0.01")


@dataclass(frozen=True, kw_only=True)
class Result:
    """One trial. An uncalibrated model has no `llr`, and without a threshold makes no decision."""

    score: float  # the log-likelihood ratio if there is one, otherwise the raw score
    llr: float | None
    threshold: float | None
    seconds: tuple[float, float]  # of speech: the enrolment's and the test's
    bandwidths: tuple[str, str]

    @property
    def accepted(self) -> bool | None:
        return None if self.threshold is None else self.score >= self.threshold

    @property
    def log10_lr(self) -> float | None:
        return None if self.llr is None else self.llr / math.log(10)

    def __bool__(self) -> bool:
        """So that `if model.verify(...)` cannot accept by accident."""
        if self.accepted is None:
            raise SupervoxError("an uncalibrated model decides nothing unless given a threshold")
        return self.accepted

    @property
    def sentence(self) -> str:
        if self.log10_lr is None:
            return "The model is not calibrated: its score ranks trials but weighs no evidence."
        size = abs(self.log10_lr)
        if size < math.log10(2):
            return (
                "The evidence is about as likely from one speaker as from two: it supports neither."
            )
        strength = next((word for limit, word in _STRENGTHS if size < limit), "very strong")
        one, two = "the same speaker", "different speakers"
        favoured, other = (one, two) if self.log10_lr > 0 else (two, one)
        return (
            f"The evidence is about {float(f'{10**size:.2g}'):,g} times as likely from {favoured} "
            f"as from {other}: {strength} support for {favoured}."
        )

    def to_dict(self) -> dict[str, Any]:
        derived = ("log10_lr", "accepted", "sentence")
        return asdict(self) | {name: getattr(self, name) for name in derived}
