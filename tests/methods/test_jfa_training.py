"""EM for the channels with the speakers known, and then the whole of training."""

from dataclasses import replace
from functools import cache

import dense_factors as dense
import numpy as np
import plain_gmm
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import norm

from supervox import GMM, SupervoxError, SupervoxWarning
from supervox.methods import subspace
from supervox.methods.jfa import Jfa, JfaSettings, training

UNGUARDED = JfaSettings(ridge=1e-9, variance_prior=1e-9)
SIZE = 8
SHAPE = (SIZE, 4)
# So far apart that every frame's Gaussian is known.
UBM = GMM(np.full(SIZE, 1 / SIZE), 20.0 * np.arange(SIZE)[:, None] * np.ones(4), np.ones(SHAPE))


def basis(space):
    return np.concatenate(space.loadings[:, :, :-1])


def offset(space):
    return space.loadings[:, :, -1].ravel()


def assert_same_covariance(found, truth, error):
    """u is known only up to a rotation, which u uᵀ does not see."""
    found, truth = (basis(space) @ basis(space).T for space in (found, truth))
    assert np.linalg.norm(found - truth) <= error * np.linalg.norm(truth)


@pytest.mark.parametrize(("components", "rank"), [(1, 2), (3, 0), (3, 2)])
def test_em_never_lowers_the_dense_likelihood(components, rank):
    random = np.random.default_rng(0)
    truth, factors = (dense.random_factors(random, (3, 2), components, rank) for _ in range(2))
    recordings = [dense.draw(random, truth, 12) for _ in range(120)]
    centred, history = dense.statistics(recordings, 3), []
    for _ in range(25):
        sums = training.expect_channels(factors, centred)
        history.append(sums.objective)
        last, factors = factors, training.maximise_channels(factors, sums, UNGUARDED)
    assert np.diff(history).min() > -1e-3
    assert history[-1] > history[0] + 20
    exact = sum(
        np.logaddexp.reduce(dense.log_joint(last, r)) - norm.logpdf(r.frames).sum()
        for r in recordings
    )
    assert history[-1] == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("with_offset", [False, True])
def test_one_step_is_maximum_likelihood_and_then_minimum_divergence(with_offset):
    random = np.random.default_rng(1)
    factors = dense.random_factors(random, (3, 2), 1 + with_offset, 2)
    sums = dense.statistics([dense.draw(random, factors, 15) for _ in range(20)], 3)
    shares, posterior = random.random(20), factors.channels[0].posterior(sums)
    found = subspace.maximise(
        subspace.accumulate(sums, posterior, shares), offset=with_offset, ridge=0
    )

    means = np.column_stack([posterior.means, np.ones(20)])[:, : 2 + with_offset]
    moments = np.einsum("hi,hj->hij", means, means)
    moments[:, :2, :2] += posterior.covariances
    mean = np.average(posterior.means, axis=0, weights=shares) * with_offset
    scatter = np.average(moments[:, :2, :2], axis=0, weights=shares) - np.outer(mean, mean)
    for c in range(3):
        cross = np.einsum("h,hd,hi->di", shares, sums["first"][:, c], means)
        solved = cross @ np.linalg.inv(np.tensordot(shares * sums["counts"][:, c], moments, 1))
        left = shares @ sums["second"][:, c] - np.diag(solved @ cross.T)
        assert_allclose(found.variances[c], left / (shares @ sums["counts"][:, c]), rtol=1e-4)
        u, o = solved[:, :2], solved[:, 2:].sum(axis=1)
        expected = np.column_stack([u @ np.linalg.cholesky(scatter), o + u @ mean])
        assert_allclose(found.loadings[c], expected, atol=1e-4)


def test_a_starved_component_is_replaced_by_a_split():
    random = np.random.default_rng(2)
    factors = dense.random_factors(random, SHAPE, 3, 1)
    centred = dense.statistics([dense.draw(random, factors, 60) for _ in range(40)], SIZE)
    factors.channels[1].loadings[:, :, -1] = 50
    factors = replace(factors, channels=[subspace.Subspace(**c.arrays) for c in factors.channels])
    for hard in (False, True):
        sums = training.expect_channels(factors, centred, hard=hard)
        alive = training.maximise_channels(factors, sums, JfaSettings())
        assert len(alive.channels) == 2
        mended = training.split(alive, 3, UBM.weights, 0)
        assert mended.weights.sum() == pytest.approx(1)
        assert min(c.recordings for c in training.expect_channels(mended, centred).components) > 2


def test_a_gaussian_that_no_frame_reaches_stays_the_ubms():
    random = np.random.default_rng(3)
    recordings = [dense.draw(random, dense.random_factors(random, (3, 2), 1, 1), 9) for _ in "abcd"]
    factors = dense.random_factors(random, (4, 2), 1, 1)
    sums = training.expect_channels(factors, dense.statistics(recordings, 4))
    (channel,) = training.maximise_channels(factors, sums, JfaSettings()).channels
    assert_allclose(channel.loadings[3], 0)
    assert_allclose(channel.variances[3], 1)


def speakers_from(truth, speakers, sessions, frames=200, seed=4):
    random, result = np.random.default_rng(seed), []
    for _ in range(speakers):
        speaker = dense.draw_speaker(random, truth)
        drawn = [dense.draw(random, truth, frames, speaker) for _ in range(sessions)]
        result.append([(r.frames + UBM.means[r.gaussians]).astype(np.float32) for r in drawn])
    return result


def train(speakers, **settings):
    fixed = {"eigenvoices": 0, "relevance": 16, "iterations": 8, "learn_variances": True}
    return plain_gmm.trained(Jfa, UBM, speakers, **fixed | settings).factors


@cache
def known_mixture(rank):
    truth = dense.random_factors(np.random.default_rng(5), SHAPE, 2, rank, apart=0.8)
    truth.diagonal[:], truth.weights[:] = 0.25, [0.3, 0.7]
    # An offset that all channels share belongs to m: no data can tell it from the speakers'.
    first, second = (channel.loadings[:, :, -1] for channel in truth.channels)
    second[:] = first * -0.3 / 0.7
    return truth, speakers_from(truth, 40, 12)


@pytest.mark.parametrize(("rank", "assignment"), [(2, "soft"), (2, "hard"), (0, "soft")])
def test_training_recovers_a_known_mixture(rank, assignment):
    truth, speakers = known_mixture(rank)
    found = train(speakers, components=2, rank=rank, assignment=assignment)
    offsets = [[offset(channel) for channel in each.channels] for each in (truth, found)]
    order = linear_sum_assignment(cdist(*offsets))[1]
    assert_allclose(found.weights[order], truth.weights, atol=0.05)
    for p, channel in zip(order, truth.channels, strict=True):
        error = np.linalg.norm(offset(found.channels[p]) - offset(channel))
        assert error < 0.1 * np.linalg.norm(np.subtract(*offsets[0]))
        assert_allclose(found.channels[p].variances, channel.variances, rtol=0.15)
        assert_same_covariance(found.channels[p], channel, 0.3)


def test_the_mixture_beats_one_component_of_twice_the_rank_on_fresh_data():
    truth, speakers = known_mixture(2)
    random = np.random.default_rng(6)
    fresh = dense.statistics([dense.draw(random, truth, 200) for _ in range(100)], SIZE)
    mixture, single = train(speakers, components=2, rank=2), train(speakers, components=1, rank=4)
    best, mixed, plain = (
        training.expect_channels(f, fresh).objective for f in (truth, mixture, single)
    )
    assert plain + (best - plain) / 2 < mixed < best


def test_one_component_recovers_its_subspace_and_has_no_offset():
    truth = dense.random_factors(np.random.default_rng(7), SHAPE, 1, 2)
    truth.diagonal[:] = 0.25
    (found,) = train(speakers_from(truth, 40, 8), components=1, rank=2).channels
    assert_same_covariance(found, truth.channels[0], 0.25)
    assert not offset(found).any()


def test_the_diagonal_is_learned():
    truth = dense.random_factors(np.random.default_rng(8), SHAPE, 1, 0)
    found = train(speakers_from(truth, 200, 2), components=1, rank=0, learn_diagonal=True)
    assert_allclose(abs(found.diagonal), truth.diagonal, rtol=0.2)


def test_eigenvoices_are_learned_apart_from_the_channels():
    truth = dense.random_factors(np.random.default_rng(9), SHAPE, 1, 2, eigenvoices=2)
    truth.diagonal[:] = 0.25
    found = train(speakers_from(truth, 150, 4), components=1, rank=2, eigenvoices=2)
    assert_same_covariance(found.voices, truth.voices, 0.3)
    assert_same_covariance(found.channels[0], truth.channels[0], 0.3)


@pytest.mark.parametrize("assignment", ["soft", "hard"])
def test_training_survives_more_components_than_the_data_has(assignment):
    speakers = [own[:3] for own in known_mixture(2)[1][:5]]
    found = train(speakers, components=7, rank=2, assignment=assignment, iterations=3)
    assert len(found.channels) == 7
    assert found.weights.sum() == pytest.approx(1)
    assert all(np.isfinite(array).all() for array in found.arrays.values())


def test_speakers_with_one_recording_do_not_shape_the_channels():
    speakers = known_mixture(2)[1]
    alone = train(speakers[:5], components=1, rank=2)
    joined = train(speakers[:5] + [own[:1] for own in speakers[5:]], components=1, rank=2)
    assert_allclose(joined.channels[0].loadings, alone.channels[0].loadings, atol=1e-4)


def test_what_the_data_cannot_support_is_said():
    speakers = known_mixture(2)[1]
    with pytest.raises(SupervoxError, match="no speaker has two recordings"):
        train([own[:1] for own in speakers])
    few = [own[:2] for own in speakers[:3]]
    with pytest.raises(SupervoxError, match=r"lower method\.components"):
        train(few, components=4)
    with pytest.warns(SupervoxWarning, match=r"method\.rank=3"):
        assert train(few, components=1, rank=20).channels[0].rank == 3
