"""Subsystems that hear audio at one rate, under one calibration for each pair of bandwidths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from supervox.compute.arrays import Arrays, nest, part
from supervox.errors import SupervoxError
from supervox.frontend.pipeline import Source
from supervox.model.subsystem import Subsystem
from supervox.scoring.calibration import Calibration

Statics = Callable[[Source], np.ndarray]  # one recording's static cepstra, on demand
Condition = tuple[str, str]  # the bandwidths of the enrolment and of the test


@dataclass(frozen=True)
class Ensemble:
    rate: int  # 0 for ready-made frames
    subsystems: list[Subsystem]
    calibrations: dict[Condition, Calibration] = field(default_factory=dict)

    @property
    def sources(self) -> list[Source]:
        return [Source(each.recipe.frontend.static, self.rate) for each in self.subsystems]

    def summarise(self, statics: Statics) -> Arrays:
        pairs = zip(self.subsystems, self.sources, strict=True)
        return nest({i: each.summarise(statics(source)) for i, (each, source) in enumerate(pairs)})

    def enrol(self, speakers: Sequence[Arrays], genders: Sequence[str | None]) -> Arrays:
        return nest(
            {
                index: subsystem.enrol([part(speaker, index) for speaker in speakers], genders)
                for index, subsystem in enumerate(self.subsystems)
            }
        )

    def score(self, templates: Arrays, tests: Sequence[Statics]) -> np.ndarray:
        """(speakers, tests, subsystems)"""
        scores = [
            subsystem.score(part(templates, index), (statics(source) for statics in tests))
            for index, (subsystem, source) in enumerate(
                zip(self.subsystems, self.sources, strict=True)
            )
        ]
        return np.stack(scores, axis=2)

    def fuse(
        self, scores: np.ndarray, condition: Condition, enrolment: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        """Log-likelihood ratios, given the seconds of speech; uncalibrated, the mean score."""
        if not np.isfinite(scores).all():
            raise SupervoxError("a score is not finite: the frames are unlike the model's own")
        if not self.calibrations:
            return scores.mean(axis=-1)
        return self.calibrations[condition].ratios(scores, enrolment, test)
