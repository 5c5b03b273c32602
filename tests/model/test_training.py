import shutil
from dataclasses import replace

import numpy as np
import pytest
from small_models import train, write_frames

import supervox
from supervox import BadRecordingsError, Recording, SupervoxError, SupervoxWarning
from supervox.compute.cache import Cache
from supervox.corpus.frames import write_arrays
from supervox.model import folds
from supervox.model.recipe import built_in, load_recipe
from supervox.model.training import read_population, sources
from supervox.synthetic import write_corpus

CALIBRATED = {"calibration.enabled": True}


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    return write_frames(tmp_path_factory.mktemp("frames"), 14)


@pytest.mark.parametrize("system", built_in())
def test_a_model_does_not_depend_on_the_folder_or_the_order_of_rows(listed, system, tmp_path):
    copy = shutil.copytree(listed.parent, tmp_path / "copy") / listed.name
    again = train(supervox.read_recordings(copy)[::-1], system, jobs=2)
    assert train(listed, system, jobs=2).to_bytes() == again.to_bytes()


@pytest.mark.parametrize("system", ["jfa", "psk", "ivector"])
def test_a_model_depends_on_the_threads_only_by_rounding(listed, system, tmp_path, monkeypatch):
    def score(name, **options):
        monkeypatch.setenv("SUPERVOX_CACHE", str(tmp_path / name))
        return train(listed, system, **options).compare(*pair).score

    pair = np.random.default_rng(0).normal(1, 2, (2, 200, 4))
    alone = score("alone", jobs=1)
    assert score("together", jobs=3) == pytest.approx(alone, rel=1e-3)
    assert score("reseeded", changes={"seed": 1, "max_frames": 4000}) != pytest.approx(alone)


def test_an_unlabelled_list_gives_the_same_model_in_any_folder(tmp_path):
    first, second = (
        train(write_frames(tmp_path / name, 4, columns=()), "psk", {"by_gender": False})
        for name in "ab"
    )
    assert first.to_bytes() == second.to_bytes()


@pytest.mark.parametrize("rate", [8000, 16000])
def test_the_rate_follows_the_audio(rate, tmp_path):
    write_corpus(tmp_path, background_speakers=2, eval_speakers=0, sessions=1, seconds=2, rate=rate)
    assert train(tmp_path / "background", "glds").ensembles[0].rate == rate


def test_sizes_follow_a_small_corpus(listed):
    with pytest.warns(SupervoxWarning, match="too little speech for 64 Gaussians; using 8"):
        model = train(listed, "gmm-ubm", {"gaussians": 64, "frames_per_gaussian": 1500})
    assert model.ensembles[0].subsystems[0].branches[0].method.ubm.size == 8


def test_genders_are_pooled_with_a_warning_when_the_list_has_none(tmp_path):
    with pytest.warns(SupervoxWarning, match="pooled"):
        model = train(write_frames(tmp_path, 6, columns=["speaker"]), "psk")
    assert len(model.ensembles[0].subsystems[0].branches) == 1


@pytest.mark.parametrize(("background", "kept"), [("gender", 21), ("all", 42)])
def test_psk_keeps_the_background_of_the_speakers_gender_or_all(listed, background, kept):
    branches = train(listed, "psk", {"background": background}).ensembles[0].subsystems[0].branches
    assert [len(branch.method.parameters["background"]) for branch in branches] == [kept] * 2


def test_an_svms_negatives_are_not_in_its_cohort(listed):
    (branch,) = train(listed, "glds", {"kind": "z"}).ensembles[0].subsystems[0].branches
    negatives = branch.method.parameters["negatives"] + branch.method.parameters["centre"]
    cohort = branch.arrays["tests/vector"]
    assert len(negatives) + len(cohort) == 42
    assert np.abs(negatives[:, None] - cohort).max(axis=2).min() > 0.01


@pytest.mark.filterwarnings("ignore::supervox.SupervoxWarning")
@pytest.mark.parametrize("system", ["gmm-ubm", "glds", "psk", "supervector-svm", "jfa", "ivector"])
@pytest.mark.parametrize("speakers", [1, 2])
def test_too_few_speakers_for_a_cohort_are_said(system, speakers, tmp_path):
    with pytest.raises(SupervoxError, match=r"list\.tsv: a cohort needs at least 3 speakers"):
        train(write_frames(tmp_path, speakers), system, {"normalisation.kind": "zt"})


def test_bad_recordings_are_all_named_or_left_out(tmp_path):
    listed = write_frames(tmp_path, 4)
    (tmp_path / "0-0.npy").unlink()
    np.save(tmp_path / "1-1.npy", np.zeros((50, 9)))
    np.save(tmp_path / "2-2.npy", np.full((50, 4), np.nan))
    with pytest.raises(BadRecordingsError) as raised:
        train(listed, "glds")
    assert sorted(raised.value.problems) == ["0-0", "1-1", "2-2"]
    with pytest.warns(SupervoxWarning, match="left out"):
        assert train(listed, "glds", skip_bad=True).provenance.trained_on.startswith("9 recordings")


@pytest.mark.parametrize(
    ("speakers", "columns", "cause"),
    [
        (9, ["speaker", "session"], "9 speakers have two or more sessions"),
        (12, ["speaker"], "names no sessions"),
        (12, [], "names no speakers"),
    ],
)
def test_a_model_that_cannot_be_calibrated_stays_raw_and_says_why(
    speakers, columns, cause, tmp_path
):
    with pytest.warns(SupervoxWarning, match=cause):
        model = train(write_frames(tmp_path, speakers, columns=columns), "gmm-ubm", CALIBRATED)
    assert not model.calibrated
    assert cause in model.citation


def test_files_can_be_declared_sessions(tmp_path):
    changes = CALIBRATED | {"files_are_sessions": True}
    assert train(write_frames(tmp_path, 12, columns=["speaker"]), "gmm-ubm", changes).calibrated


def test_calibration_trials_are_fair_and_of_speakers_whom_the_cohort_lacks(listed, monkeypatch):
    def score_folds(planned, without):
        for fold in planned:
            cohort = without(fold.speakers).subsystems[0].branches[0].arrays["speakers"]
            assert not fold.speakers & set(cohort)
            for e, t in zip(*fold.pairs, strict=True):
                a, b = (c.recordings[0].recording for c in (fold.enrolments[e], fold.tests[t]))
                assert a.gender == b.gender
                assert (a.speaker, a.session) != (b.speaker, b.session)
                assert {fold.enrolments[e].speaker, fold.tests[t].speaker} <= fold.speakers
        held.extend(speaker for fold in planned for speaker in fold.speakers)
        return real(planned, without)

    real, held = folds.score_folds, []
    monkeypatch.setattr(folds, "score_folds", score_folds)
    assert train(listed, "gmm-ubm", CALIBRATED | {"normalisation.kind": "s"}).calibrated
    assert sorted(held) == list(range(14))


def test_calibrated_ratios_hold_for_new_speakers(tmp_path):
    model = train(write_frames(tmp_path / "background", 30), "gmm-ubm", CALIBRATED | {"kind": "s"})
    pairs = [(a, b) for a in range(12) for b in range(a % 2, 12, 2)]
    trials = [(f"{a}-0", f"{b}-1") for a, b in pairs]
    ratios = model.score(write_frames(tmp_path / "new", 12, seed=1), trials)["score"].to_numpy()
    same = np.equal(*np.transpose(pairs))
    cllr = (np.logaddexp(0, -ratios[same]).mean() + np.logaddexp(0, ratios[~same]).mean()) / np.log(
        4
    )
    assert cllr < 0.5


def test_a_held_out_speakers_copies_are_held_out_too(corpus):
    recipe = load_recipe("jfa", {"speeds": [0.9], "channels": 1, "by_gender": False})
    listed = supervox.read_recordings(corpus / "background.tsv")[:18]
    population = read_population(listed, sources(recipe, 16000), Cache(), skip_bad=False)
    (subsystem,) = recipe.subsystems
    whole = population.background(subsystem.frontend, 16000, subsystem.augment.copies)
    speakers = len(set(population.speakers))
    assert (len(whole.rows), len(set(whole.speakers))) == (3 * 18, 2 * speakers)

    held = [f.key for f, s in zip(population.features, population.speakers, strict=True) if s == 0]
    rest = replace(whole, without=frozenset({0}))
    assert len(rest.rows) == 3 * (18 - len(held))
    assert not any(rest.excerpts[row].key.startswith(tuple(held)) for row in rest.rows)


def test_only_simulated_channels_are_said(corpus):
    alone = [Recording(r.id, r.path) for r in supervox.read_recordings(corpus / "eval.tsv")[:6]]
    with pytest.warns(SupervoxWarning, match="simulated ones alone"):
        train(alone, "jfa", {"channels": 1, "by_gender": False})


def test_a_change_to_a_subsystem_of_the_other_rate_is_refused(corpus):
    with pytest.raises(SupervoxError, match="not used at 16000 Hz; choose from 0"):
        train(corpus / "eval.tsv", "glds", {"subsystems.1.frontend.cepstra": 8})


@pytest.mark.parametrize("archive", ["all.npz", "all.ark"])
def test_each_matrix_of_an_archive_can_be_a_session(listed, archive, tmp_path):
    files = supervox.read_recordings(listed)
    write_arrays(tmp_path / archive, ((r.id, np.load(r.path)) for r in files))
    members = [
        replace(r, speaker=r.id.split("-")[0]) for r in supervox.read_recordings(tmp_path / archive)
    ]
    assert train(members, "gmm-ubm", CALIBRATED | {"files_are_sessions": True}).calibrated
