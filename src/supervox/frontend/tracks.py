"""Filters and normalisations along time, each on frames (T, D) in float32."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from supervox.compute.simd import LANES, aligned, kernel, load, padded, splat, store, tally


def rasta(frames: np.ndarray, pole: float = 0.94) -> np.ndarray:
    """The first four frames only fill the numerator's memory, and give zero."""
    filtered = np.zeros_like(frames)
    filtered[4:] = 0.2 * (frames[4:] - frames[:-4]) + 0.1 * (frames[3:-1] - frames[1:-3])
    _leak(filtered, np.float32(pole))
    return filtered


def settled_rasta(frames: np.ndarray, level: np.ndarray, pole: float) -> np.ndarray:
    """RASTA that starts at rest on `level`, with its delay of two frames taken out.

    Started on a recording's opening silence, it would distort the first second of speech.
    """
    return rasta(np.vstack([*[level] * 4, frames, frames[-1], frames[-1]]), pole)[6:]


@kernel
def _leak(frames: np.ndarray, pole: np.float32) -> None:
    for t in range(1, frames.shape[0]):
        for d in range(frames.shape[1]):
            frames[t, d] += pole * frames[t - 1, d]


def with_deltas(frames: np.ndarray, order: int) -> np.ndarray:
    """Append derivatives up to `order`, repeating the edge frames."""
    if not (order and len(frames)):
        return frames
    count, reach = len(frames), 2 * order
    slope = frames[np.clip(np.arange(-reach, count + reach), 0, count - 1)]
    columns = [frames]
    for _ in range(order):
        slope = 0.2 * (slope[4:] - slope[:-4]) + 0.1 * (slope[3:-1] - slope[1:-3])
        reach -= 2
        columns.append(slope[reach : reach + count])
    return np.concatenate(columns, axis=1)


def standardise(frames: np.ndarray, *, variance: bool) -> np.ndarray:
    centred = frames - frames.mean(axis=0, dtype=np.float64).astype(np.float32)
    if variance:
        centred /= np.sqrt(np.einsum("td,td->d", centred, centred) / len(frames) + 1e-10)
    return centred


def warp(frames: np.ndarray, window: int) -> np.ndarray:
    """Replace each value by the normal quantile of its rank in a centred window."""
    count, dimensions = frames.shape
    window = min(window, count)
    lanes = aligned(count, padded(dimensions))
    lanes[:, :dimensions] = frames
    ranks = np.empty_like(lanes)
    _count_smaller(lanes, window, ranks)
    return _quantiles(window).take(ranks.view(np.int32)[:, :dimensions])


@lru_cache(maxsize=512)
def _quantiles(window: int) -> np.ndarray:
    quantile = NormalDist().inv_cdf
    return np.array([quantile((rank + 0.5) / window) for rank in range(window)], np.float32)


@kernel
def _count_smaller(frames: np.ndarray, window: int, ranks: np.ndarray) -> None:
    count, width = frames.shape
    for t in range(count):
        first = min(max(t - window // 2, 0), count - window)
        for column in range(0, width, LANES):
            value, smaller = load(frames, t * width + column), splat(0.0)
            for row in range(first, first + window):
                smaller = tally(smaller, load(frames, row * width + column), value)
            store(ranks, t * width + column, smaller)
