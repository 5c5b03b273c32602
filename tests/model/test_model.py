import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from small_models import train, write_frames

from supervox import Costs, Policy, SupervoxError
from supervox.model.recipe import built_in
from supervox.model.speakers import Speakers
from supervox.synthetic import speak, write_wav


def voice(speaker, session=0, seconds=4, rate=16000):
    return speak(speaker, session=session, seconds=seconds, rate=rate), rate


@pytest.fixture(scope="module")
def known(calibrated):
    return calibrated.enroll([voice(100, 0), voice(100, 1)])


@pytest.fixture(scope="module")
def background(tmp_path_factory):
    return write_frames(tmp_path_factory.mktemp("background"), 12)


def test_the_true_speaker_has_the_stronger_evidence(calibrated, known):
    own, other = (calibrated.verify(known, voice(speaker, 2)) for speaker in (100, 101))
    assert own.llr > 0 > other.llr
    assert own.threshold == pytest.approx(np.log(9.9))
    assert not other


def test_every_kind_of_source_gives_the_same_result(calibrated, known, tmp_path):
    path = tmp_path / "call.wav"
    write_wav(path, *voice(100, 2))
    sources = [path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), voice(100, 2)]
    found = [calibrated.verify(known, source).llr for source in sources]
    assert found == pytest.approx([found[0]] * 5, abs=0.05)
    assert calibrated.enroll(path).seconds == calibrated.enroll((str(path), str(path))).seconds


def test_compare_is_enrolment_and_then_verification(calibrated):
    first, second = voice(102), voice(102, 1)
    assert calibrated.compare(first, second) == calibrated.verify(calibrated.enroll(first), second)


def test_one_recording_is_scored_against_many_speakers_at_once(calibrated, known):
    speakers, test = [known, calibrated.enroll(voice(102))], calibrated.analyse(voice(100, 2))
    expected = [calibrated.verify(speaker, test).llr for speaker in speakers]
    assert calibrated.scores(Speakers.join(speakers), test) == pytest.approx(expected, abs=1e-3)


def test_a_model_can_be_shared_among_threads(calibrated, known):
    tests = [voice(speaker, 3, seconds=2) for speaker in range(100, 106)]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda test: calibrated.verify(known, test), tests))
    assert found == [calibrated.verify(known, test) for test in tests]


def test_a_policy_moves_the_threshold_and_not_the_evidence(calibrated, known):
    test = calibrated.analyse(voice(100, 2))
    even, lax, strict, stated = (
        calibrated.verify(known, test, policy=Policy(**policy))
        for policy in (
            {"costs": Costs(1, 1, 0.5)},
            {"false_accept_rate": 0.5},
            {"false_accept_rate": 0.2},
            {"threshold": 99},
        )
    )
    assert even.llr == lax.llr == stated.llr
    assert (even.threshold, stated.threshold, stated.accepted) == (0, 99, False)
    assert lax.threshold < strict.threshold
    with pytest.raises(SupervoxError, match="beyond this model's calibration data"):
        calibrated.verify(known, test, policy=Policy(false_accept_rate=1e-6))


def test_what_the_calibration_never_saw_is_refused(calibrated, known, corpus):
    heard = calibrated.analyse(voice(100))
    refusals = {
        "calibrated only for wide against wide": voice(100, rate=8000),
        "too little speech": replace(heard, speech=replace(heard.speech, seconds=0.35)),
        "no speech": (np.zeros(32000), 16000),
        "own background": next((corpus / "background").rglob("*.wav")),
    }
    for cause, source in refusals.items():
        with pytest.raises(SupervoxError, match=cause):
            calibrated.verify(known, source)
        with pytest.raises(SupervoxError, match=cause):
            calibrated.enroll(source)


def test_the_bandwidths_of_both_sides_choose_the_ensemble(calibrated):
    (wide,) = calibrated.ensembles
    pairs = [("narrow", "narrow"), ("narrow", "wide"), ("wide", "narrow")]
    calibrations = dict.fromkeys(pairs, wide.calibrations["wide", "wide"])
    narrow = replace(wide, rate=8000, calibrations=calibrations)
    both = replace(calibrated, ensembles=[wide, narrow])
    assert both.route("wide", "wide") == (0, ("wide", "wide"))
    assert [both.route(*pair) for pair in pairs] == [(1, pair) for pair in pairs]
    assert both.route("wide", "unclear") == (1, ("wide", "narrow"))
    assert calibrated.route("wide", "unclear") == (0, ("wide", "wide"))

    studio, call = voice(100), voice(100, 1, rate=8000)
    expected = replace(calibrated, ensembles=[narrow]).compare(studio, call)
    assert both.verify(both.enroll(studio), call) == both.compare(studio, call) == expected
    assert both.enroll([studio, call]).bandwidth == "narrow"


def test_an_uncalibrated_model_gives_no_ratio_and_decides_only_by_a_threshold(background):
    model, pair = train(background, "gmm-ubm"), np.random.default_rng(0).normal(size=(2, 99, 4))
    result = model.compare(*pair)
    assert (result.llr, result.accepted) == (None, None)
    assert model.compare(*pair, policy=Policy(threshold=result.score)).accepted
    with pytest.raises(SupervoxError, match="need a calibrated model"):
        model.compare(*pair, policy=Policy(costs=Costs(1, 1, 0.5)))


def test_mistaken_calls_are_explained(calibrated, known, background):
    of_frames, frames = train(background, "glds"), np.ones((99, 4))
    mistakes = {
        "at least one recording": lambda: calibrated.enroll([]),
        "gender is": lambda: calibrated.enroll(voice(100), gender="female"),
        "verify takes one speaker": lambda: calibrated.verify("ann.wav", voice(100)),
        "enrolled with another model": lambda: of_frames.verify(known, frames),
        "trained on ready-made frames": lambda: of_frames.enroll(voice(100)),
        "5 dimensions": lambda: of_frames.enroll(np.ones((99, 5))),
    }
    for cause, call in mistakes.items():
        with pytest.raises(SupervoxError, match=cause):
            call()


def test_a_template_is_refused_by_a_model_trained_with_other_labels(background, tmp_path):
    """The recordings, the recipe and the UBM are the same, but the channels and cohort are not."""
    relabelled = background.with_name("relabelled.tsv")
    rows = [line.split("\t") for line in background.read_text().splitlines()]
    rows[1][2], rows[-4][2] = rows[-4][2], rows[1][2]
    relabelled.write_text("".join("\t".join(row) + "\n" for row in rows))
    first, second = (train(each, "glds", {"kind": "z"}) for each in (background, relabelled))
    frames = np.random.default_rng(0).normal(size=(2, 99, 4))
    with pytest.raises(SupervoxError, match="another model"):
        second.verify(first.enroll(frames[0]), frames[1])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("system", built_in())
def test_odd_frames_give_a_finite_score_or_an_error(background, system):
    model, usual = train(background, system), np.random.default_rng(0).normal(size=(99, 4))
    for odd in (usual[:1], np.zeros((99, 4)), usual * 100, usual * 1e8, usual * 1e14):
        for pair in ((odd, usual), (usual, odd), (odd, odd)):
            try:
                assert np.isfinite(model.compare(*pair).score)
            except SupervoxError as error:
                assert model.calibrated or abs(odd).max() > 1e6, error
