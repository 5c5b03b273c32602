import hashlib
import json
import subprocess
import sys

import numpy as np
import pytest
import small_models
import soundfile

from supervox.synthetic import speak, write_wav


@pytest.fixture(scope="module")
def folder(calibrated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    calibrated.save(folder / "m.svx")
    ann, again, bob = speak(100), speak(100, session=1), speak(101)
    for name, samples in {"ann": ann, "again": again, "bob": bob, "silence": 0 * ann}.items():
        write_wav(folder / f"{name}.wav", samples, 16000)
    soundfile.write(folder / "call.wav", np.column_stack([bob, again]), 16000)
    return folder


@pytest.fixture
def compare(cli, folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda line: cli("compare", "--model", "m.svx", *line.split())


def test_the_exit_status_is_the_decision(compare):
    same, different = (compare(f"ann.wav {name}.wav --prior 0.1") for name in ("again", "bob"))
    assert (same[0], different[0]) == (0, 1)
    assert "support for the same speaker" in same[1]
    assert all(
        words in different[1] for words in ("not accepted", "base 10", "Speech found", "trained on")
    )


def test_json_gives_the_evidence_and_the_hashes(compare, calibrated, folder):
    status, out, err = compare("ann.wav bob.wav --json")
    found = json.loads(out)
    assert (status, err, found["accepted"]) == (1, "", False)
    assert found["llr"] == pytest.approx(calibrated.compare("ann.wav", "bob.wav").llr)
    assert found["log10_lr"] == pytest.approx(found["llr"] / np.log(10))
    assert found["threshold"] == pytest.approx(np.log(9.9))
    for name, described in zip(
        ("ann.wav", "bob.wav", "m.svx"), [*found["files"], found["model"]], strict=True
    ):
        assert described["sha256"] == hashlib.sha256((folder / name).read_bytes()).hexdigest()


def test_a_channel_and_intervals_choose_what_is_heard(compare):
    def found(line):
        return json.loads(compare(f"{line} --json")[1])

    whole = found("ann.wav again.wav")
    assert found("ann.wav call.wav --channel-b 2")["llr"] == pytest.approx(whole["llr"], abs=0.05)
    assert found("ann.wav call.wav --channel 1")["llr"] < 0
    seconds = found("ann.wav again.wav --intervals-b 0-2")["seconds"]
    assert seconds[0] == whole["seconds"][0]
    assert seconds[1] <= 2 < whole["seconds"][1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ann.wav silence.wav", "silence.wav: no speech"),
        ("missing.wav ann.wav", "missing.wav"),
        ("ann.wav call.wav", "channel"),
        ("ann.wav bob.wav --prior 2", "prior"),
        ("ann.wav bob.wav --prior 0.5 --threshold 0", "only one of"),
        ("ann.wav bob.wav --false-accept-rate 1e-9", "calibrate on more speakers"),
    ],
)
def test_an_error_is_status_2_and_never_a_score(compare, line, message):
    status, out, err = compare(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_an_uncalibrated_model_needs_a_threshold_and_gives_no_ratio(compare, corpus, folder):
    small_models.train(next((corpus / "background").iterdir()), "gmm-ubm").save(folder / "raw.svx")
    status, _, err = compare("ann.wav again.wav --model raw.svx")
    assert (status, "--threshold" in err) == (2, True)
    status, out, _ = compare("ann.wav again.wav --model raw.svx --threshold -99 --json")
    assert (status, json.loads(out)["llr"]) == (0, None)


def test_compare_imports_only_what_it_needs(folder):
    line = "-X importtime -m supervox compare ann.wav bob.wav --model m.svx"
    done = subprocess.run(
        [sys.executable, *line.split()], cwd=folder, capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "numpy" in imported) == (1, True)
    # Numba itself imports scipy.linalg.
    assert not imported & {"polars", "scipy.optimize", "scipy.special", "sklearn", "matplotlib"}
