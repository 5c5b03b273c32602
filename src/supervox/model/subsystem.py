"""One front end, method and normalisation; with a branch for each gender if it has two UBMs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from supervox.compute.arrays import Arrays, join, nest, part, take
from supervox.errors import SupervoxError
from supervox.frontend.pipeline import finish
from supervox.gmm.mixture import GMM
from supervox.model.cohort import Cohort
from supervox.model.recipe import SubsystemRecipe

GENDERS = ("f", "m")


@dataclass(frozen=True)
class Subsystem:
    recipe: SubsystemRecipe
    dimensions: int
    branches: list[Cohort]  # each holds its trained method: one, or one for each of GENDERS

    @property
    def ubms(self) -> Arrays:
        if not self.recipe.method_class.uses_ubm:
            return {}
        return nest(
            {f"{i}/ubm": branch.method.ubm.arrays for i, branch in enumerate(self.branches)}
        )

    @property
    def arrays(self) -> Arrays:
        parts: dict[str, Arrays] = {}
        for index, branch in enumerate(self.branches):
            parts |= {f"{index}/method": branch.method.parameters, f"{index}/cohort": branch.arrays}
        return nest(parts) | self.ubms

    @classmethod
    def from_arrays(cls, recipe: SubsystemRecipe, dimensions: int, arrays: Arrays) -> "Subsystem":
        branches, kind = [], recipe.method_class
        for index in range(len(GENDERS) if recipe.ubm.by_gender else 1):
            ubm = GMM(**part(arrays, f"{index}/ubm")) if kind.uses_ubm else None
            method = kind(recipe.method_settings, ubm, part(arrays, f"{index}/method"))
            branches.append(Cohort(recipe.normalisation, method, part(arrays, f"{index}/cohort")))
        return cls(recipe, dimensions, branches)

    def frames(self, statics: np.ndarray) -> np.ndarray:
        frames = finish(statics, self.recipe.frontend)
        if frames.shape[1] != self.dimensions:
            raise SupervoxError(
                f"frames have {frames.shape[1]} dimensions, but the model's have {self.dimensions}"
            )
        return frames

    def summarise(self, statics: np.ndarray) -> Arrays:
        """All that enrolment needs of one recording, as a batch of one."""
        frames = self.frames(statics)
        summary = nest({i: b.method.summariser()(frames) for i, b in enumerate(self.branches)})
        if len(self.branches) > 1:
            fits = [branch.method.ubm.statistics(frames).log_likelihood for branch in self.branches]
            summary["fits"] = np.array([fits])
        return summary

    def enrol(self, speakers: Sequence[Arrays], genders: Sequence[str | None]) -> Arrays:
        """Each speaker joins the branch of their gender, or else of the better-fitting UBM."""
        chosen = np.zeros(len(speakers), np.int64)
        if len(self.branches) > 1:
            chosen[:] = [
                GENDERS.index(gender) if gender else speaker["fits"].sum(axis=0).argmax()
                for speaker, gender in zip(speakers, genders, strict=True)
            ]
        batches = []
        for index in np.unique(chosen):
            branch, members = self.branches[index], np.flatnonzero(chosen == index)
            templates = branch.method.enrol(
                [part(speakers[row], index) for row in members.tolist()]
            )
            batches.append(templates | branch.speaker_moments(templates))
        order = np.argsort(np.argsort(chosen, kind="stable"))
        return take(join(batches), order) | {"branch": chosen}

    def score(self, templates: Arrays, tests: Iterable[np.ndarray]) -> np.ndarray:
        """Normalised scores (speakers, tests), from each test's static cepstra."""
        frames = [self.frames(statics) for statics in tests]
        scores = np.empty((len(templates["branch"]), len(frames)))
        for index in np.unique(templates["branch"]):
            branch, own = self.branches[index], templates["branch"] == index
            summariser = branch.method.summariser(test=True)
            prepared = branch.method.prepare(join([summariser(each) for each in frames]))
            scores[own] = branch.score(templates if own.all() else take(templates, own), prepared)
        return scores

    def vectors(self, statics: np.ndarray) -> np.ndarray:
        """With a UBM for each gender, the recording is placed in both spaces, end to end."""
        frames, methods = self.frames(statics), (branch.method for branch in self.branches)
        return np.concatenate([each.vectors(each.summariser()(frames))[0] for each in methods])
