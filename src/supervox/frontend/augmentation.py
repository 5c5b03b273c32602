"""Altered copies of background recordings, which show a method more voices and channels."""

from typing import Annotated, NamedTuple

import numpy as np
import soxr
from msgspec import Meta

from supervox.corpus.audio import Audio
from supervox.settings import Settings

_REVERBERATION_SECONDS = 0.1, 0.6
_DIRECT_TO_ECHO_DB = 0.0, 15.0
_SIGNAL_TO_NOISE_DB = 15.0, 40.0
_RIPPLE_DB = 4.0
_TAPS = 256


class Copy(NamedTuple):
    """How a recording is altered. By default it is not."""

    speed: float = 1.0  # moves pitch and formants, so the voice is another speaker's
    channel: int = 0  # numbers a simulated room, microphone and noise


UNALTERED = Copy()


class Augmentation(Settings, frozen=True):
    speeds: tuple[Annotated[float, Meta(ge=0.7, le=1.4)], ...] = ()
    channels: Annotated[int, Meta(ge=0, le=10)] = 0

    @property
    def copies(self) -> list[Copy]:
        """The recording itself comes first."""
        channels = [Copy(channel=number) for number in range(self.channels + 1)]
        return channels + [Copy(speed) for speed in sorted(set(self.speeds) - {1.0})]


def altered(audio: Audio, rate: int, copy: Copy, seed: bytes) -> np.ndarray:
    """The copy's samples at `rate`."""
    if copy.speed == 1:
        samples = audio.at(rate)
    else:
        samples = soxr.resample(audio.samples, audio.rate * copy.speed, rate, "MQ")
    if not copy.channel:
        return samples
    return _through_channel(samples, rate, np.random.default_rng([copy.channel, *seed]))


def _through_channel(samples: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    from scipy.signal import oaconvolve

    response = oaconvolve(_room(rate, random), _colouring(12, 0.0, random))
    heard = oaconvolve(samples, response)[_TAPS // 2 :][: len(samples)]
    noise = random.standard_normal(len(samples) + _TAPS - 1, np.float32)
    noise = oaconvolve(noise, _colouring(6, random.uniform(0, 0.95), random), "valid")
    gain = heard.std() / noise.std() * 10 ** (-random.uniform(*_SIGNAL_TO_NOISE_DB) / 20)
    return heard + np.float32(gain) * noise


def _room(rate: int, random: np.random.Generator) -> np.ndarray:
    """The direct sound, and 2 ms later a dull noise that dies away by 60 dB."""
    length = int(rate * random.uniform(*_REVERBERATION_SECONDS))
    dullness = random.uniform(0, 0.7) ** np.arange(16)
    echo = np.convolve(random.standard_normal(length), dullness, "same")
    echo *= np.geomspace(1, 1e-3, length)
    echo[: rate // 500] = 0
    echo *= 10 ** (-random.uniform(*_DIRECT_TO_ECHO_DB) / 20) / np.linalg.norm(echo)
    echo[0] = 1
    return echo.astype(np.float32)


def _colouring(ripples: int, pole: float, random: np.random.Generator) -> np.ndarray:
    """A linear-phase filter with a smooth random response, tilted to the bass by `pole`."""
    band, orders = np.linspace(0, 1, _TAPS // 2 + 1), np.arange(1, ripples + 1)
    sizes = random.normal(0, _RIPPLE_DB / np.sqrt(orders))
    gains = 10 ** (np.cos(np.pi * np.outer(np.sqrt(band), orders)) @ sizes / 20)
    gains /= np.abs(1 - pole * np.exp(1j * np.pi * band))
    return (np.fft.fftshift(np.fft.irfft(gains)) * np.hanning(_TAPS)).astype(np.float32)
