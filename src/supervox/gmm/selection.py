"""Gaussian selection: choose on the UBM once, then evaluate any number of adapted models."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from supervox.compute.simd import LANES, aligned
from supervox.gmm import kernels
from supervox.gmm.mixture import GMM

# (frame, Gaussian) pairs in one block: their densities for a tile of speakers take 0.5 MB.
_BLOCK_PAIRS = 8192


@dataclass(frozen=True)
class Selection:
    """A block of frames with the best K Gaussians of each."""

    expanded: np.ndarray  # (T, ≥ 2D + 1)
    chosen: np.ndarray  # (T, K)
    log_posteriors: np.ndarray  # (T, K), normalised over the chosen


def select(ubm: GMM, frames: np.ndarray, keep: int) -> Iterator[Selection]:
    """Yield consecutive blocks. `keep` = 0 keeps every Gaussian, which is exact."""
    keep = min(keep or ubm.size, ubm.size)
    step = max(64, _BLOCK_PAIRS // keep)
    room = ubm.room()
    for block in np.array_split(frames, max(1, round(len(frames) / step))):
        expanded = ubm.expand(block)
        chosen = np.empty((len(block), keep), np.int32)
        values = np.empty((len(block), keep), np.float32)
        if keep < ubm.size:
            kernels.select(expanded, ubm.panels, chosen, values, *room)
            values -= values[:, :1].copy()
        else:
            coefficients = ubm.own_coefficients.T.astype(np.float32)
            chosen[:], values[:] = np.arange(keep), expanded[:, : len(coefficients)] @ coefficients
            values -= values.max(axis=1, keepdims=True)
        values -= np.log(np.einsum("tk->t", np.exp(values)))[:, None]
        yield Selection(expanded, chosen, values)


def difference(ubm: GMM, adapted: GMM) -> np.ndarray:
    """(C, 2D + 1): the coefficients of log w'_c p'(x | c) − log w_c p(x | c)."""
    return (ubm.coefficients(adapted) - ubm.own_coefficients).astype(np.float32)


def tile(differences: np.ndarray) -> np.ndarray:
    """Up to LANES speakers' differences (S, C, terms) → (C, terms, LANES), one speaker a lane."""
    tiled = aligned(*differences.shape[1:], LANES)
    tiled[..., : len(differences)] = differences.transpose(1, 2, 0)
    return tiled


def adapted_densities(selection: Selection, tiled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """w'_c p'(x_t | c) / p(x_t | UBM) for the chosen Gaussians (T, K, LANES), and its sum on K."""
    count, keep = selection.chosen.shape
    densities = np.empty((count, keep, LANES), np.float32)
    totals = np.empty((count, LANES), np.float32)
    kernels.adapted_densities(
        selection.expanded,
        selection.chosen,
        selection.log_posteriors,
        tiled,
        np.empty(len(tiled) + 1, np.int32),
        np.empty((2, count * keep), np.int32),
        densities,
        totals,
    )
    return densities, totals
