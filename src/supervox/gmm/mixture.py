"""A mixture of diagonal Gaussians, and the statistics of frames against it."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from supervox import compute
from supervox.compute import product
from supervox.compute.arrays import Arrays, digest
from supervox.compute.simd import LANES, aligned, padded
from supervox.errors import SupervoxError
from supervox.gmm import kernels

# Frames whose sums are kept in float32 before they are added in float64.
_CHUNK = 16384
# Frames that are scored at a time.
_BLOCK = 8 * product.ROWS


@dataclass(frozen=True)
class Statistics(compute.Additive):
    """Σ γ (C,), Σ γ x (C, D) and Σ γ x² (C, D) over frames, and the frames' log-likelihood."""

    counts: np.ndarray
    first: np.ndarray
    second: np.ndarray
    log_likelihood: float = 0.0


@dataclass(frozen=True)
class _Sums(compute.Additive):
    moments: np.ndarray  # Σ γ z, for z the expanded standardised frame
    log_likelihood: float


class GMM:
    """Weights (C,), means (C, D) and variances (C, D). Treat it as immutable."""

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> None:
        self.weights = np.array(weights, np.float64, order="C")
        self.means = np.array(means, np.float64, order="C")
        self.variances = np.array(variances, np.float64, order="C")
        shapes = self.weights.shape, self.means.shape, self.variances.shape
        if self.means.ndim != 2 or shapes[0] != shapes[1][:1] or shapes[1] != shapes[2]:
            raise SupervoxError(f"a GMM needs the shapes (C,), (C, D) and (C, D), not {shapes}")
        finite = all(np.isfinite(array).all() for array in self.arrays.values())
        if not (finite and self.weights.any() and (self.weights >= 0).all()):
            raise SupervoxError("a GMM needs finite parameters, and weights that are not negative")
        if not (self.variances > 0).all():
            raise SupervoxError("a GMM needs positive variances")
        self.size, self.dimensions = self.means.shape

    @property
    def arrays(self) -> Arrays:
        return {"weights": self.weights, "means": self.means, "variances": self.variances}

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, ...]]:
        """The packed coefficients suit only this processor, so they don't travel."""
        return GMM, tuple(self.arrays.values())

    def __repr__(self) -> str:
        return f"GMM({self.size} × {self.dimensions}, {self._digest})"

    @cached_property
    def _digest(self) -> str:
        return digest(self.arrays)[:32]

    @cached_property
    def standard(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and gain that bring frames near unit scale, where float32 is accurate."""
        centre = np.average(self.means, axis=0, weights=self.weights)
        spread = self.variances + (self.means - centre) ** 2
        gain = np.average(spread, axis=0, weights=self.weights) ** -0.5
        return centre.astype(np.float32), gain.astype(np.float32)

    def coefficients(self, other: "GMM") -> np.ndarray:
        """(C, 2D + 1), whose product with our expanded frames is `other`'s log w_c p(x | c)."""
        centre, gain = self.standard
        means, precisions = (other.means - centre) * gain, 1 / (other.variances * gain * gain)
        slopes = means * precisions
        constants = np.log(np.maximum(other.weights, 1e-300)) - 0.5 * np.sum(
            np.log(2 * np.pi * other.variances) + means * slopes, axis=1
        )
        return np.column_stack([constants, slopes, -0.5 * precisions])

    @cached_property
    def own_coefficients(self) -> np.ndarray:
        return self.coefficients(self)

    @cached_property
    def panels(self) -> np.ndarray:
        width = -(-self.size // kernels.GROUP) * kernels.GROUP
        projection = np.zeros((2 * self.dimensions + 1, width), np.float32)
        projection[0] = kernels.NEVER
        projection[:, : self.size] = self.own_coefficients.T
        return product.pack(projection)

    def _checked(self, frames: ArrayLike) -> np.ndarray:
        frames = np.asarray(frames)
        if frames.ndim != 2 or frames.shape[1] != self.dimensions:
            raise SupervoxError(
                f"frames must have the shape (frames, {self.dimensions}), not {frames.shape}"
            )
        return frames

    def expand(self, frames: np.ndarray) -> np.ndarray:
        """z = [1, x, x²] of the standardised frames, padded with zeros to whole vectors."""
        frames, (centre, gain) = self._checked(frames), self.standard
        if frames.dtype != np.float32:  # rounding before centring would lose digits
            frames, centre = frames - centre.astype(np.float64), np.zeros_like(centre)
        # Numba would compile a second time for a read-only array.
        frames = np.require(frames, np.float32, ["C", "W"])
        expanded = aligned(len(frames), padded(2 * self.dimensions + 1))
        kernels.expand(frames, centre, gain, expanded)
        if not expanded.max(initial=0) < 1e20:
            raise SupervoxError("frames must be finite numbers on the scale of the model's")
        return expanded

    def room(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A kernel's working space: a block's scores, and one frame's Gaussians and values."""
        width = len(self.panels) * product.WIDTH
        return aligned(_BLOCK, width), np.empty(width + LANES, np.int64), aligned(width + LANES)

    def _sums(self, terms: int, frames: np.ndarray) -> _Sums:
        room, log_likelihood = self.room(), 0.0
        moments = aligned(len(self.panels) * product.WIDTH, padded(terms))
        for start in range(0, len(frames), 2048):
            expanded = self.expand(frames[start : start + 2048])
            log_likelihood += kernels.accumulate(expanded, self.panels, moments, *room)
        return _Sums(moments[: self.size, :terms].astype(np.float64), log_likelihood)

    def _total(self, frames: ArrayLike, order: int) -> _Sums:
        frames = self._checked(frames)
        chunks = np.array_split(frames, -(-len(frames) // _CHUNK) or 1)
        return compute.total(partial(self._sums, 1 + order * self.dimensions), chunks)

    def statistics(self, frames: ArrayLike) -> Statistics:
        """Frames (T, D) → their statistics, on every core."""
        sums = self._total(frames, 2)
        centre, gain = (array.astype(np.float64) for array in self.standard)
        counts, first, second = np.split(sums.moments, [1, 1 + self.dimensions], axis=1)
        first = first / gain
        second = second / gain**2 + centre * (2 * first + counts * centre)
        return Statistics(counts[:, 0].copy(), first + counts * centre, second, sums.log_likelihood)

    @cached_property
    def _whitening(self) -> tuple[np.ndarray, np.ndarray]:
        centre, gain = self.standard
        return (self.means - centre) * gain, 1 / (np.sqrt(self.variances) * gain)

    def whitened(self, frames: np.ndarray, order: int) -> Arrays:
        """Statistics of (x − μ_c) / σ_c up to the first or second order, in float32."""
        moments = self._total(frames, order).moments
        means, gains = self._whitening
        counts, first = moments[:, :1], moments[:, 1 : 1 + self.dimensions]
        centred = first - counts * means
        whitened = {"counts": counts[:, 0], "first": centred * gains}
        if order == 2:
            second = moments[:, 1 + self.dimensions :] - means * (first + centred)
            whitened["second"] = second * gains**2
        return {name: array.astype(np.float32) for name, array in whitened.items()}

    def unwhitened(self, whitened: Arrays) -> Statistics:
        """The inverse of `whitened`. Without a second order, the mixture's own is assumed."""
        counts = whitened["counts"].astype(np.float64)[:, None]
        shift = whitened["first"] * np.sqrt(self.variances)
        first = shift + counts * self.means
        second = whitened.get("second", counts) * self.variances + self.means * (first + shift)
        return Statistics(counts[:, 0], first, second)
