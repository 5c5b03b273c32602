"""Training a universal background model: EM, growing from one Gaussian by splitting."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta

from supervox import compute
from supervox.compute.arrays import Arrays
from supervox.compute.cache import Cache
from supervox.gmm.mixture import GMM, Statistics
from supervox.settings import Count, Settings, Size

# A Gaussian with fewer frames than this has no variance to speak of, and is revived elsewhere.
_STARVED = 3.0
# While the mixture grows, this many frames a Gaussian place it about as well as all would.
_GROWING_FRAMES = 300
_GROWING_ITERATIONS = 4


class UbmSettings(Settings, frozen=True):
    gaussians: Annotated[int, Meta(ge=1, le=16384)] = 256
    by_gender: bool = False
    iterations: Size = 10  # at the full size
    variance_floor: Annotated[float, Meta(gt=0, le=1)] = 0.01  # of the frames' own variance
    max_frames: Count = 1_000_000  # sampled evenly from the speakers; 0 for all
    frames_per_gaussian: Size = 25  # with fewer, the number of Gaussians is halved


def maximise(statistics: Statistics, variance_floor: float) -> GMM:
    """The M step. Starved Gaussians are replaced by splitting the heaviest."""
    frames = statistics.counts.sum()
    overall = statistics.second.sum(axis=0) / frames - (statistics.first.sum(axis=0) / frames) ** 2
    alive = statistics.counts >= min(_STARVED, statistics.counts.max())
    counts = statistics.counts[alive, None]
    means = statistics.first[alive] / counts
    floor = variance_floor * np.maximum(overall, 1e-8)  # a dimension may be constant
    variances = np.maximum(statistics.second[alive] / counts - means**2, floor)
    return split(GMM(counts[:, 0] / counts.sum(), means, variances), len(alive))


def split(gmm: GMM, size: int) -> GMM:
    """Grow to `size` by splitting the heaviest Gaussians."""
    while gmm.size < size:
        parents = np.argsort(-gmm.weights, kind="stable")[: size - gmm.size]
        # Each splits along the dimension in which it has narrowed least, where its halves lie.
        typical = np.average(gmm.variances, axis=0, weights=gmm.weights)
        # Warped dimensions have equal variances, and rounding must not be what chooses among them.
        preference = 1 - 1e-5 * np.arange(gmm.dimensions)
        axes = np.argmax(gmm.variances[parents] / np.sqrt(typical) * preference, axis=1)
        steps = np.zeros((len(parents), gmm.dimensions))
        steps[np.arange(len(parents)), axes] = 0.7 * np.sqrt(gmm.variances[parents, axes])
        weights, means, variances = gmm.weights.copy(), gmm.means.copy(), gmm.variances.copy()
        weights[parents] /= 2
        means[parents] -= steps
        variances[parents] -= steps**2
        gmm = GMM(
            np.concatenate([weights, weights[parents]]),
            np.concatenate([means, means[parents] + 2 * steps]),
            np.concatenate([variances, variances[parents]]),
        )
    return gmm


@dataclass(frozen=True)
class _Step:
    size: int
    share: float  # of the frames


def _expect(gmm: GMM, share: float, shard: Arrays) -> Statistics:
    frames = shard["frames"]
    return gmm.statistics(frames[: int(np.ceil(share * len(frames)))])


def _moments(shard: Arrays) -> Statistics:
    frames = shard["frames"].astype(np.float64)
    first, second = frames.sum(axis=0), np.einsum("td,td->d", frames, frames)
    return Statistics(np.array([float(len(frames))]), first[None], second[None])


def train_ubm(
    shards: Sequence[compute.Stored], frames: int, settings: UbmSettings, cache: Cache
) -> GMM:
    """Each shard holds "frames" in random order, `frames` of them in all."""
    steps, size = [], 2
    while size < settings.gaussians:
        share = min(1.0, _GROWING_FRAMES * max(size, 64) / frames)
        steps += [_Step(size, share)] * _GROWING_ITERATIONS
        size *= 2
    steps += [_Step(settings.gaussians, 1.0)] * settings.iterations

    def start() -> Arrays:
        return maximise(compute.total(_moments, shards), settings.variance_floor).arrays

    def update(state: Arrays, step: _Step) -> Arrays:
        gmm = split(GMM(**state), step.size)
        statistics = compute.total(partial(_expect, gmm, step.share), shards)
        return maximise(statistics, settings.variance_floor).arrays

    key = f"ubm {settings} {[shard.key for shard in shards]}"
    return GMM(**cache.iterate(key, start, update, steps, "Training the UBM"))
