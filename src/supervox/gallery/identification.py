"""One recording against everyone: who ranks first, and whether that is enough to name them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from supervox.errors import SupervoxError
from supervox.frontend.pipeline import Analysis
from supervox.gallery.shelf import Group
from supervox.model.model import Model
from supervox.scoring.decision import Policy, Result

# What each further speaker adds to the ratio that a search asks for, as a share of one claim's.
# The default costs ask a claim for 9.9, so a search asks for about one more for each speaker.
_RIVAL = 0.1


@dataclass(frozen=True)
class Identification:
    candidates: dict[str, Result]  # the best first, each with the threshold of the search
    searched: int
    unscored: list[str]  # those whom the model cannot score against this recording
    extrapolated: bool  # the threshold asks for more evidence than calibration could confirm

    @property
    def speaker(self) -> str | None:
        """None for nobody known."""
        best = next(iter(self.candidates), None)
        return best if best is not None and self.candidates[best] else None

    def __bool__(self) -> bool:
        return self.speaker is not None

    @property
    def caveats(self) -> list[str]:
        caveats = []
        if self.unscored:
            caveats.append(
                f"{len(self.unscored):,} speaker(s), such as {self.unscored[0]!r}, were left out: "
                "the model is not calibrated for their recordings against this one"
            )
        if self.extrapolated:
            caveats.append(
                f"a search of {self.searched:,} speakers needs more evidence than this model's "
                "calibration can confirm; take a name as a lead, not as proof"
            )
        return caveats

    def to_dict(self) -> dict[str, Any]:
        candidates = [{"speaker": name} | each.to_dict() for name, each in self.candidates.items()]
        return {
            "speaker": self.speaker,
            "threshold": candidates[0]["threshold"] if candidates else None,
            "candidates": candidates,
            "searched": self.searched,
            "unscored": self.unscored,
            "extrapolated": self.extrapolated,
            "caveats": self.caveats,
        }


def search_threshold(
    model: Model, policy: Policy, bandwidths: tuple[str, str], count: int
) -> tuple[float | None, bool]:
    """The threshold for the best of `count` speakers, and whether it is an extrapolation."""
    if policy.threshold is not None or not model.calibrated:
        return model.threshold(policy, *bandwidths), False
    if policy.false_accept_rate is not None:
        shared = Policy(false_accept_rate=policy.false_accept_rate / count)
        try:
            return model.threshold(shared, *bandwidths), False
        except SupervoxError as error:
            raise SupervoxError(f"shared among {count:,} speakers, {error}") from error
    single, route = model.threshold(policy, *bandwidths), model.route(*bandwidths)
    assert single is not None and route is not None
    rivals = (count - 1) * _RIVAL
    wanted = single + math.log1p(rivals)
    # Ratios level off at a ceiling. The rise follows the same curve, to stay within reach.
    ceiling = model.ensembles[route[0]].calibrations[route[1]].bounds[1]
    return wanted - math.log1p(rivals * math.exp(min(single - ceiling, 0))), wanted > ceiling


def rank(
    model: Model,
    groups: Sequence[Group],
    unscored: list[str],
    test: Analysis,
    policy: Policy,
    top: int,
) -> Identification:
    count = sum(len(group.names) for group in groups)
    found, extrapolated = [], False
    for group in groups:
        bandwidths = group.templates.bandwidth, test.speech.bandwidth
        threshold, beyond = search_threshold(model, policy, bandwidths, count)
        extrapolated |= beyond
        scores = model.scores(group.templates, test)[group.rows]
        for best in np.argsort(-scores, kind="stable")[:top]:
            result = Result(
                score=float(scores[best]),
                llr=float(scores[best]) if model.calibrated else None,
                threshold=threshold,
                seconds=(float(group.templates.seconds[group.rows[best]]), test.speech.seconds),
                bandwidths=bandwidths,
            )
            found.append((group.names[best], result))
    found.sort(key=lambda candidate: -candidate[1].score)
    return Identification(dict(found[:top]), count, unscored, extrapolated)
