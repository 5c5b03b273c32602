import numpy as np
import plain_gmm
import pytest
from numpy.testing import assert_allclose
from plain_gmm import draw, random_gmm
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from supervox import GMM
from supervox.gmm import em
from supervox.gmm.adaptation import adapt


def train(frames, **settings):
    background = plain_gmm.background([[part] for part in np.array_split(frames, 4)])
    return em.train_ubm(
        *background.frame_shards(0, 0), em.UbmSettings(**settings), background.cache
    )


def test_a_step_is_the_textbook_one_and_never_lowers_the_likelihood():
    random = np.random.default_rng(0)
    frames, gmm = draw(random, random_gmm(random, 6, 3), 2000), random_gmm(random, 5, 3, 0.5)
    history = []
    for _ in range(20):
        counts, first, second = plain_gmm.statistics(gmm, frames)
        gmm = em.maximise(gmm.statistics(frames), 1e-6)
        assert_allclose(gmm.weights, counts / 2000, atol=1e-4)
        assert_allclose(gmm.means, first / counts[:, None], atol=2e-3)
        assert_allclose(gmm.variances + gmm.means**2, second / counts[:, None], rtol=2e-3)
        history.append(plain_gmm.log_likelihoods(gmm, frames).mean())
    assert np.diff(history).min() > -1e-6
    assert history[-1] > history[0] + 0.1


def test_training_recovers_a_known_mixture():
    random = np.random.default_rng(1)
    means = [[-6, -4], [-6, 4], [6, -4], [6, 4]]
    truth = GMM([0.1, 0.2, 0.3, 0.4], means, random.uniform(0.5, 1.5, (4, 2)))
    found = train(draw(random, truth, 8000).astype(np.float32), gaussians=4, iterations=10)
    order = linear_sum_assignment(cdist(truth.means, found.means))[1]
    assert_allclose(found.weights[order], truth.weights, atol=0.02)
    assert_allclose(found.means[order], truth.means, atol=0.15)
    assert_allclose(found.variances[order], truth.variances, rtol=0.15)


@pytest.mark.parametrize("size", [1, 2, 3, 13])
def test_training_gives_the_size_asked_for(size):
    frames = np.random.default_rng(2).normal(5, 2, (900, 3)).astype(np.float32)
    gmm = train(frames, gaussians=size, iterations=2)
    assert gmm.size == size
    assert_allclose(gmm.weights @ gmm.means, frames.mean(axis=0), rtol=1e-3)


def test_splitting_keeps_the_mixtures_mean_and_variance():
    gmm = random_gmm(np.random.default_rng(3), 3, 4)
    grown = em.split(gmm, 11)
    assert grown.size == 11
    assert grown.weights.sum() == pytest.approx(1)
    assert_allclose(grown.weights @ grown.means, gmm.weights @ gmm.means)
    assert_allclose(*(g.weights @ (g.variances + g.means**2) for g in (grown, gmm)))


def test_a_gaussian_that_no_frame_reaches_is_revived_among_the_frames():
    frames = np.random.default_rng(4).standard_normal((500, 2))
    lost = GMM([0.5, 0.5], [[0, 0], [90, 90]], np.ones((2, 2)))
    revived = em.maximise(lost.statistics(frames), 0.01)
    assert revived.size == 2
    assert revived.statistics(frames).counts.min() > 100


def test_repeated_frames_and_a_constant_dimension_stop_at_the_variance_floor():
    frames = np.random.default_rng(5).standard_normal((1000, 3)).astype(np.float32)
    frames[::2], frames[:, 2] = 6, 7
    gmm = train(frames, gaussians=4, variance_floor=0.02)
    assert_allclose(gmm.variances.min(axis=0)[:2], 0.02 * frames.var(axis=0)[:2], rtol=1e-2)
    assert np.isfinite(gmm.statistics(frames).log_likelihood)


@pytest.mark.parametrize("weights", [False, True])
@pytest.mark.parametrize("variances", [False, True])
@pytest.mark.parametrize("count", [1, 400])
def test_map_blends_the_data_with_the_ubm(weights, variances, count):
    random = np.random.default_rng(6)
    ubm = random_gmm(random, 11, 4)
    frames = draw(random, ubm, count, 0.4)
    found = adapt(ubm, ubm.statistics(frames), 4, weights=weights, variances=variances)
    for name, expected in plain_gmm.adapted(ubm, frames, 4, weights, variances).arrays.items():
        assert_allclose(found.arrays[name], expected, rtol=2e-3, atol=1e-3)


def test_map_does_not_shrink_a_gaussian_to_a_repeated_frame():
    ubm = GMM([1], [[0]], [[2]])
    assert adapt(ubm, ubm.statistics(np.zeros((9999, 1))), 1e-6, variances=True).variances > 1e-3
