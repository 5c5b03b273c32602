import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from small_models import train, write_frames

import supervox
from supervox import BadRecordingsError, SupervoxError, SupervoxWarning
from supervox.model import trials as scoring
from supervox.model.cohort import Cohort
from supervox.model.recipe import built_in

SPEAKERS = 20
ENROLMENTS = {f"speaker {s}": [f"{s}-{take}" for take in range(1 + s % 3)] for s in range(SPEAKERS)}
_RANDOM = np.random.default_rng(0)
_PAIRS = _RANDOM.permutation([(a, b) for a in range(SPEAKERS) for b in range(SPEAKERS)])[:70]
SPARSE = [(f"speaker {a}", f"{b}-3") for a, b in _PAIRS]


@pytest.fixture(scope="module")
def background(tmp_path_factory):
    return write_frames(tmp_path_factory.mktemp("background"), 12)


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    return write_frames(tmp_path_factory.mktemp("users"), SPEAKERS, sessions=4, seed=1)


@pytest.mark.parametrize("system", built_in())
def test_a_score_depends_on_its_recordings_and_the_model_alone(
    system, background, listed, monkeypatch
):
    model = train(background, system)
    recordings = {recording.id: recording for recording in supervox.read_recordings(listed)}
    speakers = {
        name: model.enroll([recordings[i] for i in ids[::-1]], gender=recordings[ids[0]].gender)
        for name, ids in ENROLMENTS.items()
    }
    expected = [model.verify(speakers[name], recordings[test]).score for name, test in SPARSE]
    tolerance = 2e-3 * np.std(expected)

    table = model.score(listed, SPARSE, enrollments=ENROLMENTS, jobs=1)
    assert table.select("enrol", "test").rows() == SPARSE
    assert_allclose(table["score"], expected, atol=tolerance)

    monkeypatch.setattr(scoring, "_TEMPLATE_BYTES", 1)
    monkeypatch.setattr(scoring, "_TESTS_A_BLOCK", 3)
    table = model.score(listed, SPARSE[::-1], enrollments=ENROLMENTS, jobs=3)
    assert_allclose(table["score"], expected[::-1], atol=tolerance)


@pytest.mark.parametrize("system", built_in())
def test_every_system_prefers_the_true_speaker(system, background, listed):
    trials = [(f"{a}-0", f"{b}-1") for a in range(0, SPEAKERS, 2) for b in range(0, SPEAKERS, 2)]
    scores = train(background, system).score(listed, trials)["score"].to_numpy().reshape(10, 10)
    assert np.mean(scores[~np.eye(10, dtype=bool), None] < scores.diagonal()) > 0.75


def test_without_a_gender_the_better_fitting_ubm_decides(background, listed, tmp_path):
    model, trials = train(background, "psk"), [(f"{s}-0", "0-1") for s in range(6)]
    unlabelled = write_frames(tmp_path, SPEAKERS, sessions=4, seed=1, columns=())
    assert_allclose(
        *(model.score(each, trials)["score"] for each in (listed, unlabelled)), atol=1e-4
    )


def test_a_copy_of_a_recording_adds_nothing_to_an_enrolment(background, tmp_path):
    listed = write_frames(tmp_path, 1, seed=1)
    (tmp_path / "0-1.npy").write_bytes((tmp_path / "0-0.npy").read_bytes())
    enrolments = {"once": ["0-0"], "twice": ["0-0", "0-1"]}
    trials = [("once", "0-2"), ("twice", "0-2")]
    once, twice = train(background, "gmm-ubm").score(listed, trials, enrollments=enrolments)[
        "score"
    ]
    assert twice == pytest.approx(once)


def test_no_trial_is_dropped_in_silence(background, tmp_path):
    model, listed = train(background, "gmm-ubm"), write_frames(tmp_path, 3, seed=1)
    trials = [("0-0", "1-0"), ("0-1", "1-1"), ("0-2", "1-2"), ("0-0", "1-2")]
    expected = model.score(listed, trials)["score"]
    (tmp_path / "0-1.npy").unlink()
    np.save(tmp_path / "1-2.npy", np.zeros((50, 9)))
    with pytest.raises(BadRecordingsError) as raised:
        model.score(listed, trials)
    assert sorted(raised.value.problems) == ["0-1", "1-2"]
    with pytest.warns(SupervoxWarning) as warned:
        table = model.score(listed, trials, skip_bad=True)
    assert "left out 3 of 4 trials" in str(warned[-1].message)
    assert table.rows() == [("0-0", "1-0", pytest.approx(expected[0], abs=1e-5))]
    with pytest.warns(SupervoxWarning), pytest.raises(SupervoxError, match="no trial has usable"):
        model.score(listed, trials[1:], skip_bad=True)


def test_scoring_the_models_own_background_is_warned_of(background):
    with pytest.warns(SupervoxWarning, match="own background"):
        train(background, "glds").score(background, [("0-0", "1-0")])


@pytest.mark.skipif(sys.platform != "linux", reason="counts the files in /proc")
def test_scoring_holds_no_file_open_for_each_test(background, tmp_path, monkeypatch):
    listed, counts, score = write_frames(tmp_path, 10, seed=2), [], Cohort.score
    model, trials = (
        train(background, "glds"),
        [("0-0", f"{s}-{n}") for s in range(10) for n in (1, 2)],
    )

    def open_files():
        return len(list(Path("/proc/self/fd").iterdir()))

    monkeypatch.setattr(
        Cohort, "score", lambda *given: counts.append(open_files()) or score(*given)
    )
    before = open_files()
    model.score(listed, trials, jobs=1)
    assert max(counts) < before + 5
