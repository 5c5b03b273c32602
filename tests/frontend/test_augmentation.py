import numpy as np
import pytest
from numpy.testing import assert_array_equal

from supervox.corpus.audio import Audio
from supervox.frontend import pipeline
from supervox.frontend.augmentation import Augmentation, Copy, altered
from supervox.frontend.settings import Cepstra
from supervox.synthetic import speak


def test_the_recording_comes_first_and_no_copy_twice():
    assert Augmentation().copies == [Copy()]
    copies = Augmentation(speeds=(1.1, 1.0, 0.9, 1.1), channels=1).copies
    assert copies == [Copy(), Copy(channel=1), Copy(0.9), Copy(1.1)]


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("speed", [0.9, 1.1])
def test_speed_moves_every_frequency(speed, rate):
    tone = Audio(np.sin(2 * np.pi * 1000 * np.arange(16000, dtype="f4") / 16000), 16000, "tone")
    samples = altered(tone, rate, Copy(speed), b"")
    assert len(samples) == pytest.approx(rate / speed, abs=1)
    peak = np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)
    assert peak == pytest.approx(1000 * speed, abs=2)


@pytest.mark.parametrize("seed", range(6))
def test_a_channel_adds_an_echo_and_noise_but_no_delay(seed):
    click = np.zeros(32000, np.float32)
    click[8000] = 1
    heard = altered(Audio(click, 16000, "click"), 16000, Copy(channel=1), bytes([seed]))
    assert (heard.dtype, len(heard), np.abs(heard).argmax()) == (np.float32, 32000, 8000)
    noise, echo = heard[:7000].var(), heard[8200:8600].var()
    assert 14 < 10 * np.log10(heard.var() / noise) < 41
    assert echo > 2 * noise


def test_a_channel_depends_on_the_recording_and_its_number_alone():
    audio = Audio(speak(0, seconds=1), 16000, "voice")
    first, again, *others = (
        altered(audio, 16000, Copy(channel=number), seed)
        for number, seed in ((1, b"a"), (1, b"a"), (2, b"a"), (1, b"b"))
    )
    assert_array_equal(first, again)
    assert not any(np.allclose(first, other, atol=1e-3) for other in others)


def test_a_copy_keeps_the_same_stretches_of_speech():
    audio = Audio(np.pad(speak(0, seconds=2), (48000, 16000)), 16000, "voice")
    copies = Augmentation(speeds=(0.8, 1.25), channels=1).copies
    sources = [pipeline.Source(Cepstra(zeroth="c0"), 16000, copy) for copy in copies]
    statics = pipeline.analyse(audio, dict.fromkeys(pipeline.BANDWIDTHS, sources)).statics
    original = statics[sources[0]]
    for source in sources:
        assert len(statics[source]) * source.copy.speed == pytest.approx(len(original), rel=0.03)
        assert statics[source][:, 0].min() > original[:, 0].min() / 2, "silence was kept"
