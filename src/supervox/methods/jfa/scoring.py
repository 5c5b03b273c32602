"""log P(X | s) − log P(X | m) for each frame, as products across speakers and tests."""

import numpy as np

from supervox.compute.arrays import Arrays
from supervox.methods.jfa.factors import Factors
from supervox.methods.subspace import flat

_BLOCK_VALUES = 1 << 22


def prepare_integrated(factors: Factors, statistics: Arrays) -> Arrays:
    """L⁻¹, x̂ and ℓ_p depend on the test alone, so a cohort of speakers adds little."""
    posteriors, log_joint = factors.posteriors(statistics)
    return {
        "counts": statistics["counts"],
        "first": statistics["first"],
        "log_joint": log_joint - log_joint.max(axis=1, keepdims=True),
        "means": np.stack([p.means for p in posteriors], axis=1, dtype=np.float32),
        "covariances": np.stack([p.covariances for p in posteriors], axis=1, dtype=np.float32),
    }


def integrated(factors: Factors, offsets: np.ndarray, tests: Arrays, combine: str) -> np.ndarray:
    """The channel integrated out; equation 5's sum over components, or its maximum."""
    merge = np.maximum if combine == "max" else np.logaddexp
    counts = tests["counts"]
    scores = np.full((len(offsets), len(counts)), -np.inf)
    step = max(1, _BLOCK_VALUES // (max(counts.shape) * (factors.channels[0].rank + 1)))
    for start in range(0, len(offsets), step):
        block = offsets[start : start + step].reshape(-1, *factors.diagonal.shape)
        merged = scores[start : start + step]
        for p, channel in enumerate(factors.channels):
            scaled = block / channel.variances
            gains = flat(scaled) @ flat(tests["first"]).T
            gains -= 0.5 * np.einsum("scd,scd->sc", scaled, block) @ counts.T
            # Σ_c N_c δ_cᵀ Σ_c⁻¹ [u o]_c for each (test, speaker): g, and then the offset's term.
            along = counts @ flat(block.transpose(1, 0, 2) @ channel.projector)
            along = along.reshape(len(counts), len(block), -1)
            moved = along[:, :, :-1]
            settled = 0.5 * moved @ tests["covariances"][:, p] - tests["means"][:, p, None]
            settled *= moved  # not einsum, which reads stray memory when the rank is 0
            gains += (settled.sum(axis=2) - along[:, :, -1]).T
            merge(merged, gains + tests["log_joint"][:, p], out=merged)
    return (scores - merge.reduce(tests["log_joint"], axis=1)) / counts.sum(axis=1)


def prepare_linear(factors: Factors, statistics: Arrays) -> Arrays:
    """Σ_p⁻¹ (F − N (o_p + u_p x̂)) for each frame; its product with s − m is the linear score."""
    vectors, best = factors.without_channel(statistics, statistics)
    for vector, p, frames in zip(vectors, best, statistics["counts"].sum(axis=1), strict=True):
        vector /= factors.channels[p].variances * frames
    return {"vector": flat(vectors)}
