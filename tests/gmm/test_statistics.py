import pickle

import numpy as np
import plain_gmm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from plain_gmm import draw, random_gmm
from sklearn.mixture import GaussianMixture

import supervox
from supervox import GMM, SupervoxError


def assert_exact(gmm, frames):
    """Errors are measured about each Gaussian's mean, in its deviations, for each frame."""
    found = gmm.statistics(frames)
    frames = np.asarray(frames, np.float64)
    posteriors = plain_gmm.softmax(plain_gmm.log_joint(gmm, frames), axis=1)
    standard = (frames[:, None] - gmm.means) / np.sqrt(gmm.variances)
    counts = found.counts[:, None]
    first = found.first - counts * gmm.means
    second = found.second - 2 * gmm.means * found.first + counts * gmm.means**2
    pairs = [
        (found.counts, posteriors.sum(axis=0), 1e-3),
        (first / np.sqrt(gmm.variances), np.einsum("tc,tcd->cd", posteriors, standard), 2e-3),
        (second / gmm.variances, np.einsum("tc,tcd->cd", posteriors, standard**2), 1e-2),
    ]
    for ours, exact, tolerance in pairs:
        assert np.abs(ours - exact).sum(axis=0).max() < tolerance * len(frames)
    exact = plain_gmm.log_likelihoods(gmm, frames).sum()
    assert found.log_likelihood == pytest.approx(exact, abs=1e-3 * len(frames))


@given(st.integers(1, 140), st.integers(1, 41), st.integers(1, 300))
def test_statistics_are_exact_at_any_size(size, dimensions, count):
    random = np.random.default_rng([size, dimensions, count])
    gmm = random_gmm(random, size, dimensions, spread=0.7)
    assert_exact(gmm, draw(random, gmm, count).astype(np.float32))


@pytest.mark.parametrize(
    ("centre", "scale", "dtype"),
    [
        (1e4, 1, np.float32),
        (1e4, 1, np.float64),
        (1e6, 1, np.float64),
        (0, [1e-6, 1e-3, 1, 1e3, 1e6], np.float32),
        ([0, -50, 1e3, 1e5, 1e8], [1e-6, 1e-2, 1, 1e3, 1e6], np.float32),
    ],
)
def test_statistics_are_exact_far_from_the_origin_and_badly_scaled(centre, scale, dtype):
    random = np.random.default_rng(0)
    unit = random_gmm(random, 21, 5)
    gmm = GMM(unit.weights, unit.means * scale + centre, unit.variances * np.square(scale))
    assert_exact(gmm, draw(random, gmm, 400).astype(dtype))


def test_an_outlier_goes_whole_to_its_nearest_gaussian():
    gmm = random_gmm(np.random.default_rng(0), 5, 3)
    frame = np.full((1, 3), 300.0)
    assert_allclose(gmm.statistics(frame).counts, plain_gmm.statistics(gmm, frame)[0], atol=1e-6)


def test_statistics_match_scikit_learn():
    random = np.random.default_rng(1)
    frames = draw(random, random_gmm(random, 6, 4), 1000)
    peer = GaussianMixture(6, covariance_type="diag", tol=0.1, random_state=0).fit(frames)
    found = GMM(peer.weights_, peer.means_, peer.covariances_).statistics(frames)
    assert_allclose(found.counts, peer.predict_proba(frames).sum(axis=0), rtol=1e-3)
    assert found.log_likelihood / 1000 == pytest.approx(peer.score(frames), abs=1e-4)


def test_the_layout_of_the_frames_does_not_matter_and_they_are_not_changed():
    random = np.random.default_rng(2)
    gmm, frames = random_gmm(random, 9, 4), random.integers(-3, 4, (50, 4))
    read_only = frames.astype(np.float32)
    read_only.flags.writeable = False
    expected = gmm.statistics(frames.astype(np.float32)).second
    strided = np.repeat(frames.astype(float), 2, axis=1)[:, ::2]
    for form in (frames, frames.tolist(), read_only, np.asfortranarray(read_only), strided):
        assert_allclose(gmm.statistics(form).second, expected, rtol=1e-4, atol=1e-4)
        assert_array_equal(form, frames)


def test_statistics_add_and_do_not_depend_on_the_threads():
    random = np.random.default_rng(3)
    gmm = random_gmm(random, 7, 3)
    frames = draw(random, gmm, 50_000).astype(np.float32)
    with supervox.using(jobs=1):
        alone = gmm.statistics(frames)
    with supervox.using(jobs=3):
        assert_array_equal(gmm.statistics(frames).second, alone.second)
    parts = gmm.statistics(frames[:777]) + gmm.statistics(frames[777:])
    assert_allclose(parts.second, alone.second, rtol=1e-4)
    assert parts.log_likelihood == pytest.approx(alone.log_likelihood)
    assert_exact(gmm, frames)


def test_no_frames_and_no_weight_give_no_counts():
    gmm = GMM([0, 1], [[0], [1]], [[1], [1]])
    assert_array_equal(gmm.statistics(np.empty((0, 1))).counts, [0, 0])
    assert_allclose(gmm.statistics([[0.0]]).counts, [0, 1])


def test_whitened_statistics_are_those_of_each_gaussians_standardised_frames():
    random = np.random.default_rng(4)
    gmm = random_gmm(random, 5, 3)
    frames = draw(random, gmm, 300, 0.3)
    counts, first, second = plain_gmm.statistics(gmm, frames)
    centred = first - counts[:, None] * gmm.means
    squares = second - 2 * first * gmm.means + counts[:, None] * gmm.means**2
    whitened = gmm.whitened(frames, 2)
    assert_allclose(whitened["first"], centred / np.sqrt(gmm.variances), atol=0.02)
    assert_allclose(whitened["second"], squares / gmm.variances, rtol=2e-3)
    assert_allclose(gmm.whitened(frames, 1)["first"], whitened["first"], atol=1e-4)
    back = gmm.unwhitened(whitened)
    assert_allclose(back.first, first, atol=0.02)
    assert_allclose(back.second, second, rtol=2e-3)


@pytest.mark.parametrize(
    "frames", [np.zeros(2), np.zeros((3, 5)), [[0, np.nan]], [[np.inf, 0]], [[0, -1e18]]]
)
def test_bad_frames_are_refused(frames):
    with pytest.raises(SupervoxError, match="frames must"):
        GMM([1], [[0, 0]], [[1, 1]]).statistics(frames)


@pytest.mark.parametrize(
    "parameters",
    [
        ([1, 1], [[0]], [[1]]),
        ([1], [0], [1]),
        ([1], [[0]], [[0]]),
        ([-1], [[0]], [[1]]),
        ([0], [[0]], [[1]]),
        ([1], [[np.nan]], [[1]]),
    ],
)
def test_bad_parameters_are_refused(parameters):
    with pytest.raises(SupervoxError, match="a GMM needs"):
        GMM(*parameters)


def test_a_pickle_carries_nothing_that_was_packed_for_this_processor():
    gmm = GMM([0.5, 0.5], [[0.0], [3.0]], [[1.0], [2.0]])
    counts = gmm.statistics([[1.0], [2.0]]).counts
    copy = pickle.loads(pickle.dumps(gmm))
    assert "panels" in vars(gmm).keys() - vars(copy).keys()
    np.testing.assert_array_equal(copy.statistics([[1.0], [2.0]]).counts, counts)
