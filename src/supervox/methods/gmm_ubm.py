"""GMM-UBM (Lee et al., section 2): the log-likelihood ratio of equation 3, per frame."""

from collections.abc import Sequence

import numpy as np

from supervox.compute.arrays import Arrays
from supervox.compute.simd import LANES
from supervox.gmm import selection
from supervox.gmm.adaptation import adapt
from supervox.methods import summaries
from supervox.methods.base import Method
from supervox.settings import Count, Positive, Settings


class GmmUbmSettings(Settings, frozen=True):
    relevance: Positive = 16.0
    adapt_weights: bool = False
    adapt_variances: bool = False
    selected: Count = 5  # Gaussians for each frame; 0 for all, which is exact


class GmmUbm(Method):
    Settings = GmmUbmSettings
    settings: GmmUbmSettings

    @property
    def _order(self) -> int:
        return 2 if self.settings.adapt_variances else 1

    def summariser(self, *, test: bool = False) -> summaries.Summariser:
        return summaries.FRAMES if test else summaries.statistics(self.ubm, self._order)

    def enrol(self, speakers: Sequence[Arrays]) -> Arrays:
        terms = 1 + self._order * self.ubm.dimensions
        differences = np.empty((len(speakers), self.ubm.size, terms), np.float32)
        for difference, recordings in zip(differences, speakers, strict=True):
            adapted = adapt(
                self.ubm,
                self.ubm.unwhitened(summaries.pooled(recordings)),
                self.settings.relevance,
                weights=self.settings.adapt_weights,
                variances=self.settings.adapt_variances,
            )
            difference[:] = selection.difference(self.ubm, adapted)[:, :terms]
        return {"difference": differences}

    def score(self, templates: Arrays, tests: Arrays) -> np.ndarray:
        differences, recordings = templates["difference"], tests["frames"]
        tiles = [
            selection.tile(differences[start : start + LANES])
            for start in range(0, len(differences), LANES)
        ]
        scores = np.zeros((len(recordings), len(tiles), LANES))
        for sums, frames in zip(scores, recordings, strict=True):
            for block in selection.select(self.ubm, frames, self.settings.selected):
                mean = np.full(len(block.chosen), 1 / len(frames), np.float32)
                for lanes, tile in zip(sums, tiles, strict=True):
                    _, ratios = selection.adapted_densities(block, tile)
                    lanes += mean @ np.log(ratios, out=ratios)
        return scores.reshape(len(recordings), -1)[:, : len(differences)].T


METHOD = GmmUbm
