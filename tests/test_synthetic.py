import csv
import wave

import numpy as np
import pytest

from supervox.synthetic import speak, write_corpus


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def pitch(samples, rate=16000):
    """The median fundamental of the loud frames, by autocorrelation."""
    frames = samples[: len(samples) // 640 * 640].reshape(-1, 640)
    frames = frames[frames.std(axis=1) > samples.std()]
    correlation = np.fft.irfft(np.abs(np.fft.rfft(frames, 2048)) ** 2)
    return rate / np.median(40 + correlation[:, 40:250].argmax(axis=1))


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("seconds", [0.01, 1.37])
def test_samples_have_the_asked_length_and_do_not_clip(rate, seconds):
    samples = speak(3, seconds=seconds, rate=rate)
    assert samples.dtype == np.float32
    assert samples.shape == (round(seconds * rate),)
    assert 0.05 < np.abs(samples).max() < 1


@pytest.mark.parametrize("argument", ["speaker", "session", "take", "seed"])
def test_samples_follow_from_the_arguments_alone(argument):
    first = speak(speaker=0, seconds=1)
    assert np.array_equal(first, speak(speaker=0, seconds=1))
    assert abs(np.corrcoef(first, speak(**{"speaker": 0, argument: 1}, seconds=1))[0, 1]) < 0.3


def test_even_speakers_have_the_higher_voices():
    pitches = [pitch(speak(speaker, seconds=2)) for speaker in range(12)]
    assert np.median(pitches[0::2]) > 160 > np.median(pitches[1::2])


def test_corpus_is_a_fair_experiment(tmp_path):
    folder = write_corpus(tmp_path, background_speakers=2, eval_speakers=4, seconds=0.2, rate=8000)
    background = table(folder / "background.tsv")
    evaluated = {row["id"]: row for row in table(folder / "eval.tsv")}
    assert (len(background), len(evaluated)) == (12, 24)
    assert not {row["speaker"] for row in background} & {r["speaker"] for r in evaluated.values()}

    trials = table(folder / "eval-trials.tsv")
    assert {trial["label"] for trial in trials} == {"target", "nontarget"}
    for trial in trials:
        enrol, test = evaluated[trial["enrol"]], evaluated[trial["test"]]
        assert (enrol["speaker"] == test["speaker"]) == (trial["label"] == "target")
        assert enrol["gender"] == test["gender"]
        assert enrol["session"] != test["session"]

    with wave.open(str(folder / background[0]["path"])) as file:
        assert file.getframerate() == 8000
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32767
    assert samples == pytest.approx(speak(0, seconds=0.2, rate=8000), abs=2e-5)
