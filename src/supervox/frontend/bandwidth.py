"""Whether speech really reaches above the telephone band.

Energy up there proves nothing: an upsampled call may hold hiss, coding noise, clipping and a poor
resampler's images. Each of those is predictable from the rest of the frame; a fricative is not.
"""

import numpy as np

from supervox.frontend.masks import decibels, quantile, running

HIGH = slice(19, 28)  # the bands centred from 5 to 7 kHz
TYPICAL = 0.25  # the quantile of frames from which each artefact's size is estimated
MIN_EXCESS = 6.0  # dB


def is_wide(bands: np.ndarray) -> bool:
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
    return bool(quantile(excess, 0.99) > MIN_EXCESS)
