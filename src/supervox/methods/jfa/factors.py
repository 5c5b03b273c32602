"""The model of Kenny et al.: M = s + o_p + u_p x (equation 4) with s = m + v y + d z (equation 1).

Everything is whitened by the UBM and centred on its means m.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from supervox.compute.arrays import Arrays, nest, part
from supervox.methods.subspace import Posterior, Subspace


@dataclass(frozen=True)
class Factors:
    weights: np.ndarray  # π (P,)
    channels: list[Subspace]  # {u_p, o_p, Σ_p}
    voices: Subspace  # v, with no offset
    diagonal: np.ndarray  # d (C, D)

    @property
    def arrays(self) -> Arrays:
        subspaces = {f"channel-{p}": channel.arrays for p, channel in enumerate(self.channels)}
        subspaces["voices"] = self.voices.arrays
        return {"weights": self.weights, "diagonal": self.diagonal, **nest(subspaces)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Factors":
        weights = arrays["weights"]
        channels = [Subspace(**part(arrays, f"channel-{p}")) for p in range(len(weights))]
        return cls(weights, channels, Subspace(**part(arrays, "voices")), arrays["diagonal"])

    @cached_property
    def spread(self) -> np.ndarray:
        """d² (C, D), or (C, 1) when it is the same throughout each Gaussian."""
        squares = self.diagonal**2
        return squares[:, :1] if (squares == squares[:, :1]).all() else squares

    def posteriors(self, statistics: Arrays) -> tuple[list[Posterior], np.ndarray]:
        """Each component's posterior of x, and log π_p P(X | s, p) (H, P), up to a constant."""
        posteriors = [channel.posterior(statistics) for channel in self.channels]
        likelihoods = np.column_stack([posterior.log_likelihoods for posterior in posteriors])
        return posteriors, likelihoods + np.log(self.weights)

    def without_channel(self, statistics: Arrays, centred: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """F − N (o_p + u_p x̂) for the p and x̂ that best explain `centred`, and that p."""
        posteriors, log_joint = self.posteriors(centred)
        best = log_joint.argmax(axis=1)
        if len(self.channels) == 1:
            shifts = self.channels[0].supervectors(posteriors[0].means)
        else:
            shifts = np.empty_like(statistics["first"])
            for p in np.unique(best):
                shifts[best == p] = self.channels[p].supervectors(posteriors[p].means[best == p])
        shifts *= statistics["counts"][:, :, None]
        return np.subtract(statistics["first"], shifts, out=shifts), best

    def eigenvalues(self, deviations: np.ndarray) -> list[np.ndarray]:
        """Of each u_p u_pᵀ, descending, in the units of frames with the UBM's `deviations`."""
        bases = [channel.loadings[:, :, :-1] * deviations[:, :, None] for channel in self.channels]
        return [np.linalg.eigvalsh(np.tensordot(u, u, ((0, 1), (0, 1))))[::-1] for u in bases]
