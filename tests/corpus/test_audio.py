"""Sources, intervals and limits."""

import io
import math
import os
import pickle
import tracemalloc

import numpy as np
import pytest
import soxr
from audio_files import FORMATS, ShortenWriter, encode, voice, voice_file
from hypothesis import given
from hypothesis import strategies as st

from supervox.corpus.audio import TooLongError, read_audio
from supervox.errors import SupervoxError

pytestmark = pytest.mark.filterwarnings("error")


class CountingFile(io.BytesIO):
    bytes_read = 0

    def read(self, size=-1):
        data = super().read(size)
        self.bytes_read += len(data)
        return data


def test_every_kind_of_source_gives_the_same_samples(tmp_path):
    data, path = voice_file("wav", 1), tmp_path / "ann.wav"
    path.write_bytes(data)
    expected = read_audio(data)
    assert (expected.rate, expected.seconds, expected.name) == (16000, 1, "audio")
    assert expected.samples.dtype == np.float32
    assert expected.samples.flags.c_contiguous
    just_written = io.BytesIO()
    just_written.write(data)
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    with path.open("rb") as file, os.fdopen(reader, "rb") as pipe:
        for source in (path, str(path), file, just_written, pipe, bytearray(data), expected):
            np.testing.assert_array_equal(read_audio(source).samples, expected.samples)
        assert read_audio(file).name == read_audio(path).name == str(path)
        assert not file.closed
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(expected)).samples, expected.samples)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("u1", 2**7, 128),
        (">i2", 2**15, 0),
        ("i4", 2**31, 0),
        ("i4", 2**23, 0),
        ("i8", 2**15, 0),
        ("f8", 1, 0),
        ("f4", 2**15, 0),
    ],
)
def test_arrays_of_any_type_and_orientation_reach_full_scale(dtype, scale, offset):
    sound = voice(1)
    mono = (sound.astype(float) * scale + offset).astype(dtype)
    before = mono.copy()
    for array in (mono, mono[None], mono[:, None], np.stack([mono, mono]), np.c_[mono, mono]):
        np.testing.assert_allclose(read_audio((array, 16000)).samples, sound, atol=0.008)
    np.testing.assert_array_equal(mono, before)


@pytest.mark.parametrize(("rate", "expected"), [(6000, 8000), (11025, 8000), (44100, 16000)])
def test_resampling_in_blocks_equals_resampling_at_once(rate, expected):
    sound = np.random.default_rng(0).uniform(-0.3, 0.3, 600_000).astype(np.float32)
    audio = read_audio((sound, rate))
    assert audio.rate == expected
    np.testing.assert_allclose(audio.samples, soxr.resample(sound, rate, expected), atol=1e-5)
    assert audio.at(expected) is audio.samples
    assert len(audio.at(2 * expected)) == 2 * len(audio.samples)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty file"),
        ((np.zeros(0), 8000), "empty file"),
        (voice_file("wav")[:78], "not audio"),
        (b"<html>Not found</html>", "not audio"),
        (np.zeros(100), "not audio"),
        (io.StringIO("text"), "not audio"),
        ((np.zeros((2, 2, 100)), 8000), "not audio"),
        ((np.zeros(100, complex), 8000), "not audio"),
        ((np.array([0, np.nan]), 8000), "samples are not finite"),
        ((np.array([0, -1e300]), 44100), "samples are not finite"),
        ((np.zeros(100), 16), "sample rate is 16 Hz"),
        ((np.zeros(100), 10**7), "sample rate"),
        ((np.zeros((100, 40)), 8000), "40 channels"),
        ("no/such/file.wav", "cannot be read"),
        (".", "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_sources_are_refused_by_name_and_cause(source, cause):
    with pytest.raises(SupervoxError, match=f"^mine: .*{cause}"):
        read_audio(source, name="mine")


RAMP = np.linspace(-1, 1, 70 * 8000, dtype=np.float32)


@given(st.lists(st.tuples(st.integers(0, len(RAMP) - 1), st.integers(1, 300_000)), min_size=1))
def test_intervals_select_what_a_mask_would(spans):
    mask = np.zeros(len(RAMP), bool)
    for start, length in spans:
        mask[start : start + length] = True
    intervals = tuple((start / 8000, (start + length) / 8000) for start, length in spans)
    np.testing.assert_array_equal(read_audio((RAMP, 8000), intervals=intervals).samples, RAMP[mask])


@pytest.mark.parametrize("suffix", FORMATS)
def test_intervals_of_a_file_are_those_of_its_whole_sound(suffix):
    data = voice_file(suffix, 7)
    whole = read_audio(data)
    part = read_audio(data, intervals=((6.2, math.inf), (4.4, 5)))
    first, second = (whole.samples[round(t * whole.rate) :] for t in (4.4, 6.2))
    expected = np.r_[first[: round(0.6 * whole.rate)], second]
    assert len(part.samples) == len(expected)
    if FORMATS[suffix][1] in ("pcm_s16le", "flac", "alac", "pcm_mulaw"):
        np.testing.assert_array_equal(part.samples, expected)
    assert np.std(part.samples - expected) < 0.03 * np.std(expected)
    with pytest.raises(SupervoxError, match="after the recording's end"):
        read_audio(data, intervals=((500, 501),))


@pytest.mark.parametrize(("muxer", "encoder"), [("wav", "pcm_s16le"), ("flac", "flac")])
def test_a_short_segment_reads_little_of_a_long_file(muxer, encoder):
    data = encode(np.random.default_rng(0).uniform(-1, 1, 8000 * 400), muxer, encoder, 8000)
    file = CountingFile(data)
    segment = read_audio(file, intervals=((301.5, 303),)).samples
    np.testing.assert_array_equal(segment, read_audio(data).samples[2_412_000:2_424_000])
    assert file.bytes_read < len(data) / 5


def test_labels_may_overrun_the_end_a_little():
    source = (RAMP[:16000], 8000)
    assert read_audio(source, intervals=((1, 9),)).seconds == 1
    assert read_audio(source, intervals=((0, 1), (2.2, 2.4))).seconds == 1
    for intervals in (((0, 1), (50, 60)), ((2.2, 2.4),), ((2, 1),), ((-1, 1),), ((0, math.nan),)):
        with pytest.raises(SupervoxError, match="interval"):
            read_audio(source, intervals=intervals)


def test_the_limit_on_length_can_be_set_and_raised(monkeypatch):
    data = voice_file("flac", 5)
    assert read_audio(data, max_seconds=5).seconds == 5
    assert read_audio(data, max_seconds=2, intervals=((0, 1),)).seconds == 1
    for source in (data, (voice(5), 16000), read_audio(data)):
        with pytest.raises(TooLongError, match="the limit is 4 seconds"):
            read_audio(source, max_seconds=4)
    monkeypatch.setenv("SUPERVOX_MAX_HOURS", "0.001")
    with pytest.raises(TooLongError, match="SUPERVOX_MAX_HOURS"):
        read_audio(data)
    monkeypatch.setenv("SUPERVOX_MAX_HOURS", "many")
    with pytest.raises(SupervoxError, match="positive number"):
        read_audio(data)


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_small_file_that_unpacks_to_much_is_refused_before_it_is_decoded():
    honest = encode(np.zeros(4000 * 3600, np.float32), "flac", "flac", 4000)
    lying = honest[:22] + (4000).to_bytes(4) + honest[26:]
    days = ShortenWriter(8, 1, 65535)
    for _ in range(30_000):
        days.unsigned(8, 2)

    def refuse(data, max_seconds):
        with pytest.raises(TooLongError):
            read_audio(data, max_seconds=max_seconds, intervals=((0, 1e9),))

    refuse(days.sphere(count=8000), 1)  # compiling is not to be measured
    for data in (honest, lying, days.sphere(count=8000)):
        assert peak_bytes(lambda data=data: refuse(data, 3000)) < 20e6


def test_only_one_channel_is_held_in_memory():
    second = np.c_[np.zeros(16000), voice(1) * 30000].astype(np.int16)
    stereo = np.tile(second, (900, 1))
    assert peak_bytes(lambda: read_audio((stereo, 16000))) < 1.15 * 4 * len(stereo) + 20e6
