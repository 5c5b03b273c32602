import pickle
from itertools import combinations_with_replacement

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from supervox.methods.psk import Psk
from supervox.sklearn import (
    GldsTransformer,
    IvectorTransformer,
    PskClassifier,
    SupervectorTransformer,
)

TRANSFORMERS = [GldsTransformer(2), SupervectorTransformer(4), IvectorTransformer(4, rank=4)]


def sequences(classes=3, each=12):
    """Every class moves the same four clusters a little, in its own way."""
    random = np.random.default_rng(0)
    centres = 4 * random.standard_normal((4, 3)) + 0.6 * random.standard_normal((classes, 4, 3))
    labels = np.tile(np.arange(classes), each)
    chosen = (centres[label, random.integers(4, size=random.integers(80, 160))] for label in labels)
    X = [means + random.standard_normal(means.shape) for means in chosen]
    return X, np.array(["oak", "ash", "elm"])[labels]


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_transformers_work_in_pipelines(transformer):
    pipeline = make_pipeline(transformer, StandardScaler(), LogisticRegression())
    assert cross_val_score(pipeline, *sequences(), cv=3).mean() > 0.9


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_transformers_need_no_labels_and_repeat_themselves(transformer, tmp_path, monkeypatch):
    monkeypatch.setenv("SUPERVOX_CACHE", str(tmp_path))
    X, y = sequences()
    fitted = clone(transformer).fit(X)
    vectors = fitted.transform(X)
    assert vectors.shape == (len(X), len(fitted.get_feature_names_out()))
    np.testing.assert_array_equal(clone(fitted).fit_transform(X, y), vectors)
    restored = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_allclose(restored.transform(X[5:6]), vectors[5:6], atol=1e-5)
    assert not list(tmp_path.iterdir())


def test_glds_is_the_scaled_mean_of_the_monomials():
    X, _ = sequences()

    def monomials(frames):
        terms = (t for n in range(3) for t in combinations_with_replacement(range(3), n))
        return np.column_stack([frames[:, list(term)].prod(axis=1) for term in terms])

    scale = np.sqrt(np.mean(monomials(np.concatenate(X)) ** 2, axis=0))
    expected = [monomials(frames).mean(axis=0) / scale for frames in X]
    np.testing.assert_allclose(GldsTransformer(2).fit_transform(X), expected, atol=1e-5)


def test_projections_use_the_labels():
    X, y = sequences()
    lda, nap = IvectorTransformer(4, rank=4, lda=2), SupervectorTransformer(4, nap_rank=2)
    assert lda.fit_transform(X, y).shape == (len(X), 2)
    assert np.linalg.matrix_rank(nap.fit_transform(X, y), tol=1e-4) == 4 * 3 - 2
    for transformer in (lda, nap):
        with pytest.raises(ValueError, match="needs y"):
            transformer.fit(X)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_classifier(classes):
    X, y = sequences(classes)
    assert cross_val_score(PskClassifier(4), X, y, cv=3).mean() > 0.9
    fitted = pickle.loads(pickle.dumps(PskClassifier(4).fit(X, y)))
    scores = fitted.decision_function(X)
    assert scores.shape == ((len(X),) if classes == 2 else (len(X), classes))
    best = (scores > 0).astype(int) if classes == 2 else scores.argmax(axis=1)
    np.testing.assert_array_equal(fitted.classes_[best], fitted.predict(X))


def test_no_class_is_among_its_own_negatives(monkeypatch):
    X, y = sequences()
    seen, enrol = [], Psk.enrol

    def watched(self, speakers):
        groups = speakers[0]["frames"], self.parameters["background"]
        seen.append([sorted(map(len, group)) for group in groups])
        return enrol(self, speakers)

    monkeypatch.setattr(Psk, "enrol", watched)
    PskClassifier(4).fit(X, y)
    lengths = np.array([len(frames) for frames in X])
    expected = [[sorted(lengths[y == name]), sorted(lengths[y != name])] for name in set(y)]
    assert sorted(seen) == sorted(expected)


def test_grid_search_takes_numpy_values_and_one_array():
    X, y = sequences(2)
    search = GridSearchCV(
        PskClassifier(), {"gaussians": np.array([2, 4])}, scoring="roc_auc", error_score="raise"
    )
    assert search.fit(np.stack([frames[:80] for frames in X]), y).best_score_ > 0.9


def test_bad_input_is_refused_as_scikit_learn_does():
    X, y = sequences()
    with pytest.raises(NotFittedError):
        PskClassifier().predict(X)
    for estimator, data, labels, cause in [
        (GldsTransformer(), X[0], None, "shape"),
        (GldsTransformer(), [], None, "no sequences"),
        (GldsTransformer(), [X[0], X[1][:, :2]], None, "2 dimensions"),
        (GldsTransformer(), [X[0] * np.nan], None, "NaN"),
        (GldsTransformer(0), X, None, "order"),
        (PskClassifier(4), X, y[1:], "inconsistent"),
        (PskClassifier(4), X, ["oak"] * len(X), "two classes"),
    ]:
        with pytest.raises(ValueError, match=cause):
            estimator.fit(data, labels)
