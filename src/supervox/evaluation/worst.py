"""The trials and speakers that a system gets most wrong."""

from typing import Any

import numpy as np

from supervox.evaluation.conditions import Conditions
from supervox.evaluation.metrics import det_curve

LISTED = 10


def worst(conditions: Conditions) -> dict[str, list[dict[str, Any]]]:
    """Rows for `targets` and `nontargets` (trials), and `missed` and `confused` (speakers)."""
    table, lists = conditions.table, {}
    if "enrol" in table.columns:
        trials = table.select("enrol", "test", "score")
        for key, label in (("targets", True), ("nontargets", False)):
            hardest = trials.filter(table["label"] == label).top_k(
                LISTED, by="score", reverse=label
            )
            lists[key] = hardest.sort("score", descending=not label).to_dicts()
    if conditions.sides is None:
        return lists

    scores, labels = table["score"].to_numpy(), table["label"].to_numpy()
    curve = det_curve(scores, labels)
    equal_errors = curve.thresholds[np.maximum(curve.miss, curve.false_accept).argmin()]
    wrong = (scores >= equal_errors) != labels
    speakers = conditions.speakers
    for key, sides, kind in (
        ("missed", conditions.sides[:1], labels),
        ("confused", conditions.sides, ~labels),
    ):
        tried, errors = (
            np.sum([np.bincount(side[chosen], minlength=len(speakers)) for side in sides], 0)
            for chosen in (kind, kind & wrong)
        )
        # By errors beyond a fair share: a rate alone would favour speakers with few trials.
        excess = errors - tried * errors.sum() / tried.sum()
        lists[key] = [
            {"speaker": speakers[i], "errors": int(errors[i]), "trials": int(tried[i])}
            for i in np.argsort(-excess, kind="stable")[:LISTED]
            if excess[i] > 0
        ]
    return lists
