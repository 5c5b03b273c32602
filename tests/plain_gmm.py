"""Gaussian mixtures written out plainly in float64, and small data drawn from them."""

import numpy as np
from scipy.special import logsumexp, softmax

from supervox.compute.arrays import digest, join
from supervox.compute.cache import Cache
from supervox.gmm.mixture import GMM
from supervox.methods.background import Background, Excerpt


def random_gmm(random, size, dimensions, spread=1.5):
    return GMM(
        random.dirichlet(np.full(size, 5.0)),
        spread * random.standard_normal((size, dimensions)),
        random.uniform(0.5, 1.5, (size, dimensions)),
    )


def draw(random, gmm, count, shift=0.0):
    """Frames from the mixture, with its means moved by `shift`."""
    chosen = random.choice(gmm.size, count, p=gmm.weights)
    noise = random.standard_normal((count, gmm.dimensions))
    return (gmm.means + shift)[chosen] + noise * np.sqrt(gmm.variances[chosen])


def voices(random, gmm, speakers, recordings, frames=150, apart=0.5):
    """For each speaker, float32 recordings of unequal lengths."""
    shifts = apart * random.standard_normal((speakers, *gmm.means.shape))
    return [
        [
            draw(random, gmm, random.integers(frames // 2, frames), shift).astype(np.float32)
            for _ in range(recordings)
        ]
        for shift in shifts
    ]


def log_joint(gmm, frames):
    """log P(j) p(x | j) of Lee et al., equations 1 and 2: (frames, Gaussians)."""
    frames = np.asarray(frames, np.float64)
    columns = [
        -0.5 * (np.log(2 * np.pi * variance).sum() + (frames - mean) ** 2 @ (1 / variance))
        for mean, variance in zip(gmm.means, gmm.variances, strict=True)
    ]
    with np.errstate(divide="ignore"):
        return np.column_stack(columns) + np.log(gmm.weights)


def log_likelihoods(gmm, frames):
    return logsumexp(log_joint(gmm, frames), axis=1)


def statistics(gmm, frames):
    frames = np.asarray(frames, np.float64)
    posteriors = softmax(log_joint(gmm, frames), axis=1)
    return posteriors.sum(axis=0), posteriors.T @ frames, posteriors.T @ frames**2


def adapted(ubm, frames, relevance, weights=False, variances=False):
    """MAP as Reynolds et al. give it: a blend of the data's moments and the UBM's."""
    counts, first, second = statistics(ubm, frames)
    alpha = counts / (counts + relevance)
    blend, safe = alpha[:, None], np.maximum(counts, 1e-300)[:, None]
    means = blend * first / safe + (1 - blend) * ubm.means
    squares = blend * second / safe + (1 - blend) * (ubm.variances + ubm.means**2)
    shares = alpha * counts / len(frames) + (1 - alpha) * ubm.weights
    return GMM(
        shares / shares.sum() if weights else ubm.weights,
        means,
        squares - means**2 if variances else ubm.variances,
    )


def unselected(ubm, frames, keep):
    """0 for each frame's best `keep` Gaussians (all for 0), and −inf for the others."""
    ranks = np.argsort(np.argsort(-log_joint(ubm, frames), axis=1), axis=1)
    return np.where(ranks < (keep or ubm.size), 0, -np.inf)


def background(speakers, **options):
    """From each speaker's list of frame matrices."""
    excerpts = [
        Excerpt(digest(frames), frames.copy, len(frames), speaker)
        for speaker, recordings in enumerate(speakers)
        for frames in recordings
    ]
    return Background(excerpts, Cache(), **options)


def trained(kind, ubm, speakers, **settings):
    """A method of this class, trained on each speaker's recordings."""
    settings = kind.Settings(**settings)
    blank = kind(settings, ubm, {})
    return kind(settings, ubm, blank.train(background(speakers, summariser=blank.summariser()), 0))


def summarised(method, recordings, test=False):
    return join([method.summariser(test=test)(frames) for frames in recordings])


def enrolled(method, speakers):
    return method.enrol([summarised(method, recordings) for recordings in speakers])


def prepared(method, tests):
    return method.prepare(summarised(method, tests, test=True))


def scores(method, speakers, tests):
    return method.score(enrolled(method, speakers), prepared(method, tests))
