"""The loops around the matrix product that gives frames their log densities.

A frame is expanded to z = [1, x, x²], padded to whole vectors. `panels` holds the packed
coefficients, padded to a multiple of GROUP with Gaussians that never win. `scores` is room for the
log densities of a few frames, which are still in the cache when they are read.
"""

import math
from typing import Any

import numpy as np

from supervox.compute.product import product
from supervox.compute.simd import (
    LANES,
    add,
    count_bits,
    exp,
    fma,
    kernel,
    largest,
    load,
    lowest_bit,
    maximum,
    multiply,
    peek,
    reaching,
    splat,
    store,
    subtract,
    total,
)

GROUP = 4 * LANES
NEVER = -1e30
# A Gaussian this far below a frame's best has under 5e-5 of its posterior, and is skipped.
_BEAM = 10.0


@kernel
def expand(frames: np.ndarray, centre: np.ndarray, gain: np.ndarray, expanded: np.ndarray) -> None:
    count, dimensions = frames.shape
    for t in range(count):
        row = expanded[t]
        values, squares = row[1:], row[1 + dimensions :]
        row[0] = 1
        for d in range(dimensions):
            value = (frames[t, d] - centre[d]) * gain[d]
            values[d] = value
            squares[d] = value * value


@kernel
def _lane_maxima(scores: np.ndarray, row: int) -> Any:
    tops = splat(-np.inf)
    for c in range(row, row + scores.shape[1], GROUP):
        low = maximum(load(scores, c), load(scores, c + LANES))
        high = maximum(load(scores, c + 2 * LANES), load(scores, c + 3 * LANES))
        tops = maximum(tops, maximum(low, high))
    return tops


@kernel
def _list_reaching(scores: np.ndarray, row: int, least: Any, near: np.ndarray) -> int:
    """Write the Gaussians that score at least `least` to `near`, which needs room to spare."""
    found, bar = 0, splat(least)
    for c in range(0, scores.shape[1], GROUP):
        bits = 0
        for lane in range(0, GROUP, LANES):
            bits |= reaching(load(scores, row + c + lane), bar) << lane
        place, found = found, found + count_bits(bits)
        # Four at a time, needed or not: a test after each would be mispredicted half the time.
        while True:
            for step in range(4):
                near[np.uintp(place + step)] = c + lowest_bit(bits)
                bits &= bits - 1
            place += 4
            if not bits:
                break
    return found


@kernel
def accumulate(
    expanded: np.ndarray,
    panels: np.ndarray,
    sums: np.ndarray,
    scores: np.ndarray,
    near: np.ndarray,
    odds: np.ndarray,
) -> float:
    """Add γ_tc z_t to sums[c], as far as `sums` is wide; return the log-likelihood."""
    block, gaussians = scores.shape
    width, stride = sums.shape[1], expanded.shape[1]
    log_likelihood = 0.0
    for t in range(len(expanded)):
        row = t % block * gaussians
        if not row:
            product(expanded[t : t + block], panels, scores)
        best = largest(_lane_maxima(scores, row))
        found = _list_reaching(scores, row, best - _BEAM, near)
        for i in range(found):
            odds[np.uintp(i)] = peek(scores, row + near[np.uintp(i)])

        store(odds, found, splat(-np.inf))
        running = splat(0.0)
        for i in range(0, found, LANES):
            ratios = exp(subtract(load(odds, i), splat(best)))
            store(odds, i, ratios)
            running = add(running, ratios)
        evidence = total(running)
        log_likelihood += best + math.log(evidence)

        share = splat(1 / evidence)
        for i in range(found):
            posterior, at = multiply(splat(peek(odds, i)), share), near[np.uintp(i)] * width
            for j in range(0, width, LANES):
                value = load(expanded, t * stride + j)
                store(sums, at + j, fma(posterior, value, load(sums, at + j)))
    return log_likelihood


@kernel
def select(
    expanded: np.ndarray,
    panels: np.ndarray,
    chosen: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
    near: np.ndarray,
    tops: np.ndarray,
) -> None:
    """Each frame's best K Gaussians and their scores, best first."""
    block, gaussians = scores.shape
    keep = chosen.shape[1]
    for t in range(len(expanded)):
        row = t % block * gaussians
        if not row:
            product(expanded[t : t + block], panels, scores)
        best = _lane_maxima(scores, row)
        # The lanes' maxima belong to different Gaussians, so their K-th bounds the true K-th.
        store(tops, 0, best)
        bound = np.float32(-np.inf)
        for lane in range(LANES):
            enough = count_bits(reaching(best, splat(tops[lane]))) >= keep
            bound = max(bound, tops[lane] if enough else bound)

        for i in range(_list_reaching(scores, row, bound, near)):
            gaussian = near[np.uintp(i)]
            value, place = peek(scores, row + gaussian), min(i, keep)
            while place > 0 and values[t, place - 1] < value:
                if place < keep:
                    values[t, place] = values[t, place - 1]
                    chosen[t, place] = chosen[t, place - 1]
                place -= 1
            if place < keep:
                values[t, place], chosen[t, place] = value, gaussian


@kernel
def adapted_densities(
    expanded: np.ndarray,
    chosen: np.ndarray,
    log_posteriors: np.ndarray,
    changes: np.ndarray,
    ends: np.ndarray,
    pairs: np.ndarray,
    densities: np.ndarray,
    totals: np.ndarray,
) -> None:
    """densities[t, k] = γ_tc exp(z_t · changes[c]) for c = chosen[t, k], one speaker a lane.

    The (frame, Gaussian) pairs are sorted by Gaussian, so that its coefficients are read once
    for four frames. `totals` is the sum over k.
    """
    count, keep = chosen.shape
    gaussians, terms, _ = changes.shape
    stride = expanded.shape[1]
    for c in range(gaussians + 1):
        ends[c] = 0
    for t in range(count):
        for k in range(keep):
            ends[chosen[t, k] + 1] += 1
    for c in range(gaussians):
        ends[c + 1] += ends[c]
    for t in range(count):
        for k in range(keep):
            c = chosen[t, k]
            pairs[0, ends[c]], pairs[1, ends[c]] = t * stride, t * keep + k
            ends[c] += 1

    rows, slots, start = pairs[0], pairs[1], 0
    for c in range(gaussians):
        last = ends[c] - 1
        for i in range(start, last + 1, 4):
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            r0, r1, r2, r3 = rows[i], rows[i1], rows[i2], rows[i3]
            s0, s1, s2, s3 = slots[i], slots[i1], slots[i2], slots[i3]
            a0, a1 = splat(peek(log_posteriors, s0)), splat(peek(log_posteriors, s1))
            a2, a3 = splat(peek(log_posteriors, s2)), splat(peek(log_posteriors, s3))
            for j in range(terms):
                change = load(changes, (c * terms + j) * LANES)
                a0 = fma(change, splat(peek(expanded, r0 + j)), a0)
                a1 = fma(change, splat(peek(expanded, r1 + j)), a1)
                a2 = fma(change, splat(peek(expanded, r2 + j)), a2)
                a3 = fma(change, splat(peek(expanded, r3 + j)), a3)
            store(densities, s0 * LANES, exp(a0))
            store(densities, s1 * LANES, exp(a1))
            store(densities, s2 * LANES, exp(a2))
            store(densities, s3 * LANES, exp(a3))
        start = last + 1

    for t in range(count):
        running = splat(0.0)
        for k in range(keep):
            running = add(running, load(densities, (t * keep + k) * LANES))
        store(totals, t * LANES, running)
