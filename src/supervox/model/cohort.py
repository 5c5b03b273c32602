"""The impostors that normalise one method's scores."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from supervox.compute import quantised
from supervox.compute.arrays import Arrays, join, nest, part, ragged, size, take
from supervox.errors import SupervoxError
from supervox.methods.background import Background
from supervox.methods.base import Method
from supervox.methods.summaries import Summariser
from supervox.scoring.normalisation import Normalisation, z_norm

FEWEST_SPEAKERS = 3
# Only these arrays enter scores through long dot products, and so can bear quantising.
_SUPERVECTORS = ("/offset", "/vector", "/first")


def enrol_each(method: Method, summaries: Arrays) -> Arrays:
    return method.enrol([take(summaries, slice(row, row + 1)) for row in range(size(summaries))])


def _in_roles(makers: dict[str, Callable[[Arrays], Arrays]], summaries: Arrays) -> Arrays:
    return nest({role: make(summaries) for role, make in makers.items()})


@dataclass(frozen=True)
class Cohort:
    """`arrays` holds the members' "speakers", "templates", "tests" and z-norm "moments"."""

    settings: Normalisation
    method: Method
    arrays: Arrays

    @classmethod
    def build(
        cls,
        settings: Normalisation,
        method: Method,
        background: Background,
        seed: int,
        filler: "Cohort | None" = None,
    ) -> "Cohort":
        """From a sample of the background, made up to size with the members of `filler`."""
        if settings.kind == "none":
            return cls(settings, method, {})
        rows = background.sample(settings.cohort, seed)
        members = {"speakers": background.speakers[rows]}
        if not filler and len(np.unique(members["speakers"])) < FEWEST_SPEAKERS:
            raise SupervoxError(
                f"a cohort needs at least {FEWEST_SPEAKERS} speakers; add some, "
                "or set normalisation.kind=none"
            )
        roles: dict[Summariser, dict[str, Callable[[Arrays], Arrays]]] = defaultdict(dict)
        if settings.by_test or method.symmetric:
            roles[method.summariser()]["templates"] = partial(enrol_each, method)
        if settings.by_speaker and not method.symmetric:
            roles[method.summariser(test=True)]["tests"] = method.prepare
        for summariser, makers in roles.items():  # most methods need only one pass for both
            heard = replace(background, summariser=summariser)
            members |= join(list(heard.map(partial(_in_roles, makers), rows)))
        # Frames in their order would give away the words, and no score depends on it.
        random = np.random.default_rng(seed)
        for name, array in members.items():
            if array.dtype == object:
                members[name] = ragged([random.permutation(frames) for frames in array])
        if filler and len(rows) < settings.cohort:
            old = {name: filler._members[name] for name in members}
            old["speakers"] = old["speakers"] - old["speakers"].max() - 1  # apart from the new
            chosen = random.permutation(size(old))[: settings.cohort - len(rows)]
            members = join([members, take(old, np.sort(chosen))])
        supervectors = {n: a for n, a in members.items() if n.endswith(_SUPERVECTORS)}
        kept = {name: array for name, array in members.items() if name not in supervectors}
        cohort = cls(settings, method, kept | quantised.pack(supervectors, settings.bits))
        if settings.kind != "zt":
            return cohort
        scores = method.score(cohort._templates, cohort._tests)
        scores[members["speakers"][:, None] == members["speakers"]] = -np.inf
        return cls(settings, method, cohort.arrays | {"moments": settings.moments(scores)})

    @cached_property
    def _members(self) -> Arrays:
        return quantised.unpack(self.arrays)

    @property
    def _templates(self) -> Arrays:
        return part(self._members, "templates")

    @property
    def _tests(self) -> Arrays:
        return self._templates if self.method.symmetric else part(self._members, "tests")

    def speaker_moments(self, templates: Arrays) -> Arrays:
        """What joins a batch of templates at enrolment."""
        if not self.settings.by_speaker:
            return {}
        return {"moments": self.settings.moments(self.method.score(templates, self._tests))}

    def score(self, templates: Arrays, tests: Arrays) -> np.ndarray:
        """Normalised scores of templates that carry their `speaker_moments`."""
        test_moments = None
        if self.settings.by_test:
            impostors = self.method.score(self._templates, tests)
            if self.settings.kind == "zt":
                impostors = z_norm(impostors, self.arrays["moments"])
            test_moments = self.settings.moments(impostors.T)
        scores = self.method.score(templates, tests).astype(np.float64)
        return self.settings.apply(scores, templates.get("moments"), test_moments)
