import kaldi_native_fbank as kaldi
import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from supervox import SupervoxError
from supervox.frontend.cepstra import cepstra, several_cepstra
from supervox.frontend.settings import Cepstra
from supervox.frontend.spectrum import power_spectra
from supervox.synthetic import speak


def plain_spectra(samples, window, shift, preemphasis):
    starts = range(0, len(samples) - len(window) + 1, shift)
    frames = np.array([samples[start : start + len(window)] for start in starts], float)
    frames -= frames.mean(axis=1, keepdims=True)
    emphasised = frames - preemphasis * np.column_stack([frames[:, 0], frames[:, :-1]])
    size = 2 ** int(np.ceil(np.log2(len(window))))
    return abs(np.fft.rfft(emphasised * window, size)[:, :-1]) ** 2, (frames**2).sum(axis=1)


@given(st.integers(8, 1100), st.integers(1, 300), st.integers(1, 1100), st.sampled_from([0, 0.97]))
def test_spectra_match_numpy(length, shift, count, preemphasis):
    samples = np.random.default_rng(0).normal(0.5, 1, length + count * shift - 1).astype("f4")
    window = np.hamming(length)
    blocks = list(power_spectra(samples, window, shift, preemphasis=preemphasis))
    power, energy = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    exact_power, exact_energy = plain_spectra(samples, window, shift, preemphasis)
    assert_allclose(power, exact_power, atol=1e-5 * exact_power.max())
    assert_allclose(energy, exact_energy, rtol=1e-4)


@pytest.mark.parametrize(
    ("rate", "window", "length", "filters", "high", "zeroth", "lifter"),
    [
        (16000, "povey", 25, 23, 0, "energy", 22),
        (8000, "hamming", 30, 24, -300, "c0", 0),
        (16000, "hamming", 20, 40, 7600, "none", 0),
    ],
)
def test_cepstra_match_kaldi(rate, window, length, filters, high, zeroth, lifter):
    samples = np.append(speak(0, seconds=1, rate=rate), np.zeros(800, np.float32))
    options = kaldi.MfccOptions()
    options.frame_opts.samp_freq, options.frame_opts.dither = rate, 0
    options.frame_opts.window_type, options.frame_opts.frame_length_ms = window, length
    options.mel_opts.num_bins, options.mel_opts.high_freq = filters, high
    options.use_energy, options.cepstral_lifter = zeroth == "energy", lifter
    peer = kaldi.OnlineMfcc(options)
    peer.accept_waveform(rate, (32768 * samples).tolist())
    peer.input_finished()
    expected = np.array([peer.get_frame(t) for t in range(peer.num_frames_ready)])

    own = {"window": window, "filters": filters, "zeroth": zeroth, "lifter": lifter}
    settings = Cepstra(window_ms=length, shift_ms=10, low_hz=20, high_hz=high, cepstra=12, **own)
    assert_allclose(
        cepstra(samples, rate, settings), expected[:, int(zeroth == "none") :], atol=5e-3
    )


def test_linear_cepstra_use_triangles_evenly_spaced_in_hertz():
    samples = speak(1, seconds=1, rate=8000)
    band = {"low_hz": 300, "high_hz": 3400, "filters": 20, "cepstra": 15, "window": "hann"}
    settings = Cepstra(scale="linear", window_ms=25, shift_ms=10, preemphasis=0.9, **band)
    power, _ = plain_spectra(samples, np.hanning(200), 80, 0.9)
    edges, hertz = np.linspace(300, 3400, 22), np.arange(128) * 8000 / 256
    triangles = np.array([np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(20)])
    expected = scipy.fft.dct(np.log(power @ triangles.T), norm="ortho")[:, 1:16]
    assert_allclose(cepstra(samples, 8000, settings), expected, atol=1e-3)


@pytest.mark.parametrize(("samples", "frames"), [(0, 0), (399, 0), (400, 1), (16000, 98)])
def test_only_whole_windows_give_frames(samples, frames):
    settings = Cepstra(window_ms=25, shift_ms=10)
    assert len(cepstra(np.zeros(samples, np.float32), 16000, settings)) == frames


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [({"high_hz": 7000}, "high_hz"), ({"filters": 200}, "filters"), ({"low_hz": 4000}, "low_hz")],
)
def test_filters_that_do_not_fit_the_rate_are_refused(settings, remedy):
    with pytest.raises(SupervoxError, match=f"frontend.{remedy}"):
        cepstra(np.zeros(8000, np.float32), 8000, Cepstra(**settings))


def test_front_ends_that_share_spectra_give_what_each_gives_alone():
    samples = np.random.default_rng(0).standard_normal(90_000, np.float32)
    changes = {}, {"scale": "linear", "zeroth": "energy"}, {"window": "hann"}, {"preemphasis": 0.5}
    wanted = [Cepstra(**each) for each in changes]
    for settings, together in several_cepstra(samples, 16000, wanted).items():
        np.testing.assert_array_equal(together, cepstra(samples, 16000, settings))
