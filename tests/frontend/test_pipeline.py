import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from supervox import SupervoxError
from supervox.corpus.audio import read_audio
from supervox.frontend import pipeline, tracks
from supervox.frontend.pipeline import Source
from supervox.frontend.settings import Cepstra
from supervox.synthetic import speak


def analyse(samples, *sources, rate=16000):
    return pipeline.analyse(
        read_audio((samples, rate)), dict.fromkeys(pipeline.BANDWIDTHS, sources)
    )


def same(first, second):
    return pipeline.same_sound(first.speech.sketch, np.frombuffer(second.speech.sketch, "u1")[None])


def test_each_front_end_keeps_the_speech_at_its_own_rate_and_shift():
    samples = np.pad(speak(0, seconds=2), 16000)
    sources = [Source(Cepstra(), 16000), Source(Cepstra(shift_ms=20, window_ms=30), 8000)]
    analysis = analyse(samples, *sources)
    assert 1 < analysis.speech.seconds < 2.1
    for source in sources:
        seconds = len(analysis.statics[source]) * source.settings.shift_ms / 1000
        assert seconds == pytest.approx(analysis.speech.seconds, abs=0.15)
        assert np.abs(analysis.statics[source]).max(axis=1).min() > 0.1, "silence was kept"


def test_rasta_starts_at_rest_on_the_speech_and_sees_the_pauses_as_early_deltas_do():
    samples = speak(1, seconds=2)
    every, spoken = Cepstra(detect_speech=False), Cepstra()
    filtered = Cepstra(rasta=True, rasta_pole=0.9, early_deltas=2)
    sources = [Source(each, 16000) for each in (every, spoken, filtered)]
    whole, speech, smooth = map(analyse(samples, *sources).statics.get, sources)
    kept = (whole[:, None] == speech).all(axis=2).any(axis=1)
    assert len(speech) == kept.sum() < len(whole)
    centred = np.pad(whole - speech.mean(axis=0), ((0, 2), (0, 0)), "edge")
    undelayed = lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -0.9], centred, axis=0)[2:]
    assert_allclose(smooth, tracks.with_deltas(undelayed, 2)[kept], atol=1e-3)


@pytest.mark.parametrize("rate", [8000, 16000])
def test_a_sketch_knows_a_sound_at_any_level_and_in_slight_noise(rate):
    samples = speak(2, seconds=2, rate=rate)
    noise = np.random.default_rng(0).normal(0, 0.02 * samples.std(), len(samples))
    assert same(analyse(samples, rate=rate), analyse(0.1 * (samples + noise) + 0.01, rate=rate))


def test_sketches_tell_takes_of_one_session_apart():
    takes = [analyse(speak(3, take=take, seconds=2)) for take in range(5)]
    assert not any(same(*pair) for pair in itertools.combinations(takes, 2))


def test_ready_made_frames_pass_through():
    source, frames = Source(Cepstra(), 0), np.arange(12.0).reshape(4, 3)
    analysis = pipeline.from_frames(frames, "x", {pipeline.FRAMES: [source]})
    assert_array_equal(analysis.statics[source], frames)


@pytest.mark.parametrize("frames", [[1.0], np.empty((0, 3)), [[np.nan]], [[1e30]]])
def test_bad_frames_are_named(frames):
    with pytest.raises(SupervoxError, match=r"^odd\.npy: frames must be finite"):
        pipeline.from_frames(frames, "odd.npy", {})


def test_a_long_recording_gives_the_same_cepstra_through_the_disk(monkeypatch):
    samples, source = speak(0, seconds=4), Source(Cepstra(detect_speech=False), 16000)
    whole = analyse(samples, source).statics[source]
    monkeypatch.setattr(pipeline, "_CHUNK_SECONDS", 1)
    spilled = analyse(samples, source).statics[source]
    # The two frames that straddle each cut are lost.
    kept = np.arange(len(whole)) % 100 < 98
    assert spilled.dtype == np.float16
    assert_allclose(spilled, whole[kept], rtol=1e-3, atol=1e-3)
