"""scikit-learn estimators over sequences: X is a list of arrays, each (frames, dimensions).

They run the same code as the systems of the same names, in memory. Parameters are named as in
recipes, with sizes that suit small data sets.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from supervox import compute
from supervox.compute.arrays import Arrays, join
from supervox.compute.cache import Cache
from supervox.gmm.em import UbmSettings, train_ubm
from supervox.methods.background import Background, Excerpt
from supervox.methods.base import Method
from supervox.methods.glds import Glds
from supervox.methods.ivector import Ivector
from supervox.methods.psk import Psk
from supervox.methods.supervector_svm import SupervectorSvm

__all__ = ["GldsTransformer", "IvectorTransformer", "PskClassifier", "SupervectorTransformer"]

Sequences = Iterable[ArrayLike]
Seed = int | np.random.RandomState | None


def _sequences(X: Sequences, dimensions: int | None = None) -> list[np.ndarray]:
    sequences: list[np.ndarray] = []
    for index, item in enumerate(X):
        if np.ndim(item) != 2:
            raise ValueError(f"X[{index}] must be an array of shape (frames, dimensions)")
        frames = check_array(item, dtype=np.float32, order="C", input_name=f"X[{index}]")
        dimensions = dimensions or frames.shape[1]
        if frames.shape[1] != dimensions:
            raise ValueError(f"X[{index}] has {frames.shape[1]} dimensions, not {dimensions}")
        sequences.append(frames)
    if not sequences:
        raise ValueError("X holds no sequences")
    return sequences


def _settings(kind: Any, values: Mapping[str, Any]) -> Any:
    """Those of the values that `kind` has, checked as in a recipe. Grids give NumPy's numbers."""
    own = {k: np.asarray(v).tolist() for k, v in values.items() if k in kind.__struct_fields__}
    try:
        return msgspec.convert(own, kind)
    except msgspec.ValidationError as error:
        raise ValueError(f"invalid parameter: {error}".replace("$.", "")) from error


class _SequenceEstimator(BaseEstimator):
    _kind: ClassVar[type[Method]]
    _fixed: ClassVar[dict[str, Any]] = {}  # settings that are not parameters

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _start(
        self, sequences: Sequence[np.ndarray], labels: np.ndarray
    ) -> tuple[Method, Background, int]:
        """Train the UBM; gives the method without its parameters, its background and a seed."""
        check_consistent_length(sequences, labels)
        values = self.get_params() | self._fixed
        settings = _settings(self._kind.Settings, values)
        seed = int(check_random_state(values.get("random_state", 0)).randint(2**31 - 1))
        speakers = np.unique(labels, return_inverse=True)[1]
        excerpts = [
            Excerpt(str(row), sequences[row].view, len(sequences[row]), int(speakers[row]))
            for row in np.argsort(speakers, kind="stable")
        ]
        background, ubm = Background(excerpts, Cache()), None
        if self._kind.uses_ubm:
            sizes = _settings(UbmSettings, {"gaussians": self.gaussians})
            ubm = self.ubm_ = train_ubm(
                *background.frame_shards(sizes.max_frames, seed), sizes, background.cache
            )
        self.dimensions_ = sequences[0].shape[1]
        blank = self._kind(settings, ubm, {})
        return blank, replace(background, summariser=blank.summariser()), seed

    def _trained(self, blank: Method, background: Background, seed: int) -> Method:
        ubm = self.ubm_ if blank.uses_ubm else None
        return self._kind(blank.settings, ubm, blank.train(background, seed))

    def _apply(self, function: Any, X: Sequences) -> np.ndarray:
        """`function(summaries)` gives a row for each sequence."""
        sequences = _sequences(X, self.dimensions_)
        with compute.here(), compute.using():
            run = partial(_summarise_then, self.method_, function)
            return np.concatenate(list(compute.each(run, compute.batches(sequences, 32))))


def _summarise_then(method: Method, function: Any, sequences: Sequence[np.ndarray]) -> np.ndarray:
    return function(join([method.summariser()(frames) for frames in sequences]))


class _Expansion(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _SequenceEstimator):
    _supervised: ClassVar[str] = ""  # the parameter that needs y unless it is 0

    def fit(self, X: Sequences, y: ArrayLike | None = None) -> Self:
        sequences = _sequences(X)
        labels = np.arange(len(sequences))
        if self.get_params().get(self._supervised):
            if y is None or len(np.unique(y)) == len(sequences):
                raise ValueError(f"{self._supervised} needs y, with several sequences in a class")
            labels = column_or_1d(y)
        with compute.here(), compute.using():
            self.method_ = self._trained(*self._start(sequences, labels))
        self.method_.parameters.pop("negatives", None)  # only an SVM would use them
        self._n_features_out = self.transform(sequences[:1]).shape[1]
        return self

    def transform(self, X: Sequences) -> np.ndarray:
        """(sequences, features)"""
        check_is_fitted(self, "method_")
        return np.asarray(self._apply(self.method_.vectors, X), np.float32)


class GldsTransformer(_Expansion):
    """The mean of every monomial up to `order`, each scaled to a mean square of 1."""

    _kind = Glds

    def __init__(self, order: int = 3) -> None:
        self.order = order


class SupervectorTransformer(_Expansion):
    """MAP-adapted means, less the `nap_rank` directions that vary most within a class."""

    _kind, _supervised = SupervectorSvm, "nap_rank"
    _fixed: ClassVar = {"negatives": 1}

    def __init__(
        self,
        gaussians: int = 64,
        *,
        relevance: float = 16.0,
        nap_rank: int = 0,
        unit_length: bool = False,
        random_state: Seed = 0,
    ) -> None:
        self.gaussians = gaussians
        self.relevance = relevance
        self.nap_rank = nap_rank
        self.unit_length = unit_length
        self.random_state = random_state


class IvectorTransformer(_Expansion):
    """Centred i-vectors of unit length; with `lda`, projected to that many dimensions."""

    _kind, _supervised = Ivector, "lda"
    _fixed: ClassVar = {"scoring": "cosine"}

    def __init__(
        self,
        gaussians: int = 64,
        *,
        rank: int = 50,
        iterations: int = 5,
        lda: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.gaussians = gaussians
        self.rank = rank
        self.iterations = iterations
        self.lda = lda
        self.random_state = random_state


class PskClassifier(ClassifierMixin, _SequenceEstimator):
    """The probabilistic sequence kernel: for each class, its own basis and SVM against the rest."""

    _kind = Psk

    def __init__(
        self,
        gaussians: int = 64,
        *,
        relevance: float = 4.0,
        penalty: float = 100.0,
        selected: int = 10,
        random_state: Seed = 0,
    ) -> None:
        self.gaussians = gaussians
        self.relevance = relevance
        self.penalty = penalty
        self.selected = selected
        self.random_state = random_state

    def fit(self, X: Sequences, y: ArrayLike) -> Self:
        sequences, y = _sequences(X), column_or_1d(y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y needs at least two classes")
        with compute.here(), compute.using():
            blank, background, seed = self._start(sequences, labels)

            def enrol(label: int) -> Arrays:
                rest = self._trained(blank, replace(background, without=frozenset([label])), seed)
                own = np.flatnonzero(labels == label)
                return rest.enrol([join([blank.summariser()(sequences[row]) for row in own])])

            self.templates_ = join(list(compute.each(enrol, range(len(self.classes_)))))
        self.method_ = blank  # scoring needs the templates alone
        return self

    def _scores(self, X: Sequences) -> np.ndarray:
        check_is_fitted(self, "method_")
        return self._apply(lambda tests: self.method_.score(self.templates_, tests).T, X)

    def decision_function(self, X: Sequences) -> np.ndarray:
        """(sequences, classes); for two classes (sequences,), positive for the second."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Sequences) -> np.ndarray:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]
