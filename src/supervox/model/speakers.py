"""What a model keeps of recordings and of enrolled speakers: plain arrays that can be stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from supervox.compute.arrays import Arrays, join
from supervox.frontend.pipeline import FRAMES, Speech, same_sound


def common_bandwidth(bandwidths: Iterable[str]) -> str:
    """Of recordings that are enrolled together: one narrow recording makes the whole narrow."""
    found = set(bandwidths)
    return next(name for name in (FRAMES, "narrow", "unclear", "wide") if name in found)


@dataclass(frozen=True, eq=False)
class Summary:
    """One recording's statistics. They hold for every model of the same `lineage`."""

    speech: Speech
    arrays: Arrays

    def repeats(self, other: "Summary") -> bool:
        sketch = np.frombuffer(other.speech.sketch, np.uint8)[None]
        return bool(same_sound(self.speech.sketch, sketch)[0])


@dataclass(frozen=True, eq=False)
class Speakers:
    """The templates of one or more speakers of one bandwidth, for one `edition` of a model."""

    edition: str
    bandwidth: str
    seconds: np.ndarray  # of speech, for each speaker
    arrays: Arrays

    def __len__(self) -> int:
        return len(self.seconds)

    @staticmethod
    def join(groups: Sequence["Speakers"]) -> "Speakers":
        (shared,) = {(group.edition, group.bandwidth) for group in groups}
        seconds = np.concatenate([group.seconds for group in groups])
        return Speakers(*shared, seconds, join([group.arrays for group in groups]))
