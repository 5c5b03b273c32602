"""The model of Kenny et al. as one dense Gaussian over all the values of all the frames.

Frames are whitened by the UBM, and each belongs to one known Gaussian.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from supervox.methods.jfa.factors import Factors
from supervox.methods.subspace import Subspace


@dataclass
class Aligned:
    gaussians: np.ndarray  # (T,)
    frames: np.ndarray  # (T, D)

    def spread(self, array):
        """A supervector (C, D) or basis (C, D, R), with a row for each value of the frames."""
        return np.concatenate(array[self.gaussians]).astype(float)


def random_factors(random, shape, components, rank, eigenvoices=0, apart=0.4):
    def subspace(rank, offset, variances):
        basis = 0.4 * random.standard_normal((*shape, rank))
        loadings = np.dstack([basis, offset * random.standard_normal(shape)])
        return Subspace(loadings.astype(np.float32), variances.astype(np.float32))

    return Factors(
        random.dirichlet(np.full(components, 20.0)),
        [
            subspace(rank, apart * (components > 1), random.uniform(0.7, 1.3, shape))
            for _ in range(components)
        ],
        subspace(eigenvoices, 0, np.ones(shape)),
        random.uniform(0.2, 0.6, shape).astype(np.float32),
    )


def draw_speaker(random, factors):
    """s − m, by equation 1."""
    voices = factors.voices.loadings[:, :, :-1]
    own = factors.diagonal * random.standard_normal(factors.diagonal.shape)
    return voices @ random.standard_normal(voices.shape[2]) + own


def draw(random, factors, count, speaker=0.0, component=None):
    """One recording, by equation 4."""
    if component is None:
        component = random.choice(len(factors.weights), p=factors.weights)
    channel = factors.channels[component]
    means = speaker + channel.loadings @ np.append(random.standard_normal(channel.rank), 1)
    gaussians = random.integers(len(means), size=count)
    noise = random.standard_normal((count, means.shape[1])) * channel.variances[gaussians] ** 0.5
    return Aligned(gaussians, means[gaussians] + noise)


def statistics(recordings, size, second=True):
    def sums(recording):
        members = np.eye(size)[:, recording.gaussians]
        return members.sum(axis=1), members @ recording.frames, members @ recording.frames**2

    names = ["counts", "first", "second"][: 3 if second else 2]
    columns = zip(*map(sums, recordings), strict=True)
    return {
        name: np.array(column, np.float32) for name, column in zip(names, columns, strict=False)
    }


def session(channel, recording):
    """The mean and covariance of a recording's values about its speaker's."""
    loadings = recording.spread(channel.loadings)
    basis = loadings[:, :-1]
    return loadings[:, -1], basis @ basis.T + np.diag(recording.spread(channel.variances))


def log_joint(factors, recording, speaker=None):
    """log π_p P(X | s, p) for each p."""
    values = recording.frames.ravel() - (0 if speaker is None else recording.spread(speaker))
    likelihoods = [
        multivariate_normal.logpdf(values, *session(channel, recording))
        for channel in factors.channels
    ]
    return np.log(factors.weights) + likelihoods


def speaker_offset(factors, recordings):
    """E[s − m] given the recordings, each through the component that suits it at s = m."""
    voices = np.concatenate(factors.voices.loadings[:, :, :-1]).astype(float)
    prior = voices @ voices.T + np.diag(factors.diagonal.ravel().astype(float) ** 2)
    identity = np.eye(len(prior)).reshape(*factors.diagonal.shape, -1)
    picks = np.vstack([recording.spread(identity) for recording in recordings])
    means, covariances = zip(
        *(session(factors.channels[log_joint(factors, r).argmax()], r) for r in recordings),
        strict=True,
    )
    values = np.concatenate([r.frames.ravel() for r in recordings]) - np.concatenate(means)
    covariance = picks @ prior @ picks.T + block_diag(*covariances)
    return (prior @ picks.T @ np.linalg.solve(covariance, values)).reshape(factors.diagonal.shape)
