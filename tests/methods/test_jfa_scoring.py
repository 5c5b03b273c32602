"""Likelihoods, enrolment and scores on a tiny model, against dense Gaussians."""

import dense_factors as dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from plain_gmm import random_gmm
from scipy.special import logsumexp
from scipy.stats import norm

from supervox.methods.jfa import Jfa
from supervox.methods.jfa.enrolment import speaker_offsets

SIZE = 5
SHAPE = (SIZE, 3)
UBM = random_gmm(np.random.default_rng(0), *SHAPE)
models = pytest.mark.parametrize(("components", "rank"), [(1, 0), (1, 2), (3, 0), (3, 2)])


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that a tiny model goes through several blocks, as a real one does."""
    monkeypatch.setattr("supervox.methods.jfa.enrolment._BLOCK_VALUES", 30)
    monkeypatch.setattr("supervox.methods.jfa.scoring._BLOCK_VALUES", 30)
    monkeypatch.setattr("supervox.methods.subspace._GAUSSIANS_A_TASK", 2)


@pytest.fixture
def random():
    return np.random.default_rng(1)


def recordings_of(random, factors, lengths):
    speaker = dense.draw_speaker(random, factors)
    return [dense.draw(random, factors, length, speaker) for length in lengths]


def speaker_offset(factors, statistics):
    return speaker_offsets(factors, [statistics])[0]


def scores(factors, speakers, tests, **settings):
    method = Jfa(Jfa.Settings(**settings), UBM, factors.arrays)
    templates = method.enrol([dense.statistics(recordings, SIZE) for recordings in speakers])
    return method.score(templates, method.prepare(dense.statistics(tests, SIZE)))


def log_ratio(factors, enrolment, test, combine=np.max):
    speaker = dense.speaker_offset(factors, enrolment)
    own, shared = (combine(dense.log_joint(factors, test, s)) for s in (speaker, None))
    return (own - shared) / len(test.frames)


@models
def test_the_likelihood_is_that_of_a_dense_gaussian(random, components, rank):
    factors = dense.random_factors(random, SHAPE, components, rank)
    recordings = recordings_of(random, factors, [1, 3, 40])
    _, found = factors.posteriors(dense.statistics(recordings, SIZE))
    expected = [dense.log_joint(factors, r) - norm.logpdf(r.frames).sum() for r in recordings]
    assert_allclose(found, expected, atol=1e-4)


def test_the_channel_factors_have_the_dense_posterior(random):
    factors = dense.random_factors(random, SHAPE, 2, 3)
    channel, recording = factors.channels[1], dense.draw(random, factors, 12)
    mean, covariance = dense.session(channel, recording)
    basis = recording.spread(channel.loadings)[:, :-1]
    gain = basis.T @ np.linalg.inv(covariance)
    found = channel.posterior(dense.statistics([recording], SIZE))
    assert_allclose(found.means[0], gain @ (recording.frames.ravel() - mean), atol=1e-5)
    assert_allclose(found.covariances[0], np.eye(3) - gain @ basis, atol=1e-5)


@models
@pytest.mark.parametrize("eigenvoices", [0, 2])
@pytest.mark.parametrize("lengths", [[1], [30], [25, 2, 20, 30]])
def test_enrolment_is_the_dense_joint_solve(random, components, rank, eigenvoices, lengths):
    factors = dense.random_factors(random, SHAPE, components, rank, eigenvoices, apart=1.0)
    speaker = dense.draw_speaker(random, factors)
    recordings = [
        dense.draw(random, factors, n, speaker, i % components) for i, n in enumerate(lengths)
    ]
    chosen = {dense.log_joint(factors, recording).argmax() for recording in recordings}
    assert len(chosen) >= min(components, len(lengths), 2)
    found = speaker_offset(factors, dense.statistics(recordings, SIZE))
    assert_allclose(found, dense.speaker_offset(factors, recordings), atol=1e-4)


@pytest.mark.parametrize("rank", [0, 2])
def test_single_recordings_are_enrolled_alike_in_one_batch(random, rank):
    """The UBM's variances and a relevance factor allow a shorter way."""
    factors = dense.random_factors(random, SHAPE, 1, rank)
    factors.diagonal[:], factors.channels[0].variances[:] = 0.5, 1
    speakers = [recordings_of(random, factors, [length]) for length in (1, 8, 40)]
    found = speaker_offsets(factors, [dense.statistics(s, SIZE, second=False) for s in speakers])
    assert_allclose(found, [dense.speaker_offset(factors, own) for own in speakers], atol=1e-4)


def test_enrolment_without_a_channel_is_relevance_map(random):
    factors = dense.random_factors(random, SHAPE, 1, 0)
    factors.diagonal[:], factors.channels[0].variances[:] = 16**-0.5, 1
    sums = dense.statistics(recordings_of(random, factors, [30, 50]), SIZE)
    expected = sums["first"].sum(axis=0) / (sums["counts"].sum(axis=0) + 16)[:, None]
    assert_allclose(speaker_offset(factors, sums), expected, atol=1e-5)


def test_enrolment_from_very_many_recordings_is_near_the_exact_one_in_any_order(random):
    factors = dense.random_factors(random, SHAPE, 1, 2)
    recordings = recordings_of(random, factors, random.permutation(30) + 4)
    found = speaker_offset(factors, dense.statistics(recordings, SIZE))
    assert_allclose(
        speaker_offset(factors, dense.statistics(recordings[::-1], SIZE)), found, atol=0.05
    )
    exact = dense.speaker_offset(factors, recordings)
    assert np.linalg.norm(found - exact) < 0.2 * np.linalg.norm(exact)


@models
@pytest.mark.parametrize(("name", "combine"), [("max", np.max), ("sum", logsumexp)])
def test_integrated_scores_are_dense_log_likelihood_ratios(random, components, rank, name, combine):
    factors = dense.random_factors(random, SHAPE, components, rank, 1)
    speakers = [recordings_of(random, factors, lengths) for lengths in ([20], [9, 15], [30])]
    tests = [dense.draw(random, factors, length) for length in (1, 4, 8, 25)]
    found = scores(factors, speakers, tests, scoring="integrated", combine=name, reverse=False)
    expected = [[log_ratio(factors, own, test, combine) for test in tests] for own in speakers]
    assert_allclose(found, expected, atol=1e-4)


@models
def test_linear_scores_are_the_slope_of_the_likelihood_at_the_ubm(random, components, rank):
    factors = dense.random_factors(random, SHAPE, components, rank)
    enrolment, tests = (recordings_of(random, factors, n) for n in ([20], [2, 10, 30]))
    step = 1e-4 * dense.speaker_offset(factors, enrolment)
    expected = [
        (dense.log_joint(factors, test, step).max() - dense.log_joint(factors, test, -step).max())
        / (2e-4 * len(test.frames))
        for test in tests
    ]
    found = scores(factors, [enrolment], tests, scoring="linear", reverse=False)
    assert_allclose(found[0], expected, atol=1e-4)


def test_reversal_averages_the_two_roles(random):
    factors = dense.random_factors(random, SHAPE, 2, 2)
    first, *others = recordings_of(random, factors, [20, 9, 14])
    expected = [
        (log_ratio(factors, [first], r) + log_ratio(factors, [r], first)) / 2 for r in others
    ]
    found = scores(factors, [[first]], others, scoring="integrated", combine="max", reverse=True)
    assert_allclose(found[0], expected, atol=1e-4)


def test_cosine_scores_compare_the_two_sides_offsets(random):
    factors = dense.random_factors(random, SHAPE, 2, 2, 1)
    *enrolment, test = recordings_of(random, factors, [20, 9, 14])
    a, b = (dense.speaker_offset(factors, side).ravel() for side in (enrolment, [test]))
    found = scores(factors, [enrolment], [test], scoring="cosine")
    assert found[0, 0] == pytest.approx(a @ b / np.sqrt((a @ a) * (b @ b)), abs=1e-4)


def test_the_eigenvalues_are_those_of_u_u_transposed(random):
    factors, deviations = dense.random_factors(random, SHAPE, 1, 3), np.sqrt(UBM.variances)
    basis = np.concatenate(factors.channels[0].loadings[:, :, :-1]) * deviations.reshape(-1, 1)
    expected = np.linalg.eigvalsh(basis @ basis.T)[::-1][:3]
    assert_allclose(factors.eigenvalues(deviations)[0], expected, rtol=1e-5)
