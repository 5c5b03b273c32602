"""Small operations along time, on one value or one truth for each frame."""

import numpy as np


def running(operation: np.ufunc, values: np.ndarray, reach: int) -> np.ndarray:
    """The minimum, maximum or sum within `reach` frames either side; the ends repeat."""
    frames = values.shape[-1]
    first, last = values[..., :1].repeat(reach, -1), values[..., -1:].repeat(reach, -1)
    padded = np.concatenate([first, values, last], axis=-1)
    result = padded[..., :frames].copy()
    for start in range(1, 2 * reach + 1):
        operation(result, padded[..., start : start + frames], out=result)
    return result


def runs(mask: np.ndarray) -> np.ndarray:
    """The half-open (start, end) of each stretch of True, as (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def grow(seeds: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The stretches of `mask` that hold a seed."""
    stretch = np.cumsum(~mask)
    return mask & (np.bincount(stretch, weights=seeds & mask) > 0)[stretch]


def quantile(values: np.ndarray, fraction: float) -> np.ndarray:
    """`np.quantile(..., axis=-1, method="lower")`, whose overhead would rule on short clips."""
    rank = int(fraction * (values.shape[-1] - 1))
    return np.partition(values, rank)[..., rank]


def decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + np.finfo(np.float32).tiny)
