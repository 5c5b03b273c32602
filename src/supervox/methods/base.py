"""What every method provides. Summaries, templates and tests are batches of named arrays."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from supervox.compute.arrays import Arrays
from supervox.errors import SupervoxError
from supervox.gmm.mixture import GMM
from supervox.methods.background import Background
from supervox.methods.summaries import Summariser
from supervox.settings import Settings


class Method(ABC):
    """A trained method: its settings, its UBM if it uses one, and its own `parameters`."""

    Settings: ClassVar[type[Settings]]
    uses_ubm: ClassVar[bool] = True
    # Background recordings become an SVM's negatives, and so are no fair impostors for it.
    uses_negatives: ClassVar[bool] = False

    def __init__(self, settings: Any, ubm: GMM | None, parameters: Arrays) -> None:
        self.settings, self._ubm, self.parameters = settings, ubm, parameters

    @property
    def ubm(self) -> GMM:
        assert self._ubm is not None
        return self._ubm

    @property
    def symmetric(self) -> bool:
        """Whether a recording's template and its prepared test are the same arrays."""
        return False

    @abstractmethod
    def summariser(self, *, test: bool = False) -> Summariser:
        """What is kept of a recording's frames to enrol it, or to test it. Needs no parameters."""

    def train(self, background: Background, seed: int) -> Arrays:
        """Learn the parameters, from a background that is summarised as for enrolment."""
        return {}

    @abstractmethod
    def enrol(self, speakers: Sequence[Arrays]) -> Arrays:
        """The summaries of each speaker's recordings → a batch of templates."""

    def prepare(self, summaries: Arrays) -> Arrays:
        """Do all that depends on the test recordings alone."""
        return summaries

    @abstractmethod
    def score(self, templates: Arrays, tests: Arrays) -> np.ndarray:
        """Every template against every prepared test: (speakers, tests)."""

    def vectors(self, summaries: Arrays) -> np.ndarray:
        """One fixed-length vector for each recording."""
        raise SupervoxError("this system has no fixed-length vector that all speakers share")


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("nd,nd->n", vectors, vectors) + 1e-20)[:, None]
