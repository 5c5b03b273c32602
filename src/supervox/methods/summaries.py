"""A summary is what a method keeps of one recording. Methods that agree on it share it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from supervox.compute.arrays import Arrays, ragged
from supervox.gmm.mixture import GMM


@dataclass(frozen=True)
class Summariser:
    """`function(*arguments, frames)` gives a batch of one summary."""

    function: Callable[..., Arrays]
    arguments: tuple[Any, ...] = ()

    def __call__(self, frames: np.ndarray) -> Arrays:
        return self.function(*self.arguments, frames)

    @property
    def key(self) -> str:
        return f"{self.function.__module__}.{self.function.__name__}{self.arguments}"


def _frames(frames: np.ndarray) -> Arrays:
    return {"frames": ragged([frames])}


def _statistics(ubm: GMM, order: int, frames: np.ndarray) -> Arrays:
    return {name: array[None] for name, array in ubm.whitened(frames, order).items()}


FRAMES = Summariser(_frames)


def statistics(ubm: GMM, order: int) -> Summariser:
    """Whitened "counts" (C,), "first" (C, D) and, for order 2, "second" (C, D)."""
    return Summariser(_statistics, (ubm, order))


def pooled(summaries: Arrays) -> Arrays:
    """Several recordings' statistics as those of one."""
    return {name: array.sum(axis=0) for name, array in summaries.items()}
