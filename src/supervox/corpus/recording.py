"""One row of a list: where a recording is and what is known about it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Gender = Literal["f", "m"]
Intervals = tuple[tuple[float, float], ...]


@dataclass(frozen=True, slots=True)
class FrameSource:
    """Where ready-made frames lie inside a recording's file."""

    format: Literal["numpy", "kaldi", "htk"]
    key: str | None = None  # the member of an .npz
    offset: int | None = None  # the byte at which the object starts in an ark
    rows: tuple[int, int] | None = None  # half-open
    columns: tuple[int, int] | None = None  # half-open


@dataclass(frozen=True, slots=True)
class Recording:
    """One speaker's audio, or ready-made frames when `frames` is set. Nothing is loaded."""

    id: str
    path: Path
    speaker: str | None = None
    session: str | None = None  # names a session of this speaker; other speakers may reuse it
    gender: Gender | None = None
    channel: int | None = None  # counts from 1
    intervals: Intervals = ()  # (start, end) in seconds, end may be inf; empty for the whole file
    frames: FrameSource | None = None

    @property
    def member(self) -> str:
        """Tells apart the matrices of one archive, each of which is as a file of its own."""
        if not self.frames:
            return ""
        if self.path.suffix.lower() == ".npz":
            return self.frames.key or self.id
        return str(self.frames.offset or "")
