"""What errors cost, and the threshold that follows from it."""

import math
from dataclasses import dataclass

from supervox.errors import SupervoxError


@dataclass(frozen=True, slots=True)
class Costs:
    """The cost of each kind of error, and the prior probability of a target trial."""

    miss: float = 10
    false_accept: float = 1
    prior: float = 0.01

    def __post_init__(self) -> None:
        if not 0 < self.prior < 1:
            raise SupervoxError(f"the prior must lie strictly between 0 and 1, not {self.prior:g}")
        if not all(0 < weight < math.inf for weight in self.weights):
            raise SupervoxError(
                f"costs must be positive and finite, not {self.miss:g} for a miss "
                f"and {self.false_accept:g} for a false accept"
            )

    @property
    def weights(self) -> tuple[float, float]:
        """What the detection cost multiplies the miss rate and the false-accept rate by."""
        return self.miss * self.prior, self.false_accept * (1 - self.prior)

    @property
    def threshold(self) -> float:
        """The Bayes threshold: accept a natural-log likelihood ratio at or above it."""
        miss, false_accept = self.weights
        return math.log(false_accept) - math.log(miss)

    def __str__(self) -> str:
        return f"Cmiss {self.miss:g}, Cfa {self.false_accept:g}, P {self.prior:g}"


# An evaluation with two priors averages the two normalised costs, each at its own threshold.
PRESETS: dict[str, tuple[Costs, ...]] = {
    "sre08": (Costs(10, 1, 0.01),),
    "sre10": (Costs(1, 1, 0.001),),
    "sre16": (Costs(1, 1, 0.01), Costs(1, 1, 0.005)),
    "sre18-video": (Costs(1, 1, 0.05),),
    "sre21": (Costs(1, 1, 0.01), Costs(1, 1, 0.05)),
    "voxsrc": (Costs(1, 1, 0.05),),
    "voxceleb": (Costs(1, 1, 0.01),),
}


def preset(name: str) -> tuple[Costs, ...]:
    """The costs of a public evaluation."""
    if name.lower() not in PRESETS:
        raise SupervoxError(f"no costs are named {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name.lower()]
