import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.ndimage import correlate1d
from scipy.signal import lfilter
from scipy.special import ndtri
from scipy.stats import zscore

from supervox.frontend import tracks
from supervox.frontend.pipeline import finish
from supervox.frontend.settings import FrontEnd


def frames(count, dimensions=3):
    return np.random.default_rng(count).normal(2, 3, (count, dimensions)).astype(np.float32)


@pytest.mark.parametrize("count", [1, 4, 5, 200])
@pytest.mark.parametrize("pole", [0.94, 0.98])
def test_rasta_is_the_band_pass_filter_started_at_the_fifth_frame(count, pole):
    slopes = lfilter([0.2, 0.1, 0, -0.1, -0.2], 1, frames(count), axis=0)
    slopes[:4] = 0
    expected = lfilter([1], [1, -pole], slopes, axis=0)
    assert_allclose(tracks.rasta(frames(count), pole), expected, atol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 7, 50])
@pytest.mark.parametrize("order", [0, 1, 2])
def test_deltas_are_regressions_with_the_edges_repeated(count, order):
    slope = np.arange(-2, 3) / 10
    weights = [[1], slope, np.convolve(slope, slope)][: order + 1]
    expected = np.hstack([correlate1d(frames(count), w, axis=0, mode="nearest") for w in weights])
    assert_allclose(tracks.with_deltas(frames(count), order), expected, atol=1e-5)


@given(st.integers(1, 90), st.integers(1, 35), st.integers(3, 40))
def test_warping_gives_the_normal_quantile_of_each_rank(count, dimensions, window):
    values, width = frames(count, dimensions).round(), min(window, count)  # with ties
    for t, found in enumerate(tracks.warp(values, window)):
        start = np.clip(t - width // 2, 0, count - width)
        ranks = 1 + (values[start : start + width] < values[t]).sum(axis=0)
        assert_allclose(found, ndtri((ranks - 0.5) / width), atol=1e-6)


def test_normalisation_comes_before_the_deltas_and_leaves_its_input_alone():
    statics = frames(60) + np.float32(1000)
    expected = {
        "none": statics,
        "mean": statics - statics.mean(axis=0, dtype=float),
        "mean-variance": zscore(statics.astype(float)),
        "warp": tracks.warp(statics, 11),
    }
    statics.flags.writeable = False
    for name, normalised in expected.items():
        found = finish(statics, FrontEnd(normalise=name, warp_frames=11, deltas=1))
        assert found.dtype == np.float32
        assert_allclose(found, tracks.with_deltas(normalised, 1), atol=1e-4)


def test_a_constant_track_is_standardised_to_zero():
    assert not tracks.standardise(np.full((9, 2), 3.3, np.float32), variance=True).any()
