import numpy as np
import plain_gmm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from plain_gmm import draw, random_gmm
from scipy.special import log_softmax

from supervox import GMM
from supervox.gmm import selection


def assert_best_are_chosen(ubm, frames, keep):
    blocks = list(selection.select(ubm, frames, keep))
    chosen = np.concatenate([block.chosen for block in blocks])
    exact = plain_gmm.log_joint(ubm, frames)
    assert chosen.shape == (len(frames), min(keep or ubm.size, ubm.size))
    assert np.diff(np.sort(chosen, axis=1), axis=1).all(), "a Gaussian was chosen twice"
    values = np.take_along_axis(exact, chosen, axis=1)
    assert_allclose(np.sort(values), np.sort(exact)[:, -chosen.shape[1] :], atol=1e-3)
    log_posteriors = np.concatenate([block.log_posteriors for block in blocks])
    assert_allclose(log_posteriors, log_softmax(values, axis=1), atol=1e-3)


@given(st.integers(1, 200), st.integers(0, 40), st.integers(1, 700))
def test_the_best_gaussians_are_chosen(size, keep, count):
    random = np.random.default_rng([size, keep, count])
    ubm = random_gmm(random, size, 5)
    assert_best_are_chosen(ubm, draw(random, ubm, count), keep)


@pytest.mark.parametrize("distinct", [1, 3, 16])
@pytest.mark.parametrize("keep", [1, 5, 16, 17, 47])
def test_ties_give_different_gaussians(distinct, keep):
    random = np.random.default_rng(0)
    means = np.tile(random.standard_normal((distinct, 2)), (48 // distinct, 1))
    ubm = GMM(np.full(48, 1 / 48), means, np.ones((48, 2)))
    assert_best_are_chosen(ubm, draw(random, ubm, 30), keep)


@pytest.mark.parametrize("count", [1, 6, 61])
def test_adapted_densities_are_each_speakers_over_the_ubms(count):
    random = np.random.default_rng(1)
    ubm = random_gmm(random, 19, 3)
    speakers = [plain_gmm.adapted(ubm, draw(random, ubm, 90, 0.5), 4, True, True) for _ in range(3)]
    frames = draw(random, ubm, count)
    tile = selection.tile(np.stack([selection.difference(ubm, speaker) for speaker in speakers]))
    (block,) = selection.select(ubm, frames, 4)
    densities, totals = selection.adapted_densities(block, tile)
    for lane, speaker in enumerate(speakers):
        own, shared = (
            np.exp(np.take_along_axis(plain_gmm.log_joint(gmm, frames), block.chosen, axis=1))
            for gmm in (speaker, ubm)
        )
        expected = own / shared.sum(axis=1, keepdims=True)
        assert_allclose(densities[:, :, lane], expected, rtol=1e-3)
        assert_allclose(totals[:, lane], expected.sum(axis=1), rtol=1e-3)
