"""Whether speech really reaches above the telephone band.

Energy up there proves nothing: an upsampled call may hold hiss, coding noise, clipping and a poor
resampler's images. Each of those is predictable from the rest of the frame; a fricative is not.
"""

from typing import Literal

import numpy as np

from supervox.frontend.masks import decibels, quantile, running

HIGH = slice(19, 28)  # the bands centred from 5 to 7 kHz
TYPICAL = 0.25  # the quantile of frames from which each artefact's size is estimated
MIN_EXCESS = 6.0  # dB
EMPTY = 1e-4  # of the loud frames' power: there is nothing in the high bands to explain
ENOUGH_FRAMES = 400  # so much speech would have shown a fricative

Bandwidth = Literal["narrow", "wide", "unclear"]


def bandwidth(bands: np.ndarray) -> Bandwidth:
    """Decide from the powers (31 bands of 250 Hz, frames) of speech sampled at 16 kHz."""
    bands = running(np.add, bands / bands.max(), 1) + 1e-12
    # Upsampling from 8 kHz leaves an image of frequency f at 8000 - f, never louder than f itself.
    mirrored = bands[::-1][HIGH]
    images = np.minimum(quantile(bands[HIGH] / mirrored, TYPICAL), 1) @ mirrored
    high, whole = bands[HIGH].sum(axis=0), bands.sum(axis=0)
    hiss = quantile(high, TYPICAL)
    coding = whole * min(max(float(quantile(high / whole, TYPICAL)), 3e-4), 1e-2)
    clipping = 0.01 * whole * np.minimum(whole / quantile(whole, 0.95), 1)
    explained = np.maximum(np.maximum(images, hiss), np.maximum(coding, clipping))
    # The running minimum and the quantile keep clicks and splices from counting.
    excess = running(np.minimum, decibels(high / explained), 1)
    peak = quantile(excess, 0.99)
    if peak > MIN_EXCESS:
        return "wide"
    empty = quantile(high, 0.99) < EMPTY * quantile(whole, 0.95) and peak < MIN_EXCESS / 2
    return "narrow" if empty or len(high) >= ENOUGH_FRAMES else "unclear"
