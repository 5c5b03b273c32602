"""Ringing, keypad tones, beeps and sweeps: sounds that are one or two spectral lines.

A high voice in a nasal or a close vowel is also little more than two lines, so purity alone marks
nothing. A pure stretch is a tone only if, somewhere in it, it does what no voice does.
"""

import numpy as np

from supervox.compute.simd import kernel
from supervox.frontend.masks import grow, running

LOBE = 2  # bins either side of a peak that the Hann window spreads it over
KEYPAD_ROWS = np.array([697, 770, 852, 941])  # Hz; ITU-T Q.23
KEYPAD_COLUMNS = np.array([1209, 1336, 1477, 1633])
PURE = 0.85  # the share of a frame's power in its lines; leaves room for noise and codecs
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
    pure = powers.sum(axis=0) > PURE * energy
    whistle = (powers[0] > 0.95 * energy) & (hertz[0] > 1000)  # above any voice's first formant
    seeds = _held(pure & _keypad(powers, hertz), 1) | _held(whistle, 2)
    # Below ringing lies mains hum, which is background and not an interruption.
    seeds |= _held(pure & (hertz[0] > 280), 8) & _steady(powers, hertz)
    return running(np.maximum, grow(seeds, pure), EDGE)


def _held(mask: np.ndarray, reach: int) -> np.ndarray:
    return running(np.minimum, mask, reach)


def _keypad(powers: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """A row's frequency with a column's, each within 2%, at levels within 10 dB."""
    row = np.abs(hertz.min(axis=0) / KEYPAD_ROWS[:, None] - 1).min(axis=0) < 0.02
    column = np.abs(hertz.max(axis=0) / KEYPAD_COLUMNS[:, None] - 1).min(axis=0) < 0.02
    return row & column & (powers[1] > 0.1 * powers[0])


def _steady(powers: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """The lines keep their level within 1.5 dB and their mean frequency within 1%."""
    # Ringing is often two close lines, whose beats must first be smoothed away.
    power, moment = (
        running(np.add, running(np.add, track.sum(axis=0), 2), 1)
        for track in (powers, powers * hertz)
    )
    return _within(power, 1.4) & _within(moment / power, 1.01)


def _within(track: np.ndarray, ratio: float) -> np.ndarray:
    return running(np.maximum, track, 6) < ratio * running(np.minimum, track, 6)
