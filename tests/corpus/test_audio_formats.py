"""Files as people save them, and as they get damaged."""

import csv
import io
import socket
import warnings
from contextlib import suppress

import av
import desphere.shorten
import numpy as np
import pytest
import soundfile
from audio_files import FORMATS, encode, mutate, random_shorten, voice, voice_file

from supervox.corpus.audio import opus, read_audio
from supervox.corpus.suffixes import AUDIO_SUFFIXES
from supervox.errors import SupervoxError, SupervoxWarning

pytestmark = pytest.mark.filterwarnings("error")


def likeness(audio, sound):
    """The correlation with `sound`, a function of the rate, allowing for a codec's delay."""
    expected = sound(audio.rate)
    size = 2 * len(expected)
    by_lag = np.fft.irfft(np.fft.rfft(audio.samples, size) * np.fft.rfft(expected, size).conj())
    return by_lag.max() / np.linalg.norm(audio.samples) / np.linalg.norm(expected)


def two_seconds(rate):
    return voice(2, rate)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("name", ["audio", "wrong.mp3"])
def test_the_content_decides_the_format(suffix, name):
    audio = read_audio(voice_file(suffix), name=name)
    assert audio.rate == (8000 if FORMATS[suffix][2] == 8000 else 16000)
    assert audio.seconds == pytest.approx(2, abs=0.07)
    assert likeness(audio, two_seconds) > 0.9
    assert audio.samples.std() == pytest.approx(voice(2).std(), rel=0.1)
    assert "." + suffix.rpartition(".")[2] in AUDIO_SUFFIXES


@pytest.mark.parametrize(
    ("name", "muxer", "encoder", "rate"),
    [
        ("call.ULAW", "mulaw", "pcm_mulaw", 8000),
        ("call.alaw", "alaw", "pcm_alaw", 8000),
        ("call.g722", "g722", "g722", 16000),
        ("call.sln", "s16le", "pcm_s16le", 8000),
        ("call.sln48", "s16le", "pcm_s16le", 48000),
        ("header-outranks.gsm", "wav", "pcm_s16le", 16000),
        ("header-outranks.ulaw", "flac", "flac", 16000),
    ],
)
def test_headerless_files_go_by_their_suffix(name, muxer, encoder, rate):
    audio = read_audio(encode(voice(2, rate), muxer, encoder, rate), name=name)
    assert audio.seconds == 2
    assert likeness(audio, two_seconds) > 0.99


def test_headerless_gsm():
    file = io.BytesIO()
    soundfile.write(file, voice(2, 8000), 8000, "GSM610", format="RAW")
    assert likeness(read_audio(file, name="call.gsm"), two_seconds) > 0.9


@pytest.mark.parametrize("muxer", ["mp4", "matroska", "mpegts", "avi"])
def test_a_video_gives_its_sound_track(muxer):
    audio = read_audio(encode(voice(2), muxer, "aac", 16000, video=True))
    assert likeness(audio, two_seconds) > 0.9
    with pytest.raises(SupervoxError, match="no sound track"):
        read_audio(encode(voice(1), muxer, None, 16000, video=True))


def test_tags_in_any_encoding_are_harmless():
    data = voice_file("wav")
    assert b"Lavf" in data
    assert read_audio(data.replace(b"Lavf", b"\xe9\xff\xfea")).seconds == 2


def test_padding_after_an_mp3_is_not_truncation():
    assert read_audio(voice_file("mp3") + bytes(3000)).seconds == pytest.approx(2, abs=0.1)


def test_joined_mp3_files_of_different_rates():
    options = {"write_xing": "0", "id3v2_version": "0"}
    parts = [encode(voice(2, r), "mp3", "libmp3lame", r, options=options) for r in (44100, 32000)]
    assert read_audio(b"".join(parts)).seconds == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("gain", [0, -6 * 256])
def test_opus_agrees_with_libsndfile_and_ffmpeg(rate, gain, monkeypatch):
    sound = np.c_[voice(1.51, rate, seed=1), voice(1.51, rate)]
    data = encode(sound, "ogg", "libopus", rate)
    if gain:  # Matroska has no checksum over the header that would need mending
        data = encode(sound, "webm", "libopus", rate)
        at = data.index(b"OpusHead") + 16
        data = data[:at] + gain.to_bytes(2, "little", signed=True) + data[at + 2 :]
    direct = read_audio(data, channel=2)
    if not gain and opus._library():
        reference = soundfile.read(io.BytesIO(data))[0][:, 1]
        np.testing.assert_allclose(direct.samples, reference, atol=0.003)
    monkeypatch.setattr(opus, "_library", lambda: None)
    general = read_audio(data, channel=2)
    assert general.seconds == direct.seconds
    assert likeness(direct, general.at) > 0.98
    assert direct.samples.std() == pytest.approx(general.samples.std(), rel=0.03)


@pytest.mark.parametrize(
    "suffix", [suffix for suffix in FORMATS if not suffix.endswith(("m4a", "caf"))]
)
def test_a_truncated_file_gives_its_start_and_a_warning(suffix):
    data = voice_file(suffix, 6)
    with pytest.warns(SupervoxWarning, match="^cut: .*truncated") as caught:
        audio = read_audio(data[: len(data) * 2 // 3], name="cut")
    assert len(caught) == 1
    assert 2.5 < audio.seconds < 4.6
    np.testing.assert_allclose(audio.samples[:16000], read_audio(data).samples[:16000], atol=1e-6)


def test_a_truncated_m4a_without_its_index_is_refused():
    with pytest.raises(SupervoxError, match="too damaged"):
        read_audio(voice_file("m4a")[:3000])


@pytest.mark.parametrize("size", [0, 0x7FFF_F024, 0x7FFF_FFFF, 0xFFFF_FFFF])
def test_a_streamed_wav_is_not_truncated(size):
    data, field = bytearray(voice_file("wav")), size.to_bytes(4, "little")
    at = data.index(b"data") + 4
    data[4:8] = data[at : at + 4] = field
    assert read_audio(data).seconds == 2


def by_ffmpeg(data):
    with av.open(io.BytesIO(data)) as container:
        return np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)]).T


def shortened_pair(data):
    return np.stack([read_audio(data, channel=c).samples for c in (1, 2)], axis=1) * 32768


@pytest.mark.parametrize(("seed", "shift"), [(0, 0), (1, 0), (2, 1), (3, 3), (4, 6)])
def test_shortened_ulaw_agrees_with_desphere(seed, shift):
    # Under a shift desphere rounds the running mean otherwise than FFmpeg, which we follow.
    writer = random_shorten(seed, kind=8, shift=shift, means=0 if shift else 4)
    codes, _, _ = desphere.shorten.decode(writer.stream())
    file = io.BytesIO(bytes(codes))
    expected, _ = soundfile.read(
        file, dtype="int16", samplerate=8000, channels=2, format="RAW", subtype="ULAW"
    )
    np.testing.assert_array_equal(shortened_pair(writer.sphere()), expected)


@pytest.mark.parametrize(("version", "shift"), [(1, 0), (1, 2), (2, 0), (2, 3)])
def test_shortened_pcm_agrees_with_ffmpeg(version, shift):
    data = random_shorten(0, kind=5, shift=shift, version=version).sphere("pcm")
    np.testing.assert_array_equal(shortened_pair(data), by_ffmpeg(data))


def test_shorten_carries_its_state_through_a_long_file():
    data = random_shorten(0, kind=5, shift=1, blocks=300, block=256).sphere("pcm")
    np.testing.assert_array_equal(shortened_pair(data), by_ffmpeg(data))


def test_truncated_shorten_gives_its_start():
    data = random_shorten(0, kind=8, channels=1).sphere()
    with pytest.warns(SupervoxWarning, match="truncated"):
        start = read_audio(data[:-100]).samples
    np.testing.assert_array_equal(start, read_audio(data).samples[: len(start)])


def test_nothing_outside_the_file_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.mp3").write_bytes(voice_file("mp3"))
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/private.mp3"
        scripts = {
            "local.m3u8": playlist.format("private.mp3"),
            "remote.m3u8": playlist.format(url),
            "script.wav": "ffconcat version 1.0\nfile private.mp3\n",
        }
        for name, text in scripts.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(SupervoxError, match="not audio"):
                read_audio(name)
        for path in (url, "file:private.mp3", "concat:private.mp3|private.mp3"):
            with pytest.raises(SupervoxError, match="cannot be read"):
                read_audio(path)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("suffix", [*FORMATS, "sph"])
def test_damaged_files_give_finite_samples_or_our_error(suffix, capfd):
    data = random_shorten(0, kind=8).sphere() if suffix == "sph" else voice_file(suffix, 0.5)
    rng = np.random.default_rng(0)
    for _ in range(40):
        with warnings.catch_warnings(), suppress(SupervoxError):
            warnings.simplefilter("ignore", SupervoxWarning)
            assert np.isfinite(read_audio(mutate(data, rng), max_seconds=60).samples).all()
    assert capfd.readouterr().err == ""


def test_one_clip_in_every_form(shared):
    folder = shared / "audio-forms"
    speakers = {who: read_audio(folder / f"{who}.wav") for who in "ab"}
    with (folder / "expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for row in rows:
        path, expected = folder / row["file"], row["expected"]
        if "speech" in expected:  # for the front end to refuse
            assert read_audio(path).seconds > 0
        elif expected.startswith("error"):
            with pytest.raises(SupervoxError, match=expected.removeprefix("error: ")):
                read_audio(path)
        elif "channel 2" in expected:
            with pytest.raises(SupervoxError, match="choose the channel"):
                read_audio(path)
            for channel, who in enumerate("ab", 1):
                assert likeness(read_audio(path, channel=channel), speakers[who].at) > 0.9
        else:
            audio = read_audio(path)
            sound = np.trim_zeros(audio.samples)
            audio = read_audio((sound - sound.mean(), audio.rate))
            assert likeness(audio, speakers[expected[-1]].at) > 0.6, path.name
    calls = [folder / f"sphere{kind}-ulaw-call.sph" for kind in ("", "-shorten")]
    np.testing.assert_array_equal(*map(shortened_pair, calls))
