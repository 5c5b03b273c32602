import os
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from supervox import SupervoxError
from supervox.compute import cache
from supervox.compute.arrays import ragged

BLOCK = {"values": np.arange(1000, dtype=np.float32)}  # a little over 4,000 bytes on disk


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SUPERVOX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(folder):
    return list(folder.rglob("*.safetensors"))


def age(folder):
    """Make every entry an hour older."""
    for path in entries(folder):
        os.utime(path, (path.stat().st_mtime - 3600,) * 2)


def test_an_entry_is_made_once_and_outlives_its_job():
    given = {"frames": ragged([np.ones((2, 3), np.int8)]), "none": np.empty((4, 0)), **BLOCK}
    with cache.job() as first:
        assert first.read("key") is None
        first.remember("key", lambda: given)
    with cache.job() as second:
        found = second.remember("key", lambda: pytest.fail("it was made again"))
        assert second.read("another key") is None
    assert found["none"].shape == (4, 0)
    assert_array_equal(found["values"], BLOCK["values"], strict=True)
    assert_array_equal(found["frames"][0], given["frames"][0], strict=True)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:5],
        lambda data: data[:-1],
        lambda data: bytes(len(data)),
        lambda data: b"\xff" * 8 + data[8:],
        lambda data: data.replace(b"F32", b"F33"),
        lambda data: data.replace(b"shape", b"shave"),
        lambda data: data.replace(b"[1000]", b"[1001]"),
    ],
)
def test_a_damaged_entry_is_made_again(folder, damage):
    with cache.job() as job:
        job.write("key", BLOCK)
        (path,) = entries(folder)
        path.write_bytes(damage(path.read_bytes()))
        assert job.read("key") is None
        job.remember("key", lambda: BLOCK)
        assert_array_equal(job.read("key")["values"], BLOCK["values"])


def test_the_cap_evicts_what_was_used_longest_ago(folder, monkeypatch):
    with cache.job() as job:
        for key in "abcd":
            job.write(key, BLOCK)
            age(folder)
    monkeypatch.setenv("SUPERVOX_CACHE_GB", "9e-6")
    with cache.job() as job:
        job.read("a")
    assert [key for key in "abcd" if job.read(key)] == ["a", "d"]


def test_the_cap_never_evicts_a_running_jobs_entries(folder, monkeypatch):
    with cache.job() as earlier:
        earlier.write("stale", BLOCK)
        earlier.write("reused", BLOCK)
    age(folder)
    monkeypatch.setenv("SUPERVOX_CACHE_GB", "0")
    with cache.job() as running:
        running.read("reused")
        running.write("new", BLOCK)
        for _ in range(2):
            time.sleep(0.02)  # past the grain of the file system's clock
            with cache.job():
                pass
        assert [key for key in ("stale", "reused", "new") if running.read(key)] == ["reused", "new"]
    assert not entries(folder)


def test_a_killed_job_holds_nothing(folder, monkeypatch):
    monkeypatch.setenv("SUPERVOX_CACHE_GB", "0")
    with cache.job() as job:
        (folder / "jobs" / "killed").touch()
        job.write("key", BLOCK)
    assert not entries(folder)
    assert not list((folder / "jobs").iterdir())


def test_only_the_owner_can_read_the_entries(folder):
    with cache.job():
        assert (folder / "entries").stat().st_mode & 0o077 == 0


def test_bad_settings_of_the_cache_are_named(folder, monkeypatch):
    folder.write_text("a file")
    with pytest.raises(SupervoxError, match="set SUPERVOX_CACHE to"), cache.job():
        pass
    monkeypatch.setenv("SUPERVOX_CACHE_GB", "plenty")
    with pytest.raises(SupervoxError, match="SUPERVOX_CACHE_GB"), cache.job():
        pass
