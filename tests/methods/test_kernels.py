"""GMM-UBM and the three SVM methods against the equations of Lee et al."""

import math

import numpy as np
import plain_gmm
import plain_kernels
import pytest
from numpy.testing import assert_allclose
from plain_gmm import random_gmm, scores, trained, voices
from scipy.linalg import subspace_angles
from scipy.special import logsumexp
from sklearn.preprocessing import normalize

from supervox import SupervoxError
from supervox.methods.glds import Glds, mean_monomials
from supervox.methods.gmm_ubm import GmmUbm
from supervox.methods.psk import Psk
from supervox.methods.supervector_svm import SupervectorSvm, nuisance_directions
from supervox.methods.svm import Negatives

RANDOM = np.random.default_rng(0)
UBM = random_gmm(RANDOM, 13, 4, spread=1.0)
BACKGROUND = voices(RANDOM, UBM, 12, 3)
NEGATIVES = [frames for recordings in BACKGROUND for frames in recordings]
# More speakers than vector lanes, with one to three recordings each.
_VOICES = voices(RANDOM, UBM, 18, 4)
SPEAKERS = [recordings[: 1 + index % 3] for index, recordings in enumerate(_VOICES)]
# The last two tests have one frame, and several blocks of frames.
TESTS = [_VOICES[0][3], _VOICES[17][3], _VOICES[5][3][:1], plain_gmm.draw(RANDOM, UBM, 2600)]


@pytest.mark.parametrize("selected", [0, 1, 5])
@pytest.mark.parametrize(("weights", "variances"), [(False, False), (True, False), (True, True)])
def test_gmm_ubm_is_the_log_likelihood_ratio_for_each_frame(selected, weights, variances):
    settings = {"selected": selected, "adapt_weights": weights, "adapt_variances": variances}
    found = scores(trained(GmmUbm, UBM, BACKGROUND, relevance=8, **settings), SPEAKERS, TESTS)
    for index in (0, 4, 17):
        speaker = plain_gmm.adapted(UBM, np.vstack(SPEAKERS[index]), 8, weights, variances)
        for score, frames in zip(found[index], TESTS, strict=True):
            mask = plain_gmm.unselected(UBM, frames, selected)
            own, shared = (
                logsumexp(plain_gmm.log_joint(g, frames) + mask, 1) for g in (speaker, UBM)
            )
            assert score == pytest.approx(np.mean(own - shared), abs=3e-4)


@pytest.mark.parametrize("selected", [0, 4])
@pytest.mark.parametrize("classifier", ["svm", "inner-product", "least-squares"])
def test_psk_follows_steps_2_to_6(classifier, selected):
    method = trained(Psk, UBM, BACKGROUND, classifier=classifier, selected=selected)
    kept = [method.background_frames(index) for index in range(len(NEGATIVES))]
    found = scores(method, SPEAKERS, TESTS)
    for index in (0, 4, 15, 16, 17):
        expected = plain_kernels.psk_scores(UBM, SPEAKERS[index], kept, TESTS, method.settings)
        assert_allclose(found[index], expected, rtol=2e-3, atol=2e-3)


def test_psk_loses_almost_nothing_by_storing_its_background_in_bytes():
    method = trained(Psk, UBM, BACKGROUND, selected=0, negatives=0, background_frames=0)
    expected = [
        plain_kernels.psk_scores(UBM, own, NEGATIVES, TESTS[:2], method.settings)
        for own in SPEAKERS[:4]
    ]
    assert_allclose(scores(method, SPEAKERS[:4], TESTS[:2]), expected, atol=0.02)


def test_psk_caps_its_background_and_keeps_no_order_of_frames():
    ramps = [[np.linspace([-2] * 4, [2] * 4, 200, dtype=np.float32) + s / 99] for s in range(6)]
    kept = trained(Psk, UBM, ramps, negatives=4, background_frames=400).parameters["background"]
    assert list(map(len, kept)) == [100] * 4
    for frames in kept:
        assert abs(np.corrcoef(frames[:, 0], np.arange(100))[0, 1]) < 0.4


@pytest.mark.parametrize(
    ("dimensions", "order", "count"),
    [(1, 1, 1), (1, 4, 17), (5, 1, 193), (5, 2, 1), (5, 3, 400), (7, 4, 50), (36, 3, 20)],
)
def test_the_glds_expansion_is_the_mean_of_every_monomial(dimensions, order, count):
    frames = np.random.default_rng(1).standard_normal((count, dimensions), np.float32)
    found = mean_monomials(frames, order)
    assert len(found) == math.comb(dimensions + order, order)
    assert len(found) == 9139 or dimensions != 36
    expected = plain_kernels.monomials(frames, order).mean(axis=0)
    assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_too_many_monomials_are_refused():
    with pytest.raises(SupervoxError, match=r"lower method\.order"):
        mean_monomials(np.zeros((5, 60), np.float32), 8)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_glds_is_an_svm_on_monomials_with_a_diagonal_correlation(order):
    method = trained(Glds, None, BACKGROUND, order=order, penalty=10)
    expected = [
        plain_kernels.glds_scores(own, NEGATIVES, TESTS, method.settings) for own in SPEAKERS[:3]
    ]
    assert_allclose(scores(method, SPEAKERS[:3], TESTS), expected, rtol=0.01, atol=0.01)


def within_speaker_axes(vectors, speakers, rank):
    scatter = sum(
        np.cov(vectors[speakers == s].T, bias=True) * sum(speakers == s) for s in {*speakers}
    )
    return np.linalg.eigh(scatter)[1][:, ::-1][:, :rank]


@pytest.mark.parametrize("rank", [0, 5])
@pytest.mark.parametrize("unit_length", [False, True])
def test_the_supervector_svm_is_an_svm_on_projected_map_means(rank, unit_length):
    scale = normalize if unit_length else np.asarray

    def supervectors(recordings):
        means = np.array([plain_gmm.adapted(UBM, frames, 8).means for frames in recordings])
        moves = (means - UBM.means) * np.sqrt(UBM.weights[:, None] / UBM.variances)
        return scale(moves.reshape(len(recordings), -1))

    axes = within_speaker_axes(supervectors(NEGATIVES), np.repeat(range(12), 3), rank)
    negatives, tests, *speakers = (
        scale(supervectors(recordings) @ (np.eye(len(axes)) - axes @ axes.T))
        for recordings in (NEGATIVES, TESTS, *SPEAKERS[:3])
    )
    expected = [plain_kernels.svm_scores(own, negatives, tests, 50) for own in speakers]
    settings = {"relevance": 8, "nap_rank": rank, "penalty": 50, "unit_length": unit_length}
    method = trained(SupervectorSvm, UBM, BACKGROUND, **settings)
    assert_allclose(scores(method, SPEAKERS[:3], TESTS), expected, atol=5e-3)


def test_nap_finds_the_channels_not_the_speakers_and_no_more_than_the_data_spans():
    random, speakers = np.random.default_rng(2), np.repeat(range(10), 3)
    channels = random.standard_normal((2, 80))
    vectors = 9 * random.standard_normal((10, 80))[speakers]
    vectors += random.standard_normal((30, 2)) @ channels
    found = nuisance_directions(vectors.astype(np.float32), speakers, 40)
    assert_allclose(found @ found.T, np.eye(2), atol=1e-4)
    assert subspace_angles(found.T, channels.T).max() < 1e-3


def test_nap_needs_a_speaker_with_two_recordings():
    with pytest.raises(SupervoxError, match="no speaker has two recordings"):
        trained(SupervectorSvm, UBM, [own[:1] for own in BACKGROUND], nap_rank=2)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-4, 0), (1e3, 1e5)])
def test_the_svms_margin_is_hard_at_any_scale(scale, shift):
    vectors = (scale * np.random.default_rng(3).standard_normal((42, 60)) + shift).astype("f4")
    planes = Negatives(vectors[2:]).separate([vectors[:1], vectors[:2]], 100)
    outputs = planes["weights"].astype(float) @ vectors.T + planes["bias"][:, None]
    assert_allclose([outputs[0, 0], outputs[1, :2].min()], 1, atol=2e-3)
    assert_allclose(outputs[:, 2:].max(axis=1), -1, atol=2e-3)
