"""The GMM-supervector kernel with nuisance attribute projection (Campbell, Sturim, Reynolds)."""

import numpy as np

from supervox.compute.arrays import Arrays
from supervox.methods import summaries
from supervox.methods.background import Background
from supervox.methods.base import unit_rows
from supervox.methods.svm import FixedExpansionSvm, SvmSettings
from supervox.settings import Count, Positive

_NAP_RECORDINGS = 2000


class SupervectorSettings(SvmSettings, frozen=True):
    relevance: Positive = 8.0
    nap_rank: Count = 20
    unit_length: bool = True  # so that short and long recordings give comparable vectors


def nuisance_directions(vectors: np.ndarray, speakers: np.ndarray, rank: int) -> np.ndarray:
    """The leading directions of within-speaker scatter, as orthonormal rows."""
    deviations = np.empty_like(vectors)
    for speaker in np.unique(speakers):
        own = speakers == speaker
        deviations[own] = vectors[own] - vectors[own].mean(axis=0)
    # There are far fewer recordings than dimensions, so decompose their Gram matrix.
    values, mixes = np.linalg.eigh(deviations @ deviations.T)
    leading = np.flatnonzero(values > 1e-4 * values[-1])[::-1][:rank]
    return unit_rows(mixes[:, leading].T @ deviations)


class SupervectorSvm(FixedExpansionSvm):
    Settings = SupervectorSettings
    settings: SupervectorSettings

    def summariser(self, *, test: bool = False) -> summaries.Summariser:
        return summaries.statistics(self.ubm, 1)

    def _supervectors(self, summaries: Arrays) -> np.ndarray:
        """√w (μ̂ − μ) / σ, for the MAP means μ̂."""
        gains = np.sqrt(self.ubm.weights) / (summaries["counts"] + self.settings.relevance)
        vectors = summaries["first"] * gains.astype(np.float32)[:, :, None]
        return self._scaled(vectors.reshape(len(vectors), -1))

    def _scaled(self, vectors: np.ndarray) -> np.ndarray:
        return unit_rows(vectors) if self.settings.unit_length else vectors

    def _projected(self, vectors: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
        return self._scaled(vectors - vectors @ nuisance.T @ nuisance)

    def train(self, background: Background, seed: int) -> Arrays:
        def gather(rows: np.ndarray) -> np.ndarray:
            return np.concatenate(list(background.map(self._supervectors, rows)))

        nuisance = np.empty((0, self.ubm.means.size), np.float32)
        if self.settings.nap_rank:
            repeated = background.repeated("the nuisance subspace (method.nap_rank)")
            rows = repeated.sample(_NAP_RECORDINGS, seed, run=4)
            speakers = background.speakers[rows]
            nuisance = nuisance_directions(gather(rows), speakers, self.settings.nap_rank)
        negatives = gather(background.sample(self.settings.negatives, seed))
        return {"nuisance": nuisance, **self.stored(self._projected(negatives, nuisance))}

    def vectors(self, summaries: Arrays) -> np.ndarray:
        return self._projected(self._supervectors(summaries), self.parameters["nuisance"])


METHOD = SupervectorSvm
