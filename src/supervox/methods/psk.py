"""The probabilistic sequence kernel (Lee et al., sections 3 and 4).

Each speaker has a basis of their own, so enrolment passes over the background's frames. Gaussians
are selected once, on the UBM, and one pass serves sixteen speakers, one in each vector lane.
The basis is ordered [the speaker's M Gaussians, the UBM's M].
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from supervox import compute
from supervox.compute.arrays import Arrays, join, ragged
from supervox.compute.simd import LANES, add, divide, exp, fma, kernel, load, multiply, splat, store
from supervox.gmm import selection
from supervox.gmm.adaptation import adapt
from supervox.gmm.selection import Selection
from supervox.methods import summaries
from supervox.methods.background import Background
from supervox.methods.base import Method
from supervox.methods.svm import Negatives, SvmSettings
from supervox.settings import Count, Positive

# Λ of a basis function that no frame reaches, relative to the mean of Λ.
_CORRELATION_FLOOR = 1e-4
# Stored frames span this many standard deviations either side of the mean, in one byte.
_STORED_RANGE = 6.0


class PskSettings(SvmSettings, frozen=True):
    relevance: Positive = 4.0
    classifier: Literal["svm", "inner-product", "least-squares"] = "svm"
    ridge: Positive = 0.01  # for least squares, relative to the matrix's diagonal
    selected: Count = 10  # Gaussians for each frame; 0 for all, which is exact
    background: Literal["gender", "all"] = "gender"
    background_frames: Count = 400_000  # the most to keep for each UBM; 0 for all


@kernel
def _add_basis(
    densities: np.ndarray,
    totals: np.ndarray,
    chosen: np.ndarray,
    log_posteriors: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Add φ (equation 5) and φ² of each frame. Relative to p(x | UBM), the UBM's half sums to 1."""
    count, keep = chosen.shape
    half, one = len(sums) // 2 * LANES, splat(1.0)
    for t in range(count):
        share = divide(one, add(load(totals, t * LANES), one))
        for k in range(keep):
            at = chosen[t, k] * LANES
            basis = multiply(load(densities, (t * keep + k) * LANES), share)
            store(sums, at, add(load(sums, at), basis))
            store(squares, at, fma(basis, basis, load(squares, at)))
            at += half
            basis = multiply(exp(splat(log_posteriors[t, k])), share)
            store(sums, at, add(load(sums, at), basis))
            store(squares, at, fma(basis, basis, load(squares, at)))


@kernel
def _add_outer_products(indices: np.ndarray, values: np.ndarray, matrix: np.ndarray) -> None:
    for t in range(indices.shape[0]):
        for i in range(indices.shape[1]):
            for j in range(indices.shape[1]):
                matrix[indices[t, i], indices[t, j]] += values[t, i] * values[t, j]


def mean_basis(blocks: Iterable[Selection], tile: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """One recording's mean φ (LANES, 2M); its Σ φ² is added to `squares` (2M, LANES)."""
    sums, count = np.zeros_like(squares), 0
    for block in blocks:
        densities, totals = selection.adapted_densities(block, tile)
        _add_basis(densities, totals, block.chosen, block.log_posteriors, sums, squares)
        count += len(totals)
    return (sums / np.float32(count)).T


def outer_products(blocks: Iterable[Selection], tile: np.ndarray, speakers: int) -> np.ndarray:
    """UᵀU (equation 9) of some frames, for the first speakers of a tile: (speakers, 2M, 2M)."""
    matrices = np.zeros((speakers, 2 * len(tile), 2 * len(tile)))
    for block in blocks:
        densities, totals = selection.adapted_densities(block, tile)
        indices = np.hstack([block.chosen, block.chosen + len(tile)])
        posteriors = np.exp(block.log_posteriors)
        for lane, matrix in enumerate(matrices):
            basis = np.hstack([densities[:, :, lane], posteriors]) / (1 + totals[:, lane, None])
            _add_outer_products(indices, basis, matrix)
    return matrices


def _frames_of(summaries: Arrays) -> list[np.ndarray]:
    return list(summaries["frames"])


class Psk(Method):
    Settings = PskSettings
    settings: PskSettings
    uses_negatives = True

    def summariser(self, *, test: bool = False) -> summaries.Summariser:
        return summaries.FRAMES

    def train(self, background: Background, seed: int) -> Arrays:
        """Keep the background's frames: sampled, in random order, one byte a value."""
        if self.settings.background == "all":
            background = replace(background, gender=None)
        rows = background.sample(self.settings.negatives, seed)
        quotas = iter(background.quotas(rows, self.settings.background_frames))
        centre, gain = self.ubm.standard
        random, kept = np.random.default_rng(seed), []
        for batch in background.map(_frames_of, rows):
            for frames in batch:
                sample = frames[random.permutation(len(frames))[: next(quotas)]]
                levels = np.rint((sample - centre) * gain * (127 / _STORED_RANGE))
                kept.append(np.clip(levels, -127, 127).astype(np.int8))
        return {"background": ragged(kept)}

    def background_frames(self, index: int) -> np.ndarray:
        centre, gain = self.ubm.standard
        return self.parameters["background"][index] * (_STORED_RANGE / 127 / gain) + centre

    def _select(self, frames: np.ndarray) -> Iterable[Selection]:
        return selection.select(self.ubm, frames, self.settings.selected)

    @cached_property
    def _selections(self) -> dict[int, list[Selection]]:
        return {}

    def _background_blocks(self, index: int) -> Iterable[Selection]:
        """Selected once and kept for later speakers, unless that would hold too many Gaussians."""
        if not 0 < self.settings.selected <= 32:
            return self._select(self.background_frames(index))
        if index not in self._selections:
            self._selections[index] = list(self._select(self.background_frames(index)))
        return self._selections[index]

    def _expand_background(
        self, tile: np.ndarray, vectors: np.ndarray, indices: Sequence[int]
    ) -> np.ndarray:
        """Fill in these recordings' mean φ for each speaker, and return their Σ φ²."""
        squares = np.zeros((2 * self.ubm.size, LANES), np.float32)
        for index in indices:
            means = mean_basis(self._background_blocks(index), tile, squares)
            vectors[:, index] = means[: len(vectors)]
        return squares.astype(np.float64)

    def enrol(self, speakers: Sequence[Arrays]) -> Arrays:
        starts = range(0, len(speakers), LANES)
        with compute.here():
            return join([self._enrol_tile(speakers[start : start + LANES]) for start in starts])

    def _enrol_tile(self, speakers: Sequence[Arrays]) -> Arrays:
        recordings = [_frames_of(speaker) for speaker in speakers]
        differences = np.stack([self._adapt(np.concatenate(own)) for own in recordings])
        tile, stored = selection.tile(differences), self.parameters["background"]
        vectors = np.empty((len(speakers), len(stored), 2 * self.ubm.size), np.float32)
        groups = [range(start, min(start + 32, len(stored))) for start in range(0, len(stored), 32)]
        background_squares = compute.total(partial(self._expand_background, tile, vectors), groups)
        if self.settings.classifier == "least-squares":
            blocks = (b for index in range(len(stored)) for b in self._background_blocks(index))
            background_products = outer_products(blocks, tile, len(speakers))

        weights, bias = np.empty_like(vectors[:, 0]), np.zeros(len(speakers))
        for lane, own in enumerate(recordings):
            squares = np.zeros((2 * self.ubm.size, LANES), np.float32)
            positives = np.stack([mean_basis(self._select(f), tile, squares)[lane] for f in own])
            lengths = [len(frames) for frames in own]
            frames = sum(lengths) + sum(map(len, stored))
            correlation = (background_squares[:, lane] + squares[:, lane]) / frames  # equation 14
            correlation = np.maximum(correlation, _CORRELATION_FLOOR * correlation.mean())
            mean = np.average(positives, axis=0, weights=lengths)
            if self.settings.classifier == "inner-product":  # equation 15
                weights[lane] = mean / correlation
            elif self.settings.classifier == "least-squares":  # equation 11
                alone = selection.tile(differences[lane : lane + 1])
                own_products = outer_products(self._select(np.concatenate(own)), alone, 1)[0]
                matrix = (background_products[lane] + own_products) / frames
                matrix += np.diag(self.settings.ridge * correlation)
                weights[lane] = np.linalg.solve(matrix, mean)
            else:  # equations 16 and 17, with Λ^−½ folded into the weights
                gains = (correlation**-0.5).astype(np.float32)
                negatives = Negatives(vectors[lane] * gains)
                plane = negatives.separate([positives * gains], self.settings.penalty)
                weights[lane], bias[lane] = plane["weights"][0] * gains, plane["bias"][0]
        return {"difference": differences, "weights": weights, "bias": bias}

    def _adapt(self, frames: np.ndarray) -> np.ndarray:
        statistics = self.ubm.statistics(frames)
        adapted = adapt(self.ubm, statistics, self.settings.relevance, weights=True, variances=True)
        return selection.difference(self.ubm, adapted)

    def score(self, templates: Arrays, tests: Arrays) -> np.ndarray:
        differences, weights = templates["difference"], templates["weights"]
        lanes = [slice(start, start + LANES) for start in range(0, len(weights), LANES)]
        tiles = [selection.tile(differences[speakers]) for speakers in lanes]
        scores = np.zeros((len(weights), len(tests["frames"])))
        unused = np.zeros((2 * self.ubm.size, LANES), np.float32)
        for column, frames in zip(scores.T, tests["frames"], strict=True):
            for block in self._select(frames):
                for speakers, tile in zip(lanes, tiles, strict=True):
                    own = weights[speakers]
                    means = mean_basis([block], tile, unused)[: len(own)]
                    share = len(block.chosen) / len(frames)
                    column[speakers] += share * np.einsum("sj,sj->s", own, means, dtype=np.float64)
        return scores + templates["bias"][:, None]


METHOD = Psk
