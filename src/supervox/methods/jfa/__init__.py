"""Joint factor analysis with a mixture of channel subspaces (Kenny et al.)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from supervox.compute.arrays import Arrays, join, nest, part
from supervox.methods import summaries
from supervox.methods.background import Background
from supervox.methods.base import Method, unit_rows
from supervox.methods.jfa import scoring, training
from supervox.methods.jfa.enrolment import recording_offsets, speaker_offsets
from supervox.methods.jfa.factors import Factors
from supervox.methods.jfa.settings import JfaSettings
from supervox.methods.subspace import flat


class Jfa(Method):
    Settings = JfaSettings
    settings: JfaSettings

    @property
    def symmetric(self) -> bool:
        return self.settings.scoring == "cosine"

    @cached_property
    def factors(self) -> Factors:
        pairs = self.parameters.items()
        return Factors.from_arrays({n: a.astype(np.float32) if a.ndim > 1 else a for n, a in pairs})

    def summariser(self, *, test: bool = False) -> summaries.Summariser:
        return summaries.statistics(self.ubm, 2 if self.settings.learn_variances else 1)

    def train(self, background: Background, seed: int) -> Arrays:
        trained = training.train(self.settings, self.ubm, background, seed)
        # Whitened, they are all near unit scale, and known to far fewer digits than this keeps.
        return {name: a.astype(np.float16) if a.ndim > 1 else a for name, a in trained.items()}

    def _flattened(self, offsets: np.ndarray) -> np.ndarray:
        return unit_rows(flat(offsets)) if self.symmetric else flat(offsets)

    def vectors(self, summaries: Arrays) -> np.ndarray:
        return self._flattened(recording_offsets(self.factors, summaries))

    def _as_tests(self, statistics: Arrays) -> Arrays:
        if self.settings.scoring == "linear":
            return scoring.prepare_linear(self.factors, statistics)
        return scoring.prepare_integrated(self.factors, statistics)

    def enrol(self, speakers: Sequence[Arrays]) -> Arrays:
        templates = {"offset": self._flattened(speaker_offsets(self.factors, speakers))}
        if self.settings.reverse and not self.symmetric:
            whole = join([{n: a[None] for n, a in summaries.pooled(s).items()} for s in speakers])
            templates |= nest({"test": self._as_tests(whole)})
        return templates

    def prepare(self, summaries: Arrays) -> Arrays:
        tests = {} if self.symmetric else nest({"test": self._as_tests(summaries)})
        if self.symmetric or self.settings.reverse:
            tests["offset"] = self.vectors(summaries)
        return tests

    def _one_way(self, templates: Arrays, tests: Arrays) -> np.ndarray:
        if self.settings.scoring == "linear":
            return templates["offset"] @ tests["test/vector"].T
        prepared = part(tests, "test")
        return scoring.integrated(
            self.factors, templates["offset"], prepared, self.settings.combine
        )

    def score(self, templates: Arrays, tests: Arrays) -> np.ndarray:
        if self.symmetric:
            return templates["offset"] @ tests["offset"].T
        scores = self._one_way(templates, tests)
        return (scores + self._one_way(tests, templates).T) / 2 if self.settings.reverse else scores


METHOD = Jfa
