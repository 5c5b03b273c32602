"""Ringing, keypad tones, beeps and sweeps: sounds that are one or two spectral lines.

A high voice in a nasal or a close vowel is also little more than two lines, so purity alone marks
nothing. A pure stretch is a tone only if, somewhere in it, it does what no voice does.
"""

import numpy as np

from supervox.compute.simd import kernel
from supervox.frontend.masks import grow, quantile, running

LOBE = 2  # bins either side of a peak that the Hann window spreads it over
KEYPAD_ROWS = np.array([697, 770, 852, 941])  # Hz; ITU-T Q.23
KEYPAD_COLUMNS = np.array([1209, 1336, 1477, 1633])
PURE = 0.75  # the share of a frame's power in its lines; leaves room for noise and codecs
EDGE = 3  # frames either side whose windows hold part of a tone


@kernel
def strongest_lines(power: np.ndarray) -> np.ndarray:
    """The two strongest lines of each frame of `power` (bins, frames).

    Gives (2, 2, frames): the power, then the position in bins, of the strongest and the next.
    """
    bins, frames = power.shape
    lines = np.zeros((2, 2, frames), np.float32)
    peaks = np.zeros(frames, np.int32)
    taken = np.zeros(frames, np.int32)
    for rank in range(2):
        heights = np.zeros(frames, np.float32)
        reach = np.int32(LOBE if rank else -1)
        for k in range(bins):
            for t in range(frames):  # innermost and without branches, so that it vectorises
                higher = (power[k, t] > heights[t]) & (abs(np.int32(k - taken[t])) > reach)
                heights[t] = power[k, t] if higher else heights[t]
                peaks[t] = k if higher else peaks[t]
        for t in range(frames):
            total, moment = 1e-37, 0.0
            for k in range(max(peaks[t] - LOBE, 0), min(peaks[t] + LOBE + 1, bins)):
                if abs(k - taken[t]) > reach:
                    total += power[k, t]
                    moment += power[k, t] * k
            lines[0, rank, t], lines[1, rank, t], taken[t] = total, moment / total, peaks[t]
    return lines


def find_tones(powers: np.ndarray, hertz: np.ndarray, energy: np.ndarray) -> np.ndarray:
    """Mark the frames of tones, given their two lines (2, frames) and their whole energy."""
    shares = powers / np.where(energy > 0, energy, np.inf)
    pure = shares.sum(axis=0) > PURE
    # Below ringing lies mains hum, which is background and not an interruption.
    ringing = _held(pure & (hertz[0] > 280), 8) & _steady(powers, hertz)
    seeds = ringing | _held(pure & _keypad(powers, hertz), 1) | _whistle(shares[0], hertz[0])
    tones = grow(seeds, pure)
    # A whine that never stops shows in the pauses, with nothing quieter than it: it is background.
    others = energy[~running(np.maximum, tones, EDGE)]
    if tones.any() and len(others) and quantile(energy[tones], 0.25) < quantile(others, 0.05):
        return np.zeros_like(tones)
    return running(np.maximum, tones, EDGE)


def _held(mask: np.ndarray, reach: int) -> np.ndarray:
    return running(np.minimum, mask, reach)


def _keypad(powers: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """A row's frequency with a column's, each within 2%, at levels within 10 dB."""
    row = np.abs(hertz.min(axis=0) / KEYPAD_ROWS[:, None] - 1).min(axis=0) < 0.02
    column = np.abs(hertz.max(axis=0) / KEYPAD_COLUMNS[:, None] - 1).min(axis=0) < 0.02
    return row & column & (powers[1] > 0.1 * powers[0])


def _whistle(share: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """One line alone, above any voice's first formant or too still for a voice's harmonic."""
    still = (hertz > 500) & _within(hertz, 1.003, 2)
    return _held(share > 0.92, 2) & ((hertz > 1000) | still)


def _steady(powers: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """For 170 ms, two lines each keep their frequency, or together keep their mean frequency."""
    each = _within(np.stack([hertz.min(axis=0), hertz.max(axis=0)]), 1.01, 8).all(axis=0)
    # Lines too close to tell apart beat against each other, which must be smoothed away.
    sums = np.stack([powers.sum(axis=0), (powers * hertz).sum(axis=0)])
    power, moment = running(np.add, running(np.add, sums, 2), 1)
    return each | _within(moment / power, 1.008, 8)


def _within(values: np.ndarray, ratio: float, reach: int) -> np.ndarray:
    return running(np.maximum, values, reach) < ratio * running(np.minimum, values, reach)
