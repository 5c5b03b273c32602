import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from supervox.corpus.audio import read_audio
from supervox.errors import SupervoxError
from supervox.frontend.activity import Activity, find_speech
from supervox.frontend.masks import grow, quantile, running, runs
from supervox.frontend.tones import strongest_lines
from supervox.synthetic import speak

RATE = 16000
TIME = np.arange(3 * RATE) / RATE


def tone(*hertz):
    return np.mean([np.sin(2 * np.pi * f * TIME) for f in hertz], axis=0)


def gate(on, off):
    return TIME % (on + off) < on


def noise(size=TIME.size, slope=0):
    spectrum = np.fft.rfft(np.random.default_rng(0).standard_normal(size))
    samples = np.fft.irfft(spectrum / (10 + np.arange(len(spectrum))) ** (slope / 2), size)
    return samples / samples.std()


def keypad(seconds):
    key = (TIME / (2 * seconds)).astype(int)
    rows, columns = np.array([697, 770, 852, 941]), np.array([1209, 1336, 1477, 1633])
    both = np.sin(2 * np.pi * TIME * np.array([rows[key % 4], columns[key // 4 % 4]]))
    return both.mean(axis=0) * gate(seconds, seconds)


def analyse(samples, rate=RATE):
    return find_speech(np.asarray(samples, np.float32), rate, name="clip")


def agreement(activity, reference, skip=0):
    expected = reference.speech()
    return np.mean(activity.speech()[skip : skip + len(expected)] == expected)


SIGNALLING = {
    "American ringing": tone(440, 480) * gate(2, 1),
    "British ringing": tone(400, 450) * gate(0.4, 0.2),
    "European ringing": tone(425) * gate(1, 1),
    "Japanese ringing": tone(384, 400, 400, 416) * gate(1, 0.5),
    "busy": tone(480, 620) * gate(0.25, 0.25),
    "dial tone": tone(350, 440),
    "keypad": keypad(0.08),
    "fast keypad": keypad(0.05),
    "beeps": tone(800) * gate(0.1, 0.2),
}
NOT_SPEECH = SIGNALLING | {
    "silence": 0 * TIME,
    "offset": 0 * TIME + 0.3,
    "hum": tone(50),
    "buzz": tone(*range(60, 3000, 60)),
    "hiss": noise(),
    "rumble": noise(slope=2),
    "bursts": noise() * gate(0.2, 0.2),
    "bursts over hum": noise() * gate(0.2, 0.3) + tone(100, 200, 300),
    "throbbing noise": noise(slope=1) * (1 + tone(4)),
    "square beeps": tone(500, 1500, 2500) * gate(0.2, 0.2),
    "sweep": np.sin(2 * np.pi * (100 + 600 * TIME) * TIME),
    "siren": np.sin(2 * np.pi * 700 * TIME + 100 * tone(2)),
}


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("name", NOT_SPEECH)
def test_sound_without_a_voice_is_refused(name, rate):
    sound = NOT_SPEECH[name]
    for form in sound, 1e-4 * np.pad(sound, RATE), sound + 0.03 * sound.std() * noise():
        with pytest.raises(SupervoxError, match=r"^clip: (no speech|too little speech): "):
            analyse(soxr.resample(form, RATE, rate), rate)


@pytest.mark.parametrize("name", ["silence", "hum", "hiss", "keypad", "bursts", "sweep"])
def test_the_error_says_no_speech(name):
    with pytest.raises(SupervoxError, match=r"^clip: no speech: "):
        analyse(NOT_SPEECH[name])


@pytest.mark.parametrize("samples", [0, 1, 1600, 3200])
@pytest.mark.parametrize("padding", [0, RATE])
def test_a_syllable_is_too_little(samples, padding):
    syllable = speak(1)[1600 : 1600 + samples]
    cause = "no speech" if padding and not samples else "too little speech"
    with pytest.raises(SupervoxError, match=f"^clip: {cause}: "):
        analyse(np.pad(syllable, padding))


@pytest.mark.parametrize("rate", [8000, 16000])
def test_voices_are_found_even_in_noise_or_under_a_whine(rate):
    whine = np.sin(2 * np.pi * 1000 * np.arange(3 * rate) / rate)
    for speaker in range(20):
        voice = speak(speaker, seconds=3, rate=rate)
        activity = analyse(voice, rate)
        assert 1.5 < activity.seconds < 3
        assert activity.bandwidth == ("wide" if rate == 16000 else "narrow")
        assert analyse(voice + 0.5 * voice.std() * noise(len(voice), 1), rate).seconds > 0.8
        assert analyse(voice + 0.5 * voice.std() * whine, rate).seconds > 0.8


@given(st.integers(0, 50), st.floats(-4, 4), st.floats(-0.3, 0.3), st.integers(0, 300))
def test_gain_offset_and_padding_change_nothing(speaker, exponent, offset, frames):
    voice = speak(speaker, seconds=3)
    reference = analyse(voice)
    assert agreement(analyse(10**exponent * (voice + offset)), reference) > 0.995
    padded = analyse(np.pad(voice, 160 * frames))
    assert agreement(padded, reference, skip=frames) > 0.97
    assert np.isneginf(padded.levels[: max(frames - 2, 0)]).all()


@pytest.mark.parametrize("loudness", [0.3, 100])
@pytest.mark.parametrize("name", SIGNALLING)
def test_signalling_is_not_speech_and_hides_none(name, loudness):
    voice = speak(1, seconds=3)
    call = analyse(np.concatenate([loudness * voice.std() * SIGNALLING[name], voice]))
    assert not call.speech()[:297].any()
    # A pure vowel that follows a tone with no gap may be taken for more of it.
    assert agreement(call, analyse(voice), skip=300) > 0.94


def test_a_loud_click_does_not_set_the_scale():
    voice = 0.001 * speak(2, seconds=2)
    clicked = voice.copy()
    clicked[8000:8080] = 1
    assert agreement(analyse(clicked), analyse(voice)) > 0.95


def test_little_speech_in_a_long_recording_sets_the_scale():
    voice = speak(3, seconds=2)
    recording = 0.03 * voice.std() * noise(120 * RATE, slope=1)
    recording[60 * RATE : 62 * RATE] += voice
    activity = analyse(recording)
    assert activity.noise < -25
    assert activity.speech()[6000:6200].sum() > 120


def test_a_long_recording_is_judged_like_its_parts():
    voice = speak(4, seconds=5)
    long = analyse(np.tile(voice, 100))
    assert long.bandwidth == "wide"
    assert long.seconds == pytest.approx(100 * analyse(voice).seconds, rel=0.02)


def test_absurd_samples_are_an_error():
    with pytest.raises(SupervoxError, match="too large"):
        analyse(1e30 * speak(0, seconds=1))


@given(st.integers(0, 2**32), st.integers(0, 20000), st.floats(0, 1))
def test_any_sound_gives_an_activity_or_our_error(seed, size, density):
    rng = np.random.default_rng(seed)
    loudness = np.repeat(10 ** rng.uniform(-12, 2, 50) * (rng.random(50) < density), 400)[:size]
    try:
        activity = analyse(loudness * rng.standard_normal(size), 8000)
    except SupervoxError as error:
        assert "speech" in str(error)
    else:
        assert np.isfinite(activity.noise) and not np.isnan(activity.levels).any()


def test_speech_seconds_and_segments():
    levels = np.array([-50, -10, 0, -np.inf, -28, -35], np.float32)
    activity = Activity(levels, -45.0, "narrow")
    assert activity.seconds == 0.03
    assert activity.segments == [(0.0175, 0.0375), (0.0475, 0.0575)]
    assert activity.speech(range_db=40).tolist() == [False, True, True, False, True, True]
    assert activity.speech(margin_db=20).tolist() == [False, True, True, False, False, False]


UPSAMPLERS = {
    "good": lambda x: soxr.resample(x, 8000, 16000),
    "linear": lambda x: np.interp(np.arange(2 * len(x)) / 2, np.arange(len(x)), x),
    "repeating": lambda x: np.repeat(x, 2),
    "zero-stuffing": lambda x: np.stack([x, 0 * x], axis=1).ravel(),
}


@pytest.mark.parametrize("upsampler", UPSAMPLERS)
@pytest.mark.parametrize(("seconds", "allowed"), [(3, {"narrow", "unclear"}), (6, {"narrow"})])
def test_an_upsampled_call_is_never_wide(upsampler, seconds, allowed):
    for speaker in range(6):
        call = UPSAMPLERS[upsampler](speak(speaker, seconds=seconds, rate=8000))
        call /= np.abs(call).max()
        hissing = np.pad(call + 0.05 * call.std() * noise(call.size), RATE)
        for form in call, hissing, np.rint(call * 127), np.clip(2 * call, -1, 1):
            assert analyse(form).bandwidth in allowed


def test_real_speech(shared):
    def of(name):
        audio = read_audio(shared / "audio-forms" / name)
        return analyse(audio.samples, audio.rate)

    reference = of("a.wav")
    assert agreement(of("quiet.flac"), reference) > 0.98
    assert agreement(of("dc-offset.flac"), reference) > 0.98
    assert of("padded-with-zeros.flac").seconds == pytest.approx(reference.seconds, abs=0.1)
    assert reference.bandwidth == of("pbx.g722").bandwidth == "wide"
    call = read_audio(shared / "audio-forms" / "wav-gsm610.wav").samples
    assert {analyse(up(call)).bandwidth for up in UPSAMPLERS.values()} == {"narrow"}
    for name, cause in ("hum.flac", "no"), ("hiss.flac", "no"), ("too-short.wav", "too little"):
        with pytest.raises(SupervoxError, match=f"{cause} speech"):
            of(name)


def test_strongest_lines_match_a_plain_search():
    power = np.random.default_rng(0).exponential(size=(30, 50)).astype(np.float32)
    lines = strongest_lines(power)
    for frame, spectrum in enumerate(power.T.copy()):
        for rank in range(2):
            lobe = np.flatnonzero(abs(np.arange(30) - spectrum.argmax()) <= 2)
            expected = spectrum[lobe].sum(), np.average(lobe, weights=spectrum[lobe])
            assert lines[:, rank, frame] == pytest.approx(expected, rel=1e-5)
            spectrum[lobe] = 0


@given(st.lists(st.integers(0, 3), min_size=1, max_size=30), st.integers(0, 5))
def test_mask_operations_match_plain_loops(numbers, reach):
    values = np.array(numbers)
    nearby = [max(numbers[max(i - reach, 0) : i + reach + 1]) for i in range(len(numbers))]
    assert running(np.maximum, values, reach).tolist() == nearby
    assert quantile(values, 0.3) == np.quantile(values, 0.3, method="lower")

    covered, seeded = np.zeros((2, len(values)), bool)
    for start, end in runs(values > 0):
        covered[start:end], seeded[start:end] = True, 3 in numbers[start:end]
    assert np.array_equal(covered, values > 0)
    assert np.array_equal(grow(values == 3, values > 0), seeded)
