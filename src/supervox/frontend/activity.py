"""Where a recording holds speech, whether it holds any, and how wide its band is."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from supervox.errors import SupervoxError
from supervox.frontend.bandwidth import Bandwidth, bandwidth
from supervox.frontend.masks import decibels, quantile, running, runs
from supervox.frontend.spectrum import frame_count, power_spectra
from supervox.frontend.tones import find_tones, strongest_lines

WINDOW, SHIFT = 0.025, 0.01  # seconds
BIN = 31.25  # Hz, at either rate
BAND = 250  # Hz between the centres of the triangular bands
LOWEST_BIN = 5  # mains hum and rumble lie below
MIN_SECONDS = 0.3
SILENCE = -130.0  # dB; whatever is so far under the loudest frame is rounding error
MAX_SINGLE_LINE = 0.8  # the share of frames; a high, muffled voice can pass a half
MAX_JUDGED = 30_000  # frames
# The 14 bands up to 3.5 kHz, merged into 8 that widen with frequency.
MERGE_BANDS = np.eye(8, dtype=np.float32).repeat([1, 1, 1, 1, 2, 2, 3, 3], axis=1)


@dataclass(frozen=True)
class Activity:
    """A recording's level every 10 ms, from which each front end picks its own frames.

    `levels[i]` is centred at `0.01 * i + 0.0125` s, in dB relative to the recording's loud speech;
    it is -inf for digital silence and tones. `noise` is the background, on the same scale.
    """

    levels: np.ndarray
    noise: float
    bandwidth: Bandwidth

    def speech(self, range_db: float = 30.0, margin_db: float = 3.0) -> np.ndarray:
        """Mark what is within `range_db` of the loud speech and `margin_db` over the noise."""
        return self.levels > max(-range_db, self.noise + margin_db)

    @property
    def seconds(self) -> float:
        return round(int(self.speech().sum()) * SHIFT, 2)

    @property
    def segments(self) -> list[tuple[float, float]]:
        """The (start, end) of each stretch of speech, in seconds."""
        times = runs(self.speech()) * SHIFT + (WINDOW - SHIFT) / 2
        return [(start, end) for start, end in times.round(4).tolist()]


def find_speech(samples: np.ndarray, rate: int, *, name: str = "audio") -> Activity:
    """Analyse one channel at 8 or 16 kHz, or raise SupervoxError if it lacks speech."""
    if len(samples) < MIN_SECONDS * rate:
        raise _too_little(name, f"it lasts {len(samples) / rate:.2f} s")
    if not max(samples.max(), -samples.min()) < 1e12:  # their squares would overflow
        raise _no_speech(name, "its samples are far too large to be sound")
    bands, lines = _analyse(samples, rate)
    energy = bands.sum(axis=0)
    if not energy.any():
        raise _no_speech(name, "it is silent")
    tones = find_tones(lines[0], (lines[1] + LOWEST_BIN) * BIN, energy)
    activity = Activity(*_levels(energy, tones), "narrow")
    speech, contrast = activity.speech(), -activity.noise

    # What lies next to a tone may be its echo or a codec's smear, so it is no evidence of a voice.
    evidence = _sample(speech & ~running(np.maximum, tones, 8))
    if len(evidence) < MIN_SECONDS / SHIFT:
        if tones.sum() > len(evidence):
            raise _no_speech(name, "it holds only tones")
        if contrast < 10 and np.isfinite(activity.levels).sum() * SHIFT > 2 * MIN_SECONDS:
            raise _no_speech(name, "it holds only steady noise or hum")
        raise _too_little(name, f"{len(evidence) * SHIFT:.2f} s found")
    if np.mean(lines[0, 0, evidence] > 0.9 * energy[evidence]) > MAX_SINGLE_LINE:
        raise _no_speech(name, "it holds only tones")
    if _variety(bands[:14, evidence]) < _least_variety(activity.levels[evidence], contrast):
        raise _no_speech(name, "its sound does not change as a voice's does")

    if rate == 8000:
        return activity
    nearby = running(np.maximum, speech, 10) & (activity.levels > -45)  # fricatives can be faint
    return replace(activity, bandwidth=bandwidth(bands.take(_sample(nearby), axis=1)))


def _sample(mask: np.ndarray) -> np.ndarray:
    """The marked frames, or of a long recording enough one-second stretches from all over it."""
    frames = np.flatnonzero(mask)
    return frames[np.arange(len(frames)) // 100 % (len(frames) // MAX_JUDGED + 1) == 0]


def _variety(bands: np.ndarray) -> float:
    """How far, in dB, the spectrum's shape moves along its second principal direction.

    Bursts of noise over a background move it along one direction only. The covariance is taken
    between frames 30 ms apart: a voice's shape lasts that long, and chance fluctuation does not.
    """
    powers = running(np.add, MERGE_BANDS @ bands, 1)
    shapes = decibels(powers + 1e-3 * powers.sum(axis=0))  # the floor hides a codec's holes
    shapes -= shapes.mean(axis=0)
    shapes -= shapes.mean(axis=1, keepdims=True)
    covariance = shapes[:, 3:] @ shapes[:, :-3].T / (shapes.shape[1] - 3)
    return float(np.sqrt(max(np.linalg.eigvalsh(covariance + covariance.T)[-2] / 2, 0)))


def _least_variety(levels: np.ndarray, contrast: float) -> float:
    """Clean speech has 3 to 8 dB of variety; noise under 1 dB, or up to 2 through a poor codec."""
    if contrast > 20 and quantile(levels, 0.9) - quantile(levels, 0.1) < 6:
        return 2.2  # a flat level, well clear of the background, is seldom a voice's
    return float(np.interp(contrast, [10, 20], [0.9, 1.3]))  # noise hides part of a voice's variety


def _no_speech(name: str, cause: str) -> SupervoxError:
    return SupervoxError(f"{name}: no speech: {cause}; check the file, channel and intervals")


def _too_little(name: str, cause: str) -> SupervoxError:
    return SupervoxError(
        f"{name}: too little speech: {cause}, and {MIN_SECONDS} s is the least; "
        "use a longer recording"
    )


@cache
def _filters(rate: int) -> tuple[np.ndarray, np.ndarray]:
    """The window, and the bands (bands, bins); band k is centred at (k + 1) × 250 Hz."""
    hertz = np.arange(LOWEST_BIN, rate / 2 / BIN) * BIN
    centres = np.arange(BAND, rate / 2, BAND)
    triangles = np.maximum(1 - np.abs(hertz - centres[:, None]) / BAND, 0)
    triangles[0, hertz < centres[0]] = triangles[-1, hertz > centres[-1]] = 1
    return np.hanning(round(WINDOW * rate)).astype(np.float32), triangles.astype(np.float32)


def _analyse(samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Reduce each frame's spectrum to its bands (bands, frames) and two strongest lines."""
    window, triangles = _filters(rate)
    shift = round(SHIFT * rate)
    frames = frame_count(len(samples), len(window), shift)
    bands = np.empty((len(triangles), frames), np.float32)
    lines = np.empty((2, 2, frames), np.float32)
    start = 0
    for power, _ in power_spectra(samples, window, shift):
        block = slice(start, start + len(power))
        by_bin = np.ascontiguousarray(power.T[LOWEST_BIN:])
        bands[:, block] = triangles @ by_bin
        lines[..., block] = strongest_lines(by_bin)
        start = block.stop
    return bands, lines


def _levels(energy: np.ndarray, tones: np.ndarray) -> tuple[np.ndarray, float]:
    """Each frame's level and the background's, relative to the loud speech."""
    levels = decibels(running(np.add, np.where(tones, 0, energy), 1))
    unusable = tones | (decibels(energy) < levels.max() + SILENCE)
    levels[unusable] = -np.inf
    # Frames that straddle the edge of digital silence are quieter than the true background.
    inner = ~running(np.maximum, unusable, 3)
    if not inner.any():
        return np.full_like(levels, -np.inf), 0.0
    noise = float(quantile(levels[inner], 0.05))
    # An opening removes whatever lasts under 90 ms, so that clicks do not set the scale.
    sustained = running(np.maximum, running(np.minimum, levels, 4), 4)[inner]
    audible = sustained[sustained >= min(noise + 10, sustained.max() - 3)]
    loud = max(float(quantile(audible, 0.95)), noise)
    return levels - loud, noise - loud
