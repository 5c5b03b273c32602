"""Cohort normalisation. Scores are (speakers, tests), and σ divides by the count."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from supervox.settings import Count, Settings

_ADAPTIVE_TOP = 100


class Normalisation(Settings, frozen=True):
    kind: Literal["none", "z", "t", "zt", "s", "as"] = "none"
    cohort: Annotated[int, Meta(ge=4)] = 400  # the most background recordings to keep
    top: Count = 0  # use only each side's best cohort scores; 0 for all, or 100 with "as"
    bits: Literal[4, 8, 32] = 32  # for each value of the stored cohort

    @property
    def by_speaker(self) -> bool:
        """Whether speakers are scored against the cohort's recordings."""
        return self.kind in ("z", "zt", "s", "as")

    @property
    def by_test(self) -> bool:
        """Whether the cohort's speakers are scored against the tests."""
        return self.kind in ("t", "zt", "s", "as")

    def moments(self, impostors: np.ndarray) -> np.ndarray:
        """Each row's mean and standard deviation (rows, 2). Scores of −inf are left out."""
        impostors = np.asarray(impostors, np.float64)
        top = self.top or (_ADAPTIVE_TOP if self.kind == "as" else 0)
        # The best few of a small cohort would be most of it, and half of those the other gender.
        top = min(top, max(impostors.shape[1] // 3, 8))
        if 1 < top < impostors.shape[1]:
            impostors = np.partition(impostors, -top, axis=1)[:, -top:]
        used = impostors != -np.inf  # a NaN must spoil the result, not be left out
        counts = np.maximum(used.sum(axis=1), 1)
        means = np.where(used, impostors, 0).sum(axis=1) / counts
        squares = np.where(used, impostors - means[:, None], 0) ** 2
        return np.column_stack([means, np.sqrt(squares.sum(axis=1) / counts) + 1e-12])

    def apply(
        self, scores: np.ndarray, speakers: np.ndarray | None, tests: np.ndarray | None
    ) -> np.ndarray:
        """Normalise by the `moments` of the speakers and of the tests, where the kind has them."""
        z = scores if speakers is None else z_norm(scores, speakers)
        if tests is None:
            return z
        if self.kind in ("s", "as"):
            return (z + z_norm(scores.T, tests).T) / 2
        return z_norm(z.T, tests).T


def z_norm(scores: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return (scores - moments[:, :1]) / moments[:, 1:]
