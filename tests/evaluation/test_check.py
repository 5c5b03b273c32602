import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soxr

from supervox import compute
from supervox.corpus.recording import FrameSource, Recording
from supervox.evaluation.check import check, shared_speakers
from supervox.frontend import fingerprint
from supervox.frontend.activity import find_speech
from supervox.synthetic import speak, write_corpus, write_wav


@pytest.fixture(autouse=True)
def one_process():
    with compute.using(jobs=1):
        yield


@pytest.fixture
def save(tmp_path):
    def write(name, samples, rate=16000, **known):
        write_wav(tmp_path / f"{name}.wav", samples, rate)
        return Recording(name, tmp_path / f"{name}.wav", **known)

    return write


def summary(findings):
    return [(finding.kind, *(row.id for row in finding.recordings)) for finding in findings]


def test_each_bad_recording_is_named_with_its_fault(save, tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    loud = speak(1)
    recordings = [
        save("good", speak(0)),
        Recording("text", tmp_path / "text.wav"),
        Recording("missing", tmp_path / "missing.wav"),
        save("zeros", np.zeros(16000)),
        save("more-zeros", np.zeros(16000)),
        save("overdriven", 0.3 * np.clip(loud / np.quantile(abs(loud), 0.97), -1, 1)),
        save("upsampled", soxr.resample(speak(2, rate=8000), 8000, 16000)),
    ]
    assert summary(check(recordings)) == [
        ("unreadable", "text"),
        ("unreadable", "missing"),
        ("silent", "zeros"),
        ("silent", "more-zeros"),
        ("clipped", "overdriven"),
        ("mixed-bandwidth", "upsampled"),
    ]


def test_a_truncated_file_is_damaged(save):
    recording = save("cut", speak(0))
    recording.path.write_bytes(recording.path.read_bytes()[:100_000])
    assert summary(check([recording])) == [("damaged", "cut")]


def test_copies_are_tied_to_the_original_once(save, tmp_path):
    voice = speak(0, seconds=6)
    original = save("original", voice)
    altered = np.rint(np.pad(voice, (1234, 0)) / abs(voice).max() * 120) / 128
    findings = check(
        [
            original,
            save("other", speak(0, take=1, seconds=6)),
            Recording("relisted", original.path),
            save("copied", voice),
            save("altered", altered),
        ]
    )
    assert summary(findings) == [
        ("duplicate", "original", name) for name in ("relisted", "copied", "altered")
    ]
    for finding, evidence in zip(findings, ["one file", "same samples", "re-encoded"], strict=True):
        assert evidence in finding.message


def test_different_stretches_of_a_file_are_not_copies(save):
    path = save("meeting", speak(0, seconds=6)).path
    halves = [Recording(str(t), path, intervals=((t, t + 3.1),)) for t in (0, 2.9)]
    assert check(halves) == []


def test_lists_that_overlap(save):
    first = [save("a", speak(0), speaker="ann"), save("b", speak(1), speaker="bob")]
    second = [save("c", speak(0, take=1), speaker="ann"), save("d", speak(1), speaker="dan")]
    assert summary(check(first, second)) == [
        ("shared-recording", "b", "d"),
        ("shared-speaker", "a", "c"),
    ]


def test_ready_made_frames(tmp_path):
    frames = np.random.default_rng(0).normal(size=(20, 4))
    arrays = {"a": frames, "copy": frames, "wider": np.ones((9, 5)), "nan": frames * np.nan}
    np.savez(tmp_path / "all.npz", **arrays)
    listed = [Recording(key, tmp_path / "all.npz", frames=FrameSource("numpy")) for key in arrays]
    assert summary(check(listed)) == [
        ("unreadable", "nan"),
        ("duplicate", "a", "copy"),
        ("mixed-columns", "wider"),
    ]


def test_shared_speakers_opens_no_file():
    def call(speaker, **part):
        return [Recording("id", Path("call.wav"), speaker, **part)]

    assert shared_speakers(call("ann"), [Recording("x", Path("other.wav"), "ann")]) == ["ann"]
    assert shared_speakers(call("ann"), call("renamed", channel=1)) == ["renamed"]
    assert shared_speakers(call(None), [Recording("x", Path("up/../call.wav"))]) == ["x"]
    assert shared_speakers(call(None), [Recording("x", Path("other.wav"))]) == []
    assert shared_speakers(call("ann", channel=1), call("bob", channel=2)) == []
    early, late = call("ann", intervals=((0, 5),)), call("bob", intervals=((5, np.inf),))
    assert shared_speakers(early, late) == []


def test_fingerprints_match_across_blocks(monkeypatch):
    monkeypatch.setattr(fingerprint, "BLOCK", 4)
    voices = [speak(speaker, seconds=6) for speaker in range(10)]
    voices += [0.1 * voices[1][777:], voices[9][55:]]
    prints = [fingerprint.fingerprint(find_speech(voice, 16000)) for voice in voices]
    assert sorted(fingerprint.matching_pairs(prints)) == [(1, 10), (9, 11)]


def test_command(cli, tmp_path):
    write_corpus(tmp_path, background_speakers=2, eval_speakers=2, sessions=1, takes=1)
    lists = tmp_path / "background.tsv", tmp_path / "eval.tsv"
    assert cli("check", *lists, "--jobs", 2)[:2] == (0, "No problems found.\n")

    shutil.copy(tmp_path / "background/s000/0/s000-0-0.wav", tmp_path / "eval/s002/0/s002-0-0.wav")
    status, out, _ = cli("check", *lists, "--jobs", 1)
    assert status == 1
    assert out.startswith(f"shared-recording: s000-0-0 ({lists[0]}), s002-0-0 ({lists[1]}): ")
    [finding] = json.loads(cli("check", *lists, "--json", "--jobs", 1)[1])["findings"]
    assert finding["recordings"][1] == {"list": str(lists[1]), "id": "s002-0-0"}

    assert cli("check", tmp_path / "absent.tsv")[0] == 2
