import dataclasses
import json
import random
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import numpy as np
import pytest
from voices import voice

import supervox
from supervox import Gallery, Policy, SupervoxError, SupervoxWarning
from supervox.gallery import StorageError, UnknownSpeakerError, WrongSpeakerError, records
from supervox.gallery.identification import search_threshold
from supervox.gallery.packing import pack, unpack
from supervox.model import storage

WIDE = ("wide", "wide")


@pytest.fixture
def gallery(tmp_path, calibrated):
    gallery = Gallery(tmp_path / "a gallery?#%.db", model=calibrated)
    for number, name in enumerate(["ann", "bob"]):
        gallery.enroll(name, voice(number, seconds=8))
    return gallery


@pytest.fixture(scope="module")
def raw(corpus):
    return supervox.train(corpus / "background.tsv", "gmm-ubm", settings={"ubm.gaussians": 16})


def recalibrated(model, change):
    """`change` maps a model's calibrations, by condition, to others."""
    ensembles = [
        dataclasses.replace(each, calibrations=change(each.calibrations))
        for each in model.ensembles
    ]
    return dataclasses.replace(model, ensembles=ensembles)


def stricter(calibrations):
    return {
        condition: msgspec.structs.replace(each, weights=tuple(w / 2 for w in each.weights))
        for condition, each in calibrations.items()
    }


def test_verify_agrees_with_the_model_to_rounding(gallery, calibrated):
    speaker = calibrated.enroll(voice(0, seconds=8))
    for test, same in (voice(0, 1), True), (voice(1, 1), False):
        result = Gallery(gallery.path).verify("ann", test)
        assert result.accepted == same
        assert result.llr == pytest.approx(calibrated.verify(speaker, test).llr, abs=2e-3)


def test_an_uncalibrated_model_decides_only_with_a_threshold(tmp_path, raw):
    gallery = Gallery(tmp_path / "g", model=raw)
    with pytest.warns(SupervoxWarning, match="cannot check"):
        gallery.enroll("ann", [voice(0), voice(0, 2)])
    expected = raw.verify(raw.enroll([voice(0), voice(0, 2)]), voice(0, 1)).score
    assert gallery.verify("ann", voice(0, 1)).score == pytest.approx(expected, abs=1e-3)
    with pytest.raises(SupervoxError, match="threshold"):
        bool(gallery.identify(voice(0, 1)))
    assert gallery.identify(voice(0, 1), policy=Policy(threshold=expected - 0.1)).speaker == "ann"


@pytest.mark.parametrize("size", [0, 1e-30, 1e-6, 1, 65520, 1e9])
def test_half_precision_neither_overflows_nor_vanishes(size):
    values = (np.random.default_rng(0).normal(size=(1, 32, 8)) * size).astype(np.float32)
    back = unpack(pack({"0/first": values, "0/counts": values}))
    assert np.array_equal(back["0/counts"], values) and back["0/first"].dtype == np.float32
    np.testing.assert_allclose(back["0/first"], values, rtol=2**-11, atol=1e-7 * size)


def test_enrolling_later_is_enrolling_together(gallery):
    assert gallery.enroll("ann", voice(0, 2)).speaker.recordings == 2
    gallery.enroll("twin", [voice(0, seconds=8), voice(0, 2)])
    assert gallery.verify("ann", voice(0, 1)) == gallery.verify("twin", voice(0, 1))


def test_a_repeated_recording_changes_nothing(gallery):
    before = gallery.path.read_bytes()
    samples = np.frombuffer(voice(0, seconds=8)[44:], "<i2")
    assert gallery.enroll("ann", [voice(0, seconds=8), (samples / 65536, 16000)]).added == 0
    assert gallery.path.read_bytes() == before
    assert gallery.enroll("cy", [voice(2), voice(2)]).added == 1


def test_a_stranger_is_refused_unless_forced(gallery):
    before = gallery.path.read_bytes()
    for name in "ann", "new":
        with pytest.raises(WrongSpeakerError, match="clearly not"):
            gallery.enroll(name, [voice(0, 1), voice(0, 2), voice(1, 1), voice(1, 2)])
    with pytest.raises(SupervoxError):
        gallery.enroll("ann", [voice(0, 1), b"not audio"])
    assert gallery.path.read_bytes() == before
    assert gallery.enroll("ann", voice(1, 1), force=True).added == 1


def test_only_a_stored_enrolment_creates_the_file(tmp_path, calibrated):
    gallery = Gallery(tmp_path / "new" / "g", model=calibrated)
    assert gallery.speakers() == []
    for attempt in (
        lambda: gallery.verify("ann", voice(0)),
        lambda: gallery.identify(voice(0)),
        lambda: gallery.forget("ann"),
        lambda: gallery.swap_model(calibrated),
        lambda: gallery.enroll("ann", [voice(0, seconds=8), voice(1)]),
    ):
        with pytest.raises(SupervoxError):
            attempt()
    assert not list(tmp_path.iterdir())
    gallery.enroll("ann", voice(0))
    assert list(gallery.path.parent.iterdir()) == [gallery.path]
    assert stat.S_IMODE(gallery.path.stat().st_mode) == 0o600


def test_nothing_enters_the_feature_cache(gallery, tmp_path, monkeypatch):
    monkeypatch.setenv("SUPERVOX_CACHE", str(tmp_path / "cache"))
    (path := tmp_path / "cy.wav").write_bytes(voice(2))
    gallery.enroll("cy", supervox.Recording("cy", path))
    assert gallery.identify(path).speaker == "cy"
    assert not (tmp_path / "cache").exists()


def test_names(gallery):
    for name in "<b>x</b>", 'O\'Neil "Jr"; DROP TABLE speakers', "../a/b\\c", "007", "Zoe\u0308":
        gallery.enroll(name, voice(2))
    assert "007" in [speaker.name for speaker in gallery.speakers()]
    assert gallery.enroll(" Zo\u00eb ", voice(2)).added == 0
    for name in "", "  ", "a\nb", "\x1b[2J", "\ud800", "x" * 201, None:
        with pytest.raises(SupervoxError, match="cannot be a name"):
            gallery.enroll(name, voice(2))
    with pytest.raises(UnknownSpeakerError):
        gallery.verify("Ann", voice(0))


def test_identify_ranks_as_verify_scores(gallery):
    found = gallery.identify(voice(1, 1))
    assert found.speaker == "bob" and list(found.candidates) == ["bob", "ann"]
    for name, result in found.candidates.items():
        single = gallery.verify(name, voice(1, 1))
        assert result.llr == pytest.approx(single.llr, abs=1e-4)
        assert result.threshold > single.threshold
    gallery.forget("bob")
    assert not gallery.identify(voice(1, 1))
    gallery.forget("ann")
    assert gallery.identify(voice(1, 1)).to_dict()["candidates"] == []


def test_the_threshold_rises_with_the_count_but_stays_within_reach(calibrated):
    index, condition = calibrated.route(*WIDE)
    ceiling = calibrated.ensembles[index].calibrations[condition].bounds[1]
    found = [search_threshold(calibrated, Policy(), WIDE, 10**power) for power in range(6)]
    thresholds = [threshold for threshold, _ in found]
    assert thresholds[0] == calibrated.threshold(Policy(), *WIDE)
    assert np.all(np.diff(thresholds) > 0) and thresholds[-1] < ceiling
    assert not found[0][1] and found[-1][1]
    shared, _ = search_threshold(calibrated, Policy(false_accept_rate=0.8), WIDE, 2)
    assert shared == calibrated.threshold(Policy(false_accept_rate=0.4), *WIDE)
    with pytest.raises(SupervoxError, match="shared among 1,000"):
        search_threshold(calibrated, Policy(false_accept_rate=0.01), WIDE, 1000)


def test_speakers_that_cannot_be_scored_are_named(tmp_path, calibrated):
    def like_with_like(calibrations):
        return dict.fromkeys([WIDE, ("narrow", "narrow")], next(iter(calibrations.values())))

    gallery = Gallery(tmp_path / "g", model=recalibrated(calibrated, like_with_like))
    assert gallery.enroll("phoned", voice(1, rate=8000)).speaker.bandwidth == "narrow"
    with pytest.raises(SupervoxError, match="narrow against wide"):
        gallery.identify(voice(0, 1))
    gallery.enroll("ann", voice(0))
    found = gallery.identify(voice(0, 1))
    assert (found.speaker, found.searched, found.unscored) == ("ann", 1, ["phoned"])
    assert "phoned" in found.caveats[0]


def test_identify_follows_another_writer_and_reads_only_what_changed(gallery, monkeypatch):
    other, model, chance = Gallery(gallery.path), gallery.model, random.Random(0)
    clips = [model.analyse(voice(2, take, seconds=2)) for take in range(4)]
    reads, template = [], records.template
    monkeypatch.setattr(records, "template", lambda *given: reads.append(1) or template(*given))
    gallery.identify(clips[0])
    other.enroll("cy", clips[1])
    for _ in range(2):
        assert gallery.identify(clips[0], top=1).candidates.keys() == {"cy"}
    assert len(reads) == 3
    for _ in range(50):
        if chance.random() < 0.3:
            other.forget(chance.choice(other.speakers()).name)
        other.enroll(str(chance.randrange(20)), chance.choice(clips), force=True)
        gallery.identify(clips[0])
    ranked = gallery.identify(clips[0], top=99).candidates
    expected = {each.name: other.verify(each.name, clips[0]).llr for each in other.speakers()}
    assert {name: each.llr for name, each in ranked.items()} == pytest.approx(expected, abs=1e-4)


def test_threads_share_a_gallery(gallery):
    clip = gallery.model.analyse(voice(2, seconds=2))

    def work(number):
        gallery.enroll(str(number), clip)
        return str(number) in gallery.identify(clip, top=99).candidates

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(24)))


def test_forget_leaves_no_trace(tmp_path, raw):
    """Enough rows, in a shuffled order, that SQLite moves them between pages."""
    gallery, chance = Gallery(tmp_path / "g", model=raw), random.Random(1)
    samples = np.frombuffer(voice(0)[44:], "<i2")
    names = [chance.randbytes(chance.randrange(8, 90)).hex() for _ in range(80)]
    for number, name in enumerate(names):
        gallery.enroll(name, (samples[number * 301 :][:16000], 16000))

    def pieces():
        with closing(sqlite3.connect(gallery.path)) as database:
            rows = database.execute("SELECT data FROM recordings UNION SELECT data FROM templates")
            return {
                data[i : i + 24] for (data,) in rows for i in (0, *range(999, len(data) - 24, 999))
            }

    before, kept = pieces(), gallery.verify(names[0], voice(0, 1))
    for name in (gone := chance.sample(names[1:], 50)):
        gallery.forget(name)
        assert name[:16].encode() not in gallery.path.read_bytes()
    data, erased = gallery.path.read_bytes(), before - pieces()
    assert len(erased) > 2 * len(gone)
    assert not [piece for piece in erased if len(set(piece)) > 12 and piece in data]
    assert list(tmp_path.iterdir()) == [gallery.path]
    assert len(gallery.speakers()) == 30 and gallery.verify(names[0], voice(0, 1)) == kept


def test_it_keeps_its_own_model(gallery, raw, monkeypatch):
    monkeypatch.setattr(storage, "load", None)
    assert Gallery(gallery.path).verify("ann", voice(0, 1))
    with pytest.raises(SupervoxError, match="keeps another model"):
        Gallery(gallery.path, model=raw)


def test_a_recalibrated_model_is_swapped_in(gallery, calibrated):
    before = gallery.identify(voice(0, 1)).candidates["ann"].llr
    Gallery(gallery.path).swap_model(new := recalibrated(calibrated, stricter))
    after = gallery.identify(voice(0, 1)).candidates["ann"].llr
    assert after == pytest.approx(new.compare(voice(0, seconds=8), voice(0, 1)).llr, abs=2e-3)
    assert after < before


def test_a_model_that_would_strand_or_bias_anyone_is_refused(gallery, calibrated, raw):
    before = gallery.path.read_bytes()
    sketch = np.frombuffer(calibrated.analyse(voice(1, seconds=8)).speech.sketch, np.uint8)
    for model, cause in (
        (raw, "suit only its own model"),
        (dataclasses.replace(calibrated, sketches=sketch[None]), "'bob'.*own background"),
        (
            recalibrated(calibrated, lambda old: {("narrow", "narrow"): next(iter(old.values()))}),
            "calibrated only for",
        ),
    ):
        with pytest.raises(SupervoxError, match=cause):
            gallery.swap_model(model)
    assert gallery.path.read_bytes() == before


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 2", "newer version"),
        ("PRAGMA application_id = 0", "not a supervox gallery"),
        ("UPDATE templates SET data = substr(data, 1, 999)", "damaged"),
        ("DELETE FROM templates", "damaged"),
        ("DROP TABLE speakers", "damaged"),
        ("UPDATE speakers SET seconds = 'x'", "damaged"),
        ("UPDATE model SET data = substr(data, 1, 99999)", "damaged"),
    ],
)
def test_an_unusable_database_is_explained(gallery, statement, cause):
    with closing(sqlite3.connect(gallery.path, isolation_level=None)) as database:
        database.execute(statement)
    with pytest.raises(SupervoxError, match=cause):
        Gallery(gallery.path).verify("ann", voice(0, 1))


def test_other_files_are_left_alone(gallery, tmp_path, calibrated):
    whole = gallery.path.read_bytes()
    for data, cause in (voice(0), "not a supervox gallery"), (whole[: len(whole) // 2], "damaged"):
        gallery.path.write_bytes(data)
        with pytest.raises(StorageError, match=cause):
            gallery.enroll("cy", voice(2))
        assert gallery.path.read_bytes() == data
    with pytest.raises(StorageError, match="name a file"):
        Gallery(tmp_path).speakers()


def test_the_commands(cli, tmp_path, calibrated, raw, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    calibrated.save("model.svx")
    raw.save("raw.svx")
    recalibrated(calibrated, stricter).save("new.svx")
    for name, data in {"a0": voice(0, seconds=8), "a1": voice(0, 1), "b": voice(1, 1)}.items():
        (tmp_path / name).write_bytes(data)

    def run(*arguments):
        status, out, _ = cli(*arguments, "--json")
        return status, json.loads(out)

    assert cli("identify", "a1")[0] == 2 and "Nobody is enrolled" in cli("speakers")[1]
    assert cli("enroll", "<Zoë/>", "a0", "--model", "model.svx")[0] == 0
    assert "repeated" in cli("enroll", "<Zoë/>", "a0")[1]
    assert cli("enroll", "<Zoë/>", "b")[0] == 2
    status, verdict = run("verify", "<Zoë/>", "a1")
    assert status == 0 and {"llr", "threshold", "accepted", "model"} <= verdict.keys()
    assert cli("verify", "<Zoë/>", "b")[0] == 1 and cli("verify", "bob", "b")[0] == 2
    assert cli("identify", "a1")[1].startswith("Speaker: <Zoë/>")
    status, found = run("identify", "b")
    assert (status, found["speaker"], found["candidates"][0]["speaker"]) == (1, None, "<Zoë/>")
    assert cli("swap-model", "new.svx")[0] == 0
    assert run("verify", "<Zoë/>", "a1")[1]["llr"] < verdict["llr"]
    assert cli("forget", "<Zoë/>")[0] == 0 and run("speakers")[1]["speakers"] == []

    assert cli("enroll", "ann", "a0", "--gallery", "raw.db", "--model", "raw.svx")[0] == 0
    assert cli("identify", "a1", "--gallery", "raw.db")[0] == 2
    assert cli("verify", "ann", "a1", "--gallery", "raw.db", "--threshold=-99")[0] == 0
