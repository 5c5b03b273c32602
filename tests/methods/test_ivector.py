import numpy as np
import plain_gmm
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from supervox import SupervoxError
from supervox.methods import plda
from supervox.methods.ivector import Ivector

BETWEEN = np.array([[4, 1, 0], [1, 2, 0], [0, 0, 0.3]])
WITHIN = np.array([[1, -0.4, 0.2], [-0.4, 1.5, 0], [0.2, 0, 0.8]])


def labelled(speakers):
    random = np.random.default_rng(0)
    labels = np.repeat(range(speakers), random.integers(1, 5, speakers))
    centres = random.multivariate_normal([5, 0, -2], BETWEEN, speakers)
    return centres[labels] + random.multivariate_normal(np.zeros(3), WITHIN, len(labels)), labels


def covariances(model):
    back = np.linalg.inv(model["axes"])
    return back.T @ np.diag(model["spreads"]) @ back, back.T @ back


def test_plda_recovers_both_covariances():
    between, within = covariances(plda.train(*labelled(5000), 1e-9))
    assert_allclose(between, BETWEEN, atol=0.15)
    assert_allclose(within, WITHIN, atol=0.06)


@pytest.mark.parametrize("count", [1, 4])
def test_plda_scores_are_dense_log_likelihood_ratios(count):
    vectors, labels = labelled(30)
    model = plda.train(vectors, labels, 0.1)
    between, within = covariances(model)

    def one_speaker(rows):
        n = len(rows)
        covariance = np.kron(np.ones((n, n)), between) + np.kron(np.eye(n), within)
        return multivariate_normal.logpdf((rows - model["centre"]).ravel(), cov=covariance)

    own, tests = vectors[:count], vectors[4:9]
    expected = [
        one_speaker(np.vstack([own, test])) - one_speaker(own) - one_speaker(test[None])
        for test in tests
    ]
    found = plda.score(model, own.mean(axis=0)[None], np.array([count]), tests)
    assert_allclose(found[0], expected, atol=1e-9)


def test_lda_matches_scikit_learn():
    random, labels = np.random.default_rng(1), np.repeat(range(8), 5)
    vectors = (random.normal(0, 2, (8, 5))[labels] + random.normal(size=(40, 5))) @ random.random(
        (5, 5)
    )
    axes, _ = plda.diagonalise(vectors, labels, 0)
    peer = LinearDiscriminantAnalysis(solver="eigen").fit(vectors, labels).scalings_
    assert subspace_angles(axes[:, :2], peer[:, :2]).max() < 1e-6


@pytest.fixture(scope="module")
def data():
    """Speakers and sessions vary along three and two directions of the supervector space."""
    random = np.random.default_rng(2)
    ubm = plain_gmm.random_gmm(random, 8, 5, spread=4)
    directions = 0.3 * random.standard_normal((8, 5, 5))
    speakers = [
        [
            plain_gmm.draw(random, ubm, 300, directions @ [*voice, *random.standard_normal(2)])
            for _ in range(4)
        ]
        for voice in random.standard_normal((70, 3))
    ]
    return ubm, directions / np.sqrt(ubm.variances)[:, :, None], speakers


def test_the_extractor_spans_the_variability_and_gives_posterior_means(data):
    ubm, directions, speakers = data
    singles = [own[:1] for own in speakers]
    method = plain_gmm.trained(
        Ivector, ubm, singles, rank=5, iterations=10, lda=0, scoring="cosine"
    )
    basis = np.concatenate(method.parameters["loadings"][:, :, :-1])
    assert subspace_angles(basis, np.concatenate(directions)).max() < 0.25

    counts, first, _ = plain_gmm.statistics(ubm, speakers[0][1])
    whitened = ((first - counts[:, None] * ubm.means) / np.sqrt(ubm.variances)).ravel()
    precision = np.eye(5) + basis.T @ np.diag(np.repeat(counts, 5)) @ basis
    vector = np.linalg.solve(precision, basis.T @ whitened) - method.parameters["centre"]
    found = method.vectors(plain_gmm.summarised(method, speakers[0][1:2]))[0]
    assert_allclose(found, vector / np.linalg.norm(vector), atol=1e-3)


def test_lda_and_plda_remove_the_sessions_that_a_plain_cosine_sees(data):
    ubm, _, speakers = data

    def disorder(**settings):
        method = plain_gmm.trained(Ivector, ubm, speakers[:50], rank=5, **settings)
        unseen = speakers[50:]
        scores = plain_gmm.scores(method, [own[:2] for own in unseen], [own[3] for own in unseen])
        return np.mean(scores[~np.eye(20, dtype=bool)] > scores.diagonal()[:, None])

    plain = disorder(lda=0, scoring="cosine")
    assert disorder(lda=3, scoring="cosine") < plain / 2
    assert disorder(lda=0, scoring="plda") < plain / 2


def test_plda_needs_a_speaker_with_two_recordings(data):
    ubm, _, speakers = data
    with pytest.raises(SupervoxError, match="no speaker has two recordings"):
        plain_gmm.trained(Ivector, ubm, [own[:1] for own in speakers], rank=2, scoring="plda")
