"""What every decoder gives: a recording's samples, block by block."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from supervox.corpus.audio.limits import check_form, check_length
from supervox.errors import SupervoxError

BLOCK = 1 << 16  # samples of each channel: enough to hide Python's overhead, and still in the cache

TRUNCATED = "the file is truncated; the part that could be read is used"
DAMAGED = "the file is damaged or truncated; the parts that could be read are used"


class Block(NamedTuple):
    samples: np.ndarray  # float32 (n, channels)
    rate: int  # the same in all blocks of a recording, as are the channels
    first: int  # the index of the first sample in the whole recording


Blocks = Generator[Block, None, None]


@dataclass(frozen=True)
class Request:
    """What is wanted of a decoder, which may start before `start` and is stopped after `end`."""

    name: str
    start: float
    end: float
    max_seconds: float
    flaws: set[str] = field(default_factory=set)  # the decoder adds what the user must be told

    @property
    def block_size(self) -> int:
        """Samples to decode at a time; fewer if decoding will stop before the file's end."""
        return BLOCK if math.isinf(self.end) else BLOCK // 4


def working_rate(rate: int) -> int:
    return 8000 if rate < 14000 else 16000


def to_float(samples: np.ndarray) -> np.ndarray:
    """Samples as float32, with an integer type's whole range at ±1."""
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):  # reported later, as not finite
            return samples.astype(np.float32, copy=False)
    scaled = np.multiply(samples, 2.0 ** (1 - 8 * samples.itemsize), dtype=np.float32)
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def array_blocks(samples: np.ndarray, rate: float, request: Request) -> Blocks:
    """Read an array of shape (n,), (n, channels) or (channels, n)."""
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise SupervoxError(
            f"{request.name}: not audio; give real numbers of shape (n,) or (n, channels), "
            f"not {samples.dtype} of shape {samples.shape}"
        )
    if not samples.size:
        return
    samples = np.atleast_2d(samples)
    if samples.shape[0] < samples.shape[1]:
        samples = samples.T
    check_form(rate, samples.shape[1], request.name)
    check_length(min(len(samples) / rate, request.end), request.max_seconds, request.name)
    # Wide integers often hold 16-bit values, so they are scaled later, by their peak.
    wide = samples.dtype.kind != "f" and samples.itemsize > 2
    for first in range(int(request.start * rate), len(samples), BLOCK):
        block = samples[first : first + BLOCK]
        yield Block(block.astype(np.float32) if wide else to_float(block), round(rate), first)
