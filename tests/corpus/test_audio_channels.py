"""Which channel is used, and when the user must say."""

import numpy as np
import pytest
from audio_files import encode, voice
from hypothesis import given
from hypothesis import strategies as st

from supervox.corpus.audio import read_audio
from supervox.errors import SupervoxError

pytestmark = pytest.mark.filterwarnings("error")

ANN, BOB = voice(6, seed=1), voice(6, seed=2)
FIRST_HALF = np.arange(len(ANN)) < len(ANN) // 2
HISS = np.random.default_rng(0).normal(0, 0.002, len(ANN)).astype(np.float32)


def read(*channels, **options):
    return read_audio((np.stack(channels), 16000), **options).samples


@given(st.floats(0.05, 2), st.sampled_from([-1, 1]), st.integers(-300, 300))
def test_one_sound_on_two_channels_gives_one_of_them_unmixed(gain, sign, delay):
    other = sign * gain * np.roll(ANN, delay) + gain * HISS
    samples = read(ANN, other)
    assert np.array_equal(samples, ANN) or (gain > 1 and np.array_equal(samples, other))


@pytest.mark.parametrize(
    "idle",
    [0 * ANN, HISS, HISS / 10 + 0.5, HISS + 0.3 * np.sin(np.arange(len(ANN)) * np.pi / 160)],
    ids=["zeros", "hiss", "offset", "hum"],
)
def test_a_channel_without_sound_is_ignored(idle):
    np.testing.assert_array_equal(read(ANN, idle), ANN)
    np.testing.assert_array_equal(read(idle, ANN), ANN)


def test_a_channel_that_starts_late_is_found():
    late = np.r_[np.zeros(400_000, np.float32), ANN]
    np.testing.assert_array_equal(read(0 * late, 0 * late, late), late)


def test_silence_and_scraps_are_left_to_the_front_end():
    assert not read(0 * ANN, 0 * ANN).any()
    assert len(read(ANN[:100], BOB[:100])) == 100


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (ANN, BOB),
        (ANN, BOB / 50),
        (ANN * FIRST_HALF, BOB * ~FIRST_HALF),
        (np.where(FIRST_HALF, ANN, BOB / 4), np.where(FIRST_HALF, ANN / 4, BOB)),
        (np.where(FIRST_HALF, ANN, 0), np.where(FIRST_HALF, ANN, BOB)),
    ],
    ids=["at once", "one faint", "in turn", "each heard on both", "after a shared greeting"],
)
def test_two_people_are_never_mixed(left, right):
    with pytest.raises(SupervoxError, match=r"choose the channel \(1 or 2\)"):
        read(left, right)
    np.testing.assert_array_equal(read(left, right, channel=1), left)
    np.testing.assert_array_equal(read(left, right, channel=2), right)


def test_channels_are_judged_within_the_intervals():
    samples = read(ANN * FIRST_HALF, BOB * ~FIRST_HALF, intervals=((3, 6),))
    np.testing.assert_array_equal(samples, BOB[~FIRST_HALF])


def test_a_mono_file_answers_to_either_channel_of_a_call():
    np.testing.assert_array_equal(read(ANN, channel=2), ANN)
    for channel in (0, -1, 3, "1"):
        with pytest.raises(SupervoxError, match="there is no channel"):
            read(ANN, BOB, channel=channel)


@pytest.mark.parametrize(
    ("count", "muxer", "encoder"),
    [(8, "flac", "flac"), (16, "wav", "pcm_s16le")],
)
def test_files_of_many_channels(count, muxer, encoder):
    samples = np.zeros((16000, count))
    samples[:, 6] = ANN[:16000]
    data = encode(samples, muxer, encoder, 16000)
    np.testing.assert_allclose(read_audio(data).samples, ANN[:16000], atol=1e-4)
    assert not read_audio(data, channel=count).samples.any()
