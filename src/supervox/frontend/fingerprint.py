"""Recognising a re-encoded copy of a recording by the rise and fall of its level."""

from collections.abc import Iterator, Sequence

import numpy as np

from supervox.frontend.activity import Activity
from supervox.frontend.masks import running

MIN_SECONDS = 3.0  # of speech; shorter contours match by chance
FRAMES = 6000  # the first minute is enough
RANGE_DB = 25  # codecs and noise change what is fainter
BLOCK = 2048  # recordings compared at a time


def fingerprint(activity: Activity) -> np.ndarray | None:
    """The level from the first speech on, a byte for each frame; None if it is too short."""
    if activity.seconds < MIN_SECONDS:
        return None
    start = max(int(activity.speech().argmax()) - 10, 0)
    levels = activity.levels[start : start + FRAMES]
    return np.clip(4 * (levels + RANGE_DB), 0, 255).astype(np.uint8)


def matching_pairs(fingerprints: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """The pairs of indices, smaller first, whose fingerprints are of the same sound."""
    sketches = np.array([_sketch(contour) for contour in fingerprints], np.float32)
    for top in range(0, len(sketches), BLOCK):
        for left in range(top, len(sketches), BLOCK):
            likeness = sketches[top : top + BLOCK] @ sketches[left : left + BLOCK].T
            for i, j in (np.argwhere(likeness > 0.6) + np.array([top, left])).tolist():
                if i < j and _correlation(fingerprints[i], fingerprints[j]) > 0.85:
                    yield i, j


def _sketch(contour: np.ndarray) -> np.ndarray:
    """A unit vector that ignores delay: the fine structure of the spectrum from 1 to 13 Hz."""
    magnitudes = np.abs(np.fft.rfft(np.diff(contour.astype(float)), 8192))[64:1088:4] + 1e-9
    detail = magnitudes / running(np.add, magnitudes, 32)
    detail -= detail.mean()
    return detail / (np.linalg.norm(detail) + 1e-9)


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of two contours' slopes, at the best delay."""
    a, b = (np.convolve(contour, [1.0, 1, 1, -1, -1, -1], "valid") for contour in (a, b))
    size = 1 << (len(a) + len(b)).bit_length()
    products = np.fft.irfft(np.fft.rfft(a, size) * np.fft.rfft(b, size).conj())
    return float(products.max() / np.sqrt((a @ a) * (b @ b) + 1e-9))
