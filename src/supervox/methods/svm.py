"""The back end of the three kernel methods: one linear SVM a speaker, against the background."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from supervox.compute.arrays import Arrays
from supervox.methods.base import Method
from supervox.settings import Count, Positive, Settings


class SvmSettings(Settings, frozen=True):
    # The kernel is scaled to a mean diagonal of 1, so this is a near-hard margin for any method.
    penalty: Positive = 100.0
    negatives: Count = 2000  # the most background recordings to keep; 0 for all


class Negatives:
    """Background vectors (N, dimensions), with the kernel block that all speakers share."""

    def __init__(self, vectors: np.ndarray) -> None:
        # Centring leaves an SVM with a bias unchanged, and keeps the float32 kernel accurate.
        self._centre = vectors.mean(axis=0, dtype=np.float32)
        self._vectors = vectors - self._centre
        self._kernel = self._vectors @ self._vectors.T
        self._scale = float(self._kernel.diagonal().mean()) or 1.0

    def separate(self, speakers: Sequence[np.ndarray], penalty: float) -> Arrays:
        """Each speaker's positive vectors → equation 17, folded into "weights" and a "bias"."""
        from sklearn import config_context
        from sklearn.svm import SVC

        count = len(self._vectors)
        positives = np.concatenate(speakers) - self._centre
        across = positives @ self._vectors.T
        negative_duals = np.zeros((len(speakers), count), np.float32)
        weights = np.empty((len(speakers), len(self._centre)), np.float32)
        bias = np.empty(len(speakers))
        kernel, start = np.empty((0, 0)), 0
        for index, own in enumerate(map(len, speakers)):
            rows, start = slice(start, start + own), start + own
            if len(kernel) != count + own:
                kernel = np.empty((count + own, count + own))
                np.divide(self._kernel, self._scale, out=kernel[:count, :count])
            kernel[count:, :count] = across[rows] / self._scale
            kernel[:count, count:] = kernel[count:, :count].T
            kernel[count:, count:] = positives[rows] @ positives[rows].T / self._scale
            with config_context(assume_finite=True, skip_parameter_validation=True):
                machine = SVC(kernel="precomputed", C=penalty, tol=1e-5, random_state=0)
                machine.fit(kernel, np.arange(count + own) >= count)
            duals = np.zeros(count + own, np.float32)
            duals[machine.support_] = machine.dual_coef_[0] / self._scale
            negative_duals[index], weights[index] = duals[:count], duals[count:] @ positives[rows]
            bias[index] = machine.intercept_[0]
        weights += negative_duals @ self._vectors
        return {"weights": weights, "bias": bias - weights.astype(np.float64) @ self._centre}


class FixedExpansionSvm(Method):
    """An SVM over `vectors` that are the same for every speaker."""

    uses_negatives = True

    @abstractmethod
    def vectors(self, summaries: Arrays) -> np.ndarray: ...

    @staticmethod
    def stored(negatives: np.ndarray) -> Arrays:
        """Half precision about the mean: far finer than recordings differ."""
        centre = negatives.mean(axis=0)
        return {"centre": centre, "negatives": (negatives - centre).astype(np.float16)}

    @cached_property
    def _negatives(self) -> Negatives:
        return Negatives(self.parameters["negatives"] + self.parameters["centre"])

    def enrol(self, speakers: Sequence[Arrays]) -> Arrays:
        positives = [self.vectors(recordings) for recordings in speakers]
        return self._negatives.separate(positives, self.settings.penalty)

    def prepare(self, summaries: Arrays) -> Arrays:
        return {"vector": self.vectors(summaries)}

    def score(self, templates: Arrays, tests: Arrays) -> np.ndarray:
        return templates["weights"] @ tests["vector"].T + templates["bias"][:, None]
