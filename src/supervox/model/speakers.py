"""What a model keeps of recordings and of enrolled speakers: plain arrays that can be stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from supervox.compute.arrays import Arrays, join
from supervox.frontend.pipeline import FRAMES, Speech, same_sound


def common_bandwidth(bandwidths: Iterable[str]) -> str:
    """Of recordings that are enrolled together: one narrow recording makes the whole narrow."""
    found = set(bandwidths)
    return next(name for name in (FRAMES, "narrow", "unclear", "wide") if name in found)


class _Heard(Protocol):
    @property
    def speech(self) -> Speech: ...


_Recording = TypeVar("_Recording", bound=_Heard)


def _repeats(speech: Speech, others: Sequence[_Heard]) -> bool:
    sketches = np.frombuffer(b"".join(other.speech.sketch for other in others), np.uint8)
    return bool(same_sound(speech.sketch, sketches.reshape(-1, len(speech.sketch))).any())


def distinct(recordings: Iterable[_Recording]) -> list[_Recording]:
    """Without repeats: the same sound twice is no more evidence than once."""
    kept: list[_Recording] = []
    for recording in recordings:
        if not _repeats(recording.speech, kept):
            kept.append(recording)
    return kept


@dataclass(frozen=True, eq=False)
class Summary:
    """One recording's statistics. They hold for every model of the same `lineage`."""

    speech: Speech
    arrays: Arrays

    def repeats(self, other: "Summary") -> bool:
        return _repeats(self.speech, [other])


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
