import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import supervox
from supervox import Recording, SupervoxError, SupervoxWarning
from supervox.corpus.scores import read_scores
from supervox.model import adaptation, validation
from supervox.model.adaptation import adapt
from supervox.synthetic import speak, write_wav

SMALL = {"ubm.gaussians": 8}
JFA = SMALL | {"rank": 4, "normalisation.cohort": 60}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Sixteen new voices: two sessions each in `studio`, and two others in `phone`."""
    root = tmp_path_factory.mktemp("lab")
    for speaker in range(100, 116):
        for session, (name, rate) in enumerate([("studio", 16000)] * 2 + [("phone", 8000)] * 2):
            samples = speak(speaker, session=session, seconds=3, rate=rate)
            write_wav(root / name / str(speaker) / str(session) / "a.wav", samples, rate)
    return root


@pytest.fixture(scope="module")
def original(corpus):
    return supervox.train(corpus / "background.tsv", "jfa", settings=JFA | {"enabled": True})


@pytest.fixture(scope="module")
def to_phone(original, lab):
    return adapt(original, lab / "phone")


def voice(speaker, session, rate):
    return speak(speaker, session=session, seconds=4, rate=rate), rate


def test_the_result_scores_the_users_audio_and_refuses_the_rest(original, to_phone, tmp_path):
    to_phone.model.save(tmp_path / "lab.svx")
    model = supervox.load(tmp_path / "lab.svx")
    with pytest.raises(SupervoxError, match="bandwidth"):
        original.compare(voice(200, 0, 8000), voice(200, 1, 8000))
    with pytest.raises(SupervoxError, match="bandwidth"):
        model.compare(voice(200, 0, 16000), voice(200, 1, 16000))
    same, different = (
        [model.compare(voice(s, 0, 8000), voice(s + step, 1, 8000)).llr for s in range(200, 206)]
        for step in (0, 2)
    )
    assert np.mean(same) > max(0, np.mean(different))
    assert model.lineage == original.lineage
    assert model.edition != original.edition
    assert "phone (32 recordings of 16 speakers" in model.provenance.calibration


def test_a_small_cohort_is_made_up_from_the_old(to_phone):
    speakers = to_phone.model.ensembles[0].subsystems[0].branches[0].arrays["speakers"]
    assert (len(speakers), np.sum(speakers >= 0)) == (60, 32)


def test_recordings_that_the_model_has_heard_are_refused(original, to_phone, corpus, lab):
    with pytest.raises(SupervoxError, match="own background"):
        supervox.calibrate(original, corpus / "background.tsv")
    with pytest.raises(SupervoxError, match="own background"):
        to_phone.model.compare(lab / "phone/100/2/a.wav", voice(100, 9, 8000))
    heard = supervox.read_recordings(corpus / "background.tsv")[0]
    mixed = [*supervox.read_recordings(lab / "phone"), heard]
    with pytest.raises(supervox.BadRecordingsError) as refusal:
        supervox.calibrate(original, mixed)
    assert list(refusal.value.problems) == [heard.id]
    with pytest.warns(SupervoxWarning, match=f"left out {heard.id}"):
        skipped = supervox.calibrate(original, mixed[::-1], skip_bad=True)
    assert skipped.edition == to_phone.model.edition


def test_held_out_speakers_are_in_neither_the_cohort_nor_the_calibration(
    original, lab, monkeypatch
):
    cohorts, fits = [], []
    population, fit = adaptation.Population.background, validation.calibration.fit

    def background(self, *arguments):
        cohorts.append({features.recording.speaker for features in self.features})
        return population(self, *arguments)

    monkeypatch.setattr(adaptation.Population, "background", background)
    adapted = adapt(original, lab / "phone")
    monkeypatch.setattr(validation.calibration, "fit", lambda t: fits.append(t.speakers) or fit(t))
    adapted.validate()
    planned = adapted.shares[0].planned
    assert len(cohorts) - 1 == len(fits) == len(planned) == 3
    for fold, cohort, fitted in zip(planned, cohorts, fits, strict=False):
        held = {clip.recordings[0].recording.speaker for clip in fold.enrolments + fold.tests}
        assert held
        assert not held & cohort
        assert not fold.speakers & set(fitted.ravel().tolist())
    assert len(cohorts[-1]) == 16


def test_before_is_the_original_models_own_ratio(original, lab):
    checked = adapt(original, lab / "studio").validate()
    assert checked.before_kind == "ratios"
    whole = [name for name, clip in checked.clips.items() if (clip.start, clip.stop) == (0, 1)]
    trials = checked.before.filter(pl.col("enrol").is_in(whole), pl.col("test").is_in(whole))
    assert len(trials) > 2
    for enrol, test, score, *_ in trials.head(3).rows():
        first, second = (checked.clips[name].recordings[0].recording for name in (enrol, test))
        assert original.compare(first, second).llr == pytest.approx(score, abs=0.02)


def test_two_sides_are_calibrated_in_their_order_only(original, lab):
    model = supervox.calibrate(original, lab / "studio", test_side=lab / "phone")
    assert list(model.ensembles[0].calibrations) == [("wide", "narrow")]
    assert model.compare(voice(200, 0, 16000), voice(200, 1, 8000)).llr is not None
    with pytest.raises(SupervoxError, match="bandwidth"):
        model.compare(voice(200, 1, 8000), voice(200, 0, 16000))
    with pytest.raises(SupervoxError, match="on both sides"):
        supervox.calibrate(original, lab / "studio", test_side=lab / "studio")


def test_each_pair_of_bandwidths_goes_to_the_ensemble_that_suits(original, corpus, lab):
    settings = JFA | {"rate": 8000}
    narrow = supervox.train(corpus / "background.tsv", "jfa", settings=settings).ensembles
    both = replace(original, ensembles=original.ensembles + narrow)
    phone = supervox.calibrate(both, lab / "phone")
    assert [list(e.calibrations) for e in phone.ensembles] == [[], [("narrow", "narrow")]]
    assert phone.lineage == both.lineage
    assert phone.compare(voice(200, 0, 8000), voice(200, 1, 8000)).llr is not None

    recordings = [r for name in ("studio", "phone") for r in supervox.read_recordings(lab / name)]
    mixed = adapt(both, [replace(r, id=str(r.path)) for r in recordings])
    assert [len(e.calibrations) for e in mixed.model.ensembles] == [1, 3]
    checked = mixed.validate()
    assert checked.before_kind == "partly refused"
    assert checked.before["bandwidths"].unique().to_list() == ["wide against wide"]
    assert checked.after["bandwidths"].n_unique() == 4


@pytest.mark.parametrize(
    ("system", "settings"),
    [("glds", {"order": 2}), ("gmm-ubm", SMALL | {"by_gender": True, "normalisation.kind": "t"})],
)
def test_an_uncalibrated_system_gains_ratios(corpus, lab, system, settings):
    raw = supervox.train(corpus / "background.tsv", system, settings=settings)
    women = [replace(r, gender="f") for r in supervox.read_recordings(lab / "studio")]
    adapted = adapt(raw, women)
    assert adapted.model.compare(voice(200, 0, 16000), voice(200, 1, 16000)).llr is not None
    figures = adapted.validate().figures()
    assert figures["before"]["scores"] == "raw"
    assert figures["after"]["cllr"] < 1


def test_lists_that_cannot_calibrate_say_why(original, lab, tmp_path):
    recordings = supervox.read_recordings(lab / "phone")
    unsessioned = [replace(r, session=None) for r in recordings]
    np.save(tmp_path / "a.npy", np.ones((99, 3)))
    for listed, cause in [
        (unsessioned, "--files-are-sessions"),
        ([*recordings, Recording("x", recordings[0].path)], "x has no speaker"),
        (recordings[:12], "6 speakers have two or more sessions"),
        (tmp_path, "trained on audio"),
    ]:
        with pytest.raises(SupervoxError, match=cause):
            supervox.calibrate(original, listed)
    assert supervox.calibrate(original, unsessioned, files_are_sessions=True).calibrated


def test_the_command_writes_the_model_the_scores_and_the_report(cli, original, lab, tmp_path):
    model, folder = tmp_path / "old.svx", shutil.copytree(lab / "phone", tmp_path / "<b>calls")
    original.save(model)
    status, out, _ = cli("calibrate", model, folder, "-o", tmp_path / "new.svx", "--json")
    document, report = json.loads(out), tmp_path / "new-report"
    assert (status, document["report"]) == (0, str(report))
    assert document["before"]["scores"] == "refused"
    for name in ("before", "after"):
        table = read_scores(report / f"{name}.tsv")
        cllr = supervox.evaluate(table["score"], table["label"]).cllr
        assert cllr == pytest.approx(document[name]["cllr"])
    clips = pl.read_csv(report / "clips.tsv", separator="\t")
    assert set(table["test"]) <= set(clips["id"])
    page = (report / "report.html").read_text()
    assert "refuses audio of this bandwidth" in page
    assert "<b>calls" not in page
    assert supervox.load(tmp_path / "new.svx").sha256 in page

    for arguments in (["-o", model], ["-o", tmp_path / "x.svx", "--report", model]):
        assert cli("calibrate", model, folder, *arguments)[0] == 2
    assert supervox.load(model).sha256 == original.sha256
