"""I-vectors (Dehak et al.): the subspace step with s = m, then LDA, and cosine or PLDA scoring."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from supervox.compute.arrays import Arrays, part
from supervox.methods import plda, subspace, summaries
from supervox.methods.background import Background
from supervox.methods.base import Method, unit_rows
from supervox.settings import Count, Positive, Settings, Size


class IvectorSettings(Settings, frozen=True):
    rank: Annotated[int, Meta(ge=1, le=1000)] = 100
    iterations: Size = 5
    ridge: Positive = 1.0
    lda: Count = 100  # dimensions to keep; 0 for no LDA
    # Scatter matrices move this far towards a sphere: few speakers estimate them badly.
    shrinkage: Annotated[float, Meta(gt=0, le=1)] = 0.1
    scoring: Literal["plda", "cosine"] = "plda"


def _expect(
    extractor: subspace.Subspace, statistics: Arrays, _: np.ndarray
) -> subspace.SubspaceStatistics:
    return subspace.expect(extractor, statistics)


def _extract(extractor: subspace.Subspace, statistics: Arrays) -> np.ndarray:
    return extractor.posterior(statistics).means


class Ivector(Method):
    Settings = IvectorSettings
    settings: IvectorSettings

    def summariser(self, *, test: bool = False) -> summaries.Summariser:
        return summaries.statistics(self.ubm, 1)

    def train(self, background: Background, seed: int) -> Arrays:
        settings = self.settings
        if settings.lda or settings.scoring == "plda":
            background.repeated("the within-speaker scatter of LDA and PLDA")

        def update(state: Arrays, _: int) -> Arrays:
            sums = background.total(partial(_expect, subspace.Subspace(**state)))
            return subspace.maximise(sums, offset=False, ridge=settings.ridge).arrays

        extractor = background.cache.iterate(
            f"ivector {settings.rank, settings.iterations, settings.ridge, seed} {background.key}",
            lambda: subspace.Subspace.random(self.ubm.means.shape, settings.rank, seed).arrays,
            update,
            range(settings.iterations),
            "Training the extractor",
        )
        extract = partial(_extract, subspace.Subspace(**extractor))
        vectors = np.concatenate(list(background.map(extract, background.rows)))
        speakers, centre = background.speakers[background.rows], vectors.mean(axis=0)
        vectors, projection = unit_rows(vectors - centre), np.eye(settings.rank)
        if settings.lda:
            projection = plda.diagonalise(vectors, speakers, settings.shrinkage)[0][
                :, : settings.lda
            ]
        parameters = {**extractor, "centre": centre, "projection": projection}
        if settings.scoring == "plda":
            trained = plda.train(unit_rows(vectors @ projection), speakers, settings.shrinkage)
            parameters |= {f"plda/{name}": array for name, array in trained.items()}
        return parameters

    @cached_property
    def _extractor(self) -> subspace.Subspace:
        return subspace.Subspace(self.parameters["loadings"], self.parameters["variances"])

    def vectors(self, summaries: Arrays) -> np.ndarray:
        centred = _extract(self._extractor, summaries) - self.parameters["centre"]
        return unit_rows(centred @ self.parameters["projection"])

    def enrol(self, speakers: Sequence[Arrays]) -> Arrays:
        return {
            "vector": np.stack([self.vectors(recordings).mean(axis=0) for recordings in speakers]),
            "recordings": np.array([float(len(recordings["counts"])) for recordings in speakers]),
        }

    def prepare(self, summaries: Arrays) -> Arrays:
        return {"vector": self.vectors(summaries)}

    def score(self, templates: Arrays, tests: Arrays) -> np.ndarray:
        if self.settings.scoring == "cosine":
            return unit_rows(templates["vector"]) @ tests["vector"].T
        model = part(self.parameters, "plda")
        return plda.score(model, templates["vector"], templates["recordings"], tests["vector"])


METHOD = Ivector
