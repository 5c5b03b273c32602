"""Kills, a full disk and rival writers. Writers are forked, with their recordings analysed."""

import itertools
import multiprocessing
import random
import resource
import sqlite3
import time
from contextlib import closing

import pytest
from voices import voice

import supervox
from supervox import Gallery
from supervox.gallery import StorageError, database, records

pytestmark = pytest.mark.filterwarnings("ignore:.*(cannot check|use of fork)")
forking = multiprocessing.get_context("fork")


@pytest.fixture(scope="module")
def model(corpus):
    return supervox.train(corpus / "background.tsv", "gmm-ubm", settings={"ubm.gaussians": 16})


@pytest.fixture(scope="module")
def clips(model):
    clips = [model.analyse(voice(0, take, seconds=2)) for take in range(8)]
    model.enroll(clips)  # compiles before any fork
    return clips


def whole_speakers(gallery):
    """Each speaker's number of recordings, once every row is found sound and accounted for."""
    with database.reading(gallery.path) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        entries = records.entries(connection)
        for entry in entries:
            kept = records.summaries(connection, entry)
            stored = records.template(connection, entry, 0)
            for name, array in gallery.model.enroll(kept).arrays.items():
                assert abs(stored[name] - array).max() < 1e-4
        rows = "SELECT (SELECT count(*) FROM recordings), (SELECT count(*) FROM templates)"
        counts = {entry.speaker.name: entry.speaker.recordings for entry in entries}
        assert connection.execute(rows).fetchone() == (sum(counts.values()), len(counts))
    return counts


def test_a_hundred_kills_lose_nothing(tmp_path, model, clips):
    def enrol_for_ever(gallery, turn, pipe):
        pipe.send(None)
        for number in itertools.count():
            for pair in clips[:2], clips[2:4]:
                pipe.send(gallery.enroll(f"{turn}-{number}", pair, force=True).speaker)

    chance, acknowledged, interrupted = random.Random(0), {}, 0
    for turn in range(100):
        gallery = Gallery(tmp_path / f"{turn // 10}.db", model=model)
        journal = gallery.path.with_suffix(".db-journal")
        ours, theirs = forking.Pipe(duplex=False)
        writer = forking.Process(target=enrol_for_ever, args=(gallery, turn, theirs))
        writer.start()
        theirs.close()
        # None at all kills some writers as they create the file.
        messages = [ours.recv() for _ in range(1 + turn % 3)]
        while turn % 2 and writer.is_alive() and not journal.exists():
            time.sleep(1e-4)
        time.sleep(chance.uniform(0, 0.001 if turn % 2 else 0.01))
        writer.kill()
        writer.join()
        assert writer.exitcode == -9
        interrupted += journal.exists()
        with pytest.raises(EOFError):
            while True:
                messages.append(ours.recv())
        acknowledged.setdefault(gallery.path, {}).update(
            (speaker.name, speaker.recordings) for speaker in messages[1:]
        )
        gallery.speakers()  # rolls back
    assert interrupted, "no kill came inside a transaction"
    for path, promised in acknowledged.items():
        stored = whole_speakers(Gallery(path))
        assert promised and set(stored.values()) <= {2, 4}
        assert all(stored[name] >= count for name, count in promised.items())


def test_eight_writers_at_once(tmp_path, model, clips):
    def write(number):
        gallery = Gallery(tmp_path / "g", model=model)
        start.wait()
        gallery.enroll("shared", clips[number], force=True)
        for index in range(5):
            gallery.enroll(f"{number}-{index}", clips[:2], force=True)
        gallery.forget(f"{number}-4")

    start = forking.Barrier(8)
    writers = [forking.Process(target=write, args=(number,)) for number in range(8)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 8
    own = {f"{number}-{index}": 2 for number in range(8) for index in range(4)}
    assert whole_speakers(Gallery(tmp_path / "g")) == own | {"shared": 8}


def test_a_disk_that_fills_at_any_point(tmp_path, model, clips):
    """The limit on a file's size stands in for the disk: writes past it fail."""

    def fill():
        expected, refusals = {}, 0
        for limit in itertools.count(0, 8192):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            try:
                gallery.enroll(str(limit), clips[:2], force=True)
                expected[str(limit)] = 2
            except StorageError as error:
                assert "full" in str(error)
                refusals += 1
            assert whole_speakers(gallery) == expected
            if len(expected) == 3:
                break
        assert refusals > 10

    gallery = Gallery(tmp_path / "g", model=model)
    writer = forking.Process(target=fill)
    writer.start()
    writer.join()
    assert writer.exitcode == 0
    assert gallery.enroll("later", clips[0]).added == 1 and len(whole_speakers(gallery)) == 4


def test_a_busy_gallery_is_explained(tmp_path, model, clips, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 0.01)
    gallery = Gallery(tmp_path / "g", model=model)
    gallery.create()
    with closing(sqlite3.connect(gallery.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StorageError, match="busy"):
            gallery.enroll("ann", clips[0])
