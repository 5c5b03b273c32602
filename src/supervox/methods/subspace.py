"""One Gaussian of low rank in supervector space, M = o + u x, and its EM step.

This is the step for a channel component, for eigenvoices and for i-vectors. Statistics are
whitened by the UBM, so Σ = 1 is the UBM's, and centred on whatever M is added to. With
U = [u o] and X = [x; 1] (Kenny et al., equation 6), every sum over Gaussians is one product.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from supervox import compute
from supervox.compute.arrays import Arrays

# Of the UBM's variance: a Gaussian that few frames reach must not collapse.
_VARIANCE_FLOOR = 0.05
_GAUSSIANS_A_TASK = 64


@lru_cache(maxsize=16)
def _triangle(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Flat indices that pack a symmetric matrix's triangle, and that unpack it."""
    rows, columns = np.triu_indices(size)
    unpack = np.empty((size, size), np.intp)
    unpack[rows, columns] = unpack[columns, rows] = np.arange(len(rows))
    return rows * size + columns, unpack


def _pack(matrices: np.ndarray) -> np.ndarray:
    return matrices.reshape(len(matrices), -1).take(_triangle(matrices.shape[1])[0], axis=1)


def _unpack(packed: np.ndarray, size: int) -> np.ndarray:
    return packed.take(_triangle(size)[1], axis=1)


def flat(array: np.ndarray) -> np.ndarray:
    """(H, C, D) → (H, C·D)"""
    return array.reshape(len(array), -1)


@dataclass(frozen=True)
class Posterior:
    """Of x for H recordings. The likelihood is relative to that of M = 0 and Σ = 1."""

    means: np.ndarray  # (H, R)
    covariances: np.ndarray  # (H, R, R)
    log_likelihoods: np.ndarray  # (H,)


@dataclass(frozen=True)
class SubspaceStatistics(compute.Additive):
    products: np.ndarray  # A_c = Σ γ N_c E[X Xᵀ], packed (C, ·)
    cross: np.ndarray  # B = Σ γ F E[X]ᵀ (C·D, R + 1)
    second: np.ndarray | None  # Σ γ S (C·D,)
    moments: np.ndarray  # Σ γ E[X Xᵀ] (R + 1, R + 1)

    @property
    def recordings(self) -> float:
        return float(self.moments[-1, -1])


@dataclass(frozen=True)
class Subspace:
    loadings: np.ndarray  # U = [u o] (C, D, R + 1)
    variances: np.ndarray  # Σ (C, D)

    @classmethod
    def random(cls, shape: tuple[int, ...], rank: int, seed: int) -> "Subspace":
        loadings = np.random.default_rng(seed).standard_normal((*shape, rank + 1), np.float32)
        loadings *= 0.1 / max(rank, 1) ** 0.5
        loadings[..., -1] = 0
        return cls(loadings, np.ones(shape, np.float32))

    def __getstate__(self) -> Arrays:
        """The tables are many times larger than what they are made from, so they don't travel."""
        return self.arrays

    @property
    def arrays(self) -> Arrays:
        return {"loadings": self.loadings, "variances": self.variances}

    @property
    def rank(self) -> int:
        return self.loadings.shape[2] - 1

    @cached_property
    def projector(self) -> np.ndarray:
        """Σ⁻¹ U (C, D, R + 1)"""
        return self.loadings / self.variances[:, :, None]

    @cached_property
    def table(self) -> np.ndarray:
        """U_cᵀ Σ_c⁻¹ U_c, packed (C, ·)"""
        table = np.empty((len(self.loadings), len(_triangle(self.rank + 1)[0])), np.float32)
        for rows in _runs(len(table)):
            table[rows] = _pack(self.projector[rows].transpose(0, 2, 1) @ self.loadings[rows])
        return table

    def posterior(self, statistics: Arrays) -> Posterior:
        counts, rank = statistics["counts"], self.rank
        products = _unpack(counts @ self.table, rank + 1).astype(np.float64)
        projected = flat(statistics["first"]) @ self.projector.reshape(-1, rank + 1)
        precisions = products[:, :rank, :rank] + np.eye(rank)  # L
        pulls = projected[:, :rank] - products[:, :rank, rank]  # b, centred on o
        covariances = np.linalg.inv(precisions)
        means = (covariances @ pulls[:, :, None])[:, :, 0]
        roots = np.linalg.cholesky(precisions).diagonal(axis1=1, axis2=2)
        log_likelihoods = (
            projected[:, rank]
            + 0.5 * (np.sum(pulls * means, axis=1) - products[:, rank, rank])
            - np.log(roots).sum(axis=1)
        )
        if "second" in statistics:
            log_likelihoods -= 0.5 * (
                counts @ np.log(self.variances).sum(axis=1)
                + flat(statistics["second"]) @ (1 / self.variances - 1).ravel()
            )
        return Posterior(means, covariances, log_likelihoods)

    def supervectors(self, means: np.ndarray) -> np.ndarray:
        """o + u x for each row x (H, C, D)"""
        loadings = self.loadings.reshape(-1, self.rank + 1)
        supervectors = _extended(means).astype(np.float32) @ loadings.T
        return supervectors.reshape(len(means), *self.variances.shape)


def _extended(means: np.ndarray) -> np.ndarray:
    return np.column_stack([means, np.ones(len(means))])


def _runs(gaussians: int) -> list[slice]:
    return [slice(c, c + _GAUSSIANS_A_TASK) for c in range(0, gaussians, _GAUSSIANS_A_TASK)]


def accumulate(statistics: Arrays, posterior: Posterior, shares: np.ndarray) -> SubspaceStatistics:
    """The E step's sums over recordings, each weighted by its share γ."""
    extended = _extended(posterior.means)
    moments = extended[:, :, None] * extended[:, None, :]
    moments[:, :-1, :-1] += posterior.covariances
    weights = shares.astype(np.float32)
    return SubspaceStatistics(
        products=(statistics["counts"].T * weights) @ _pack(moments).astype(np.float32),
        cross=flat(statistics["first"]).T @ (extended * shares[:, None]).astype(np.float32),
        second=weights @ flat(statistics["second"]) if "second" in statistics else None,
        moments=np.tensordot(shares, moments, 1),
    )


def expect(subspace: Subspace, statistics: Arrays) -> SubspaceStatistics:
    """The E step when there is one component."""
    posterior = subspace.posterior(statistics)
    return accumulate(statistics, posterior, np.ones(len(posterior.means)))


def maximise(
    sums: SubspaceStatistics, *, offset: bool, ridge: float, variance_prior: float = 0.0
) -> Subspace:
    """Maximum likelihood, then minimum divergence. Without `offset`, o stays 0.

    `ridge` (in frames) holds U to 0, and `variance_prior` (in frames) holds Σ to the UBM's, in
    Gaussians that the data barely reaches.
    """
    size, gaussians = len(sums.moments), len(sums.products)
    rank, moments = size - 1, sums.moments / sums.recordings
    # Minimum divergence makes x standard again: U ← U [[chol K, a], [0, 1]].
    mean = moments[:rank, rank] if offset else np.zeros(rank)
    restandardise = np.eye(size)
    restandardise[:rank, :rank] = np.linalg.cholesky(moments[:rank, :rank] - np.outer(mean, mean))
    restandardise[:rank, rank] = mean
    free = size if offset else rank
    cross = sums.cross.reshape(gaussians, -1, size)
    loadings, explained = np.empty_like(cross), np.empty(cross.shape[:2])

    def solve(rows: slice) -> None:
        products = _unpack(sums.products[rows], size)[:, :free, :free].astype(np.float64)
        products[:, np.arange(free), np.arange(free)] += ridge
        targets = cross[rows, :, :free].astype(np.float64)
        solved = np.linalg.solve(products, targets.transpose(0, 2, 1)).transpose(0, 2, 1)
        explained[rows] = np.sum(solved * targets, axis=2)
        loadings[rows] = solved @ restandardise[:free]

    with compute.here():
        list(compute.each(solve, _runs(gaussians)))
    variances = np.ones(explained.shape)
    if sums.second is not None:
        residual = sums.second.reshape(explained.shape) - explained
        variances = (residual + variance_prior) / (sums.products[:, -1:] + variance_prior)
    return Subspace(loadings, np.maximum(variances, _VARIANCE_FLOOR).astype(np.float32))
