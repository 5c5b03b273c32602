"""A speaker's offset s − m: y, z and every recording's x estimated together, in one solve."""

from collections.abc import Sequence

import numpy as np

from supervox.compute.arrays import Arrays, join, size, take
from supervox.methods.jfa.factors import Factors

# The solve grows with the square of the recordings; beyond this many, some share their x.
_MOST_RECORDINGS = 24
_BLOCK_VALUES = 1 << 19


def _grouped(statistics: Arrays) -> Arrays:
    """Pool recordings into groups that do not depend on the order in which they were given."""
    order = np.argsort(statistics["counts"].sum(axis=1) + statistics["counts"][:, 0])
    groups = [order[first::_MOST_RECORDINGS] for first in range(_MOST_RECORDINGS)]
    return {name: np.stack([a[g].sum(axis=0) for g in groups]) for name, a in statistics.items()}


def recording_offsets(factors: Factors, statistics: Arrays) -> np.ndarray:
    """(H, C, D), with each recording taken as a speaker of its own."""
    channel, counts = factors.channels[0], statistics["counts"]
    plain = len(factors.channels) == 1 and not factors.voices.rank and "second" not in statistics
    if not (plain and factors.spread.shape[1] == 1):
        rows = (slice(row, row + 1) for row in range(len(counts)))
        return np.stack([_joint_offset(factors, take(statistics, row)) for row in rows])
    # Integrating z out then only scales each Gaussian's statistics, by k = 1 / (1 + N d²).
    keep = 1 / (1 + counts * factors.spread[:, 0])
    kept = {"counts": keep * counts, "first": keep[:, :, None] * statistics["first"]}
    offsets = channel.supervectors(channel.posterior(kept).means)
    offsets *= -kept["counts"][:, :, None]
    offsets += kept["first"]
    offsets *= factors.spread
    return offsets


def speaker_offsets(factors: Factors, speakers: Sequence[Arrays]) -> np.ndarray:
    """(S, C, D), from the statistics of each speaker's recordings."""
    if all(size(recordings) == 1 for recordings in speakers):
        return recording_offsets(factors, join(speakers))
    return np.stack([_joint_offset(factors, recordings) for recordings in speakers])


def _joint_offset(factors: Factors, statistics: Arrays) -> np.ndarray:
    """(C, D), from one speaker's recordings. Each takes the component that suits it at s = m."""
    if len(statistics["counts"]) > _MOST_RECORDINGS:
        statistics = _grouped(statistics)
    best = np.zeros(len(statistics["counts"]), int)
    if len(factors.channels) > 1:
        best = factors.posteriors(statistics)[1].argmax(axis=1)
    channels = [factors.channels[p] for p in best]
    precisions = np.stack([1 / channel.variances for channel in channels])
    counts = statistics["counts"][:, :, None] * precisions
    offsets = np.stack([channel.loadings[:, :, -1] for channel in channels])
    pulls = statistics["first"] * precisions - counts * offsets
    all_counts, all_pulls = counts.sum(axis=0), pulls.sum(axis=0)
    doubts = factors.spread / (1 + all_counts * factors.spread)  # Var[d z], given y and x

    # y acts on all the recordings and each x on its own: (loadings, counts, pulls) of each.
    voices = factors.voices.loadings[:, :, :-1]
    blocks = [(voices, all_counts, all_pulls)]
    blocks += zip((c.loadings[:, :, :-1] for c in channels), counts, pulls, strict=True)
    ends = np.cumsum([basis.shape[2] for basis, _, _ in blocks])
    spans = [
        slice(end - basis.shape[2], end) for end, (basis, _, _) in zip(ends, blocks, strict=True)
    ]
    precision, pull = np.eye(ends[-1]), np.zeros(ends[-1])
    step = max(1, _BLOCK_VALUES // (all_counts.shape[1] * max(ends[-1], 1)))
    for start in range(0, len(doubts) if ends[-1] else 0, step):
        rows = slice(start, start + step)
        values = all_counts[rows].size
        explained = doubts[rows] * all_pulls[rows]
        weighted = np.empty((values, ends[-1]), np.float32)
        for span, (basis, own_counts, own_pulls) in zip(spans, blocks, strict=True):
            basis = basis[rows].reshape(values, -1)
            np.multiply(basis, own_counts[rows].reshape(values, 1), out=weighted[:, span])
            pull[span] += (own_pulls[rows] - own_counts[rows] * explained).ravel() @ basis
            precision[span, span] += basis.T @ weighted[:, span]
        shared = voices[rows].reshape(values, -1).T @ weighted[:, ends[0] :]
        precision[spans[0], ends[0] :] += shared
        precision[ends[0] :, spans[0]] += shared.T
        weighted *= np.sqrt(doubts[rows]).reshape(values, 1)
        precision -= weighted.T @ weighted  # integrates z out

    solved = np.linalg.solve(precision, pull).astype(np.float32)
    parts = [basis @ solved[span] for span, (basis, _, _) in zip(spans, blocks, strict=True)]
    left = all_pulls - sum(own * part for (_, own, _), part in zip(blocks, parts, strict=True))
    return parts[0] + doubts * left
