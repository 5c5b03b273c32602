"""LDA and two-covariance PLDA: a vector is its speaker's mean plus noise, both Gaussian."""

import numpy as np

from supervox.compute.arrays import Arrays

_ITERATIONS = 10


def _by_speaker(vectors: np.ndarray, speakers: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each speaker's count (S, 1) and centred mean (S, R), and the within-speaker scatter."""
    _, index, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    centred = vectors - vectors.mean(axis=0)
    means = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(means, index, centred / counts[index, None])
    deviations = centred - means[index]
    return counts[:, None], means, deviations.T @ deviations


def _shrunk(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    sphere = np.eye(len(covariance)) * max(np.trace(covariance) / len(covariance), 1e-6)
    return (1 - shrinkage) * covariance + shrinkage * sphere


def _diagonalised(within: np.ndarray, between: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns that take `within` to I and `between` to a descending diagonal, and that diagonal."""
    whitener = np.linalg.inv(np.linalg.cholesky(within)).T
    spreads, axes = np.linalg.eigh(whitener.T @ between @ whitener)
    return whitener @ axes[:, ::-1], np.maximum(spreads[::-1], 0)


def diagonalise(
    vectors: np.ndarray, speakers: np.ndarray, shrinkage: float
) -> tuple[np.ndarray, np.ndarray]:
    """LDA: the directions, most discriminating first, and the speakers' variance along each."""
    counts, means, scatter = _by_speaker(vectors, speakers)
    within = _shrunk(scatter / (len(vectors) - len(counts)), shrinkage)
    return _diagonalised(within, means.T @ means / len(means))


def train(vectors: np.ndarray, speakers: np.ndarray, shrinkage: float) -> Arrays:
    """EM for both covariances, in the basis where the current ones are diagonal."""
    counts, means, scatter = _by_speaker(vectors, speakers)
    axes, spreads = diagonalise(vectors, speakers, shrinkage)
    for _ in range(_ITERATIONS):
        back, observed = np.linalg.inv(axes), means @ axes
        doubts = spreads / (1 + counts * spreads)
        centres = counts * doubts * observed
        misses = observed - centres
        between = (centres.T @ centres + np.diag(doubts.sum(axis=0))) / len(means)
        within = (counts * misses).T @ misses + np.diag((counts * doubts).sum(axis=0))
        within = (scatter + back.T @ within @ back) / len(vectors)
        axes, spreads = _diagonalised(
            _shrunk(within, shrinkage), _shrunk(back.T @ between @ back, shrinkage)
        )
    return {"centre": vectors.mean(axis=0), "axes": axes, "spreads": spreads}


def score(model: Arrays, means: np.ndarray, counts: np.ndarray, tests: np.ndarray) -> np.ndarray:
    """log p(test | the speaker's `counts` vectors, of mean `means`) − log p(test): (S, T)."""
    spreads = model["spreads"]
    means, tests = ((vectors - model["centre"]) @ model["axes"] for vectors in (means, tests))
    doubts = spreads / (1 + counts[:, None] * spreads)
    centres, variances = counts[:, None] * doubts * means, 1 + doubts
    constants = np.sum(np.log((1 + spreads) / variances) - centres**2 / variances, axis=1)
    quadratic = (1 / (1 + spreads) - 1 / variances) @ (tests**2).T
    return (centres / variances) @ tests.T + 0.5 * (quadratic + constants[:, None])
