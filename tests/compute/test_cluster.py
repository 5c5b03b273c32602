"""A real scheduler and two worker processes, on loopback."""

import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import supervox
from supervox import BadRecordingsError, Recording, SupervoxError, compute
from supervox.compute import cache
from supervox.methods import background

distributed = pytest.importorskip("distributed")
from supervox.compute import cluster  # noqa: E402

SETTINGS = {"ubm.gaussians": 8, "ubm.iterations": 2, "rank": 3, "method.iterations": 3}


def local_cluster(workers):
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=quiet
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as workers, distributed.Client(workers, set_as_default=False) as client:
        yield client


@pytest.fixture(autouse=True)
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SUPERVOX_CACHE", str(tmp_path / "cache"))


def held(client):
    return sum(len(keys) for keys in client.has_what().values())


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_results_keep_their_order_and_arguments_their_meaning(client):
    awkward = [(len, "x"), ["a", {"b": 1}], "text", *range(20)]
    with compute.using(cluster=client):
        assert compute.jobs() == 2
        assert list(compute.each(lambda item: item, awkward)) == awkward
        for count in (1, 2, 7):
            assert compute.total(lambda n: [n], range(count)) == list(range(count))


def test_stored_data_is_loaded_once_and_let_go(client, tmp_path):
    def load(name):
        with (tmp_path / "loads").open("a") as log:
            log.write(f"{name}\n")
        return np.ones(100_000)

    first, second = ([compute.Stored(n, partial(load, n)) for n in ns] for ns in ("abcd", "xy"))
    with compute.using(cluster=client):
        assert [compute.total(np.sum, first) for _ in range(3)] == [400_000] * 3
        assert sorted((tmp_path / "loads").read_text().split()) == list("abcd")
        compute.total(np.sum, second)
        assert eventually(lambda: len(client.who_has()) == 2)
    assert eventually(lambda: held(client) == 0)


def test_a_worker_opens_the_model_once_for_all_its_tasks(client):
    model = []
    with compute.using(cluster=client):
        seen = list(compute.each(lambda _: model.append(0) or (os.getpid(), len(model)), range(12)))
    assert len(set(seen)) == 12


def test_errors_come_back_as_themselves(client):
    def fail(name):
        raise BadRecordingsError({name: "is silent"})

    with compute.using(cluster=client), pytest.raises(BadRecordingsError) as raised:
        compute.total(fail, ["a", "a", "a"])
    assert raised.value.problems == {"a": "is silent"}


def test_a_cache_that_the_workers_cannot_see_is_named(client, tmp_path):
    with compute.using(cluster=client):
        (tmp_path / "cache").rename(tmp_path / "elsewhere")
        with pytest.raises(SupervoxError, match="does not share this cache"):
            compute.total(abs, [1])
        (tmp_path / "elsewhere").rename(tmp_path / "cache")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that differs among processes")
def test_audio_that_the_workers_cannot_see_is_never_skipped(client, corpus, monkeypatch):
    recording = supervox.read_recordings(corpus / "eval.tsv")[0]
    monkeypatch.chdir(recording.path.parent)
    private = Recording("a", Path("/proc/self/cwd", recording.path.name))
    with pytest.raises(SupervoxError, match="same paths"):
        supervox.train([private], "glds", cluster=client, skip_bad=True)


def test_a_cluster_without_workers_is_given_up(monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 0.2)
    with (
        local_cluster(0) as empty,
        pytest.raises(SupervoxError, match="has no workers"),
        compute.using(cluster=empty.scheduler_address),
    ):
        pass


def test_scores_match_a_local_run_also_when_a_worker_is_killed(
    client, corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr(background, "_SHARD_EXCERPTS", 12)
    listed = supervox.read_recordings(corpus / "background.tsv")[::2]

    def scores(name, where):
        monkeypatch.setenv("SUPERVOX_CACHE", str(tmp_path / name))
        model = supervox.train(listed, "jfa", settings=SETTINGS, cluster=where)
        return model.score(corpus / "eval.tsv", corpus / "eval-trials.tsv", cluster=where)["score"]

    expected = scores("local", None)
    np.testing.assert_allclose(scores("whole", client.scheduler.address), expected, atol=2e-3)

    victims, iterate = [], cache.Cache.iterate

    def deadly(self, key, start, update, steps, label):
        """Kill the worker that holds most, between two iterations of the subspace."""
        done = []

        def step(*arguments):
            if key.startswith("jfa") and len(done) == 1 and not victims:
                holdings = client.has_what()
                address = max(holdings, key=lambda worker: len(holdings[worker]))
                victims.append(len(holdings[address]))
                os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGKILL)
            done.append(True)
            return update(*arguments)

        return iterate(self, key, start, step, steps, label)

    monkeypatch.setattr(cache.Cache, "iterate", deadly)
    np.testing.assert_allclose(scores("killed", client), expected, atol=2e-3)
    assert victims[0] > 0
