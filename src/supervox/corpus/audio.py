"""Any source of sound becomes one channel of samples at 8 or 16 kHz."""

import io
import os
from dataclasses import dataclass
from typing import BinaryIO

import av
import numpy as np
import soxr

from supervox.corpus.recording import Intervals
from supervox.corpus.suffixes import HEADERLESS
from supervox.errors import SupervoxError


class TooLongError(SupervoxError):
    """The recording is longer than the limit."""


@dataclass(frozen=True)
class Audio:
    samples: np.ndarray
    rate: int
    name: str

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def at(self, rate: int) -> np.ndarray:
        return self.samples if rate == self.rate else soxr.resample(self.samples, self.rate, rate)


AudioSource = str | os.PathLike[str] | bytes | BinaryIO | tuple[np.ndarray, int] | Audio


def read_audio(
    source: AudioSource,
    *,
    channel: int | None = None,
    intervals: Intervals = (),
    name: str | None = None,
    max_seconds: float | None = None,
) -> Audio:
    if isinstance(source, Audio):
        name, source = name or source.name, (source.samples, source.rate)
    if isinstance(source, tuple):
        name, rate = name or "audio", source[1]
        samples = np.atleast_2d(source[0]).astype(np.float32)
        if source[0].dtype.kind == "i":
            samples /= 32768
    else:
        is_path = isinstance(source, str | os.PathLike)
        name = name or str(source if is_path else getattr(source, "name", "audio"))
        try:
            if isinstance(source, str | os.PathLike):
                with open(source, "rb") as file:  # noqa: PTH123
                    source = file.read()
            samples, rate = _decode(source if isinstance(source, bytes) else source.read(), name)
        except (OSError, av.FFmpegError) as error:
            raise SupervoxError(f"{name}: not audio ({error.strerror})") from None
    if not np.isfinite(samples).all():
        raise SupervoxError(f"{name}: samples are not finite")
    if samples.shape[1] > (max_seconds or 4 * 3600) * rate:
        raise TooLongError(f"{name}: too long")
    mono = samples[min(channel, len(samples)) - 1 if channel else samples.var(axis=1).argmax()]
    if intervals:
        mono = np.concatenate(
            [mono[round(a * rate) : round(min(b * rate, len(mono)))] for a, b in intervals]
        )
    target = 8000 if rate < 14000 else 16000
    return Audio(np.ascontiguousarray(Audio(mono, rate, name).at(target)), target, name)


def _decode(data: bytes, name: str) -> tuple[np.ndarray, int]:
    if not data:
        raise SupervoxError(f"{name}: empty file")
    demuxer, _ = HEADERLESS.get(name[name.rfind(".") :].lower(), (None, 0))
    options = {"protocol_whitelist": "none"}
    with av.open(io.BytesIO(data), "r", format=demuxer, options=options) as container:
        fifo = av.AudioFifo()
        for frame in container.decode(audio=0):
            frame.pts = None
            fifo.write(frame)
    [frame] = av.AudioResampler("fltp").resample(fifo.read())
    return frame.to_ndarray(), frame.sample_rate
