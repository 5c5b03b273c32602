import json
import os
import tempfile

from supervox.model.recipe import built_in


def test_every_system_runs_and_nothing_is_left(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SUPERVOX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    status, text, _ = cli("demo", "--json")
    document = json.loads(text)
    assert status == 0 and document["synthetic"] and "synthetic" in document["title"]
    assert [row["system"] for row in document["systems"]] == built_in()
    assert all(row["eer"] < 0.3 for row in document["systems"])
    assert not list(tmp_path.iterdir())
    assert os.environ["SUPERVOX_CACHE"] == str(tmp_path / "cache")


def test_a_corpus_is_used_as_it_is(cli, corpus, monkeypatch):
    monkeypatch.setattr("supervox.experiment.demo.built_in", lambda: ["glds"])
    status, text, _ = cli("demo", "--corpus", corpus)
    assert status == 0 and "of 24 speakers" in text and "synthetic" not in text


def test_a_folder_without_the_lists_is_explained(cli, tmp_path):
    status, _, error = cli("demo", "--corpus", tmp_path)
    assert status == 2 and "lacks background.tsv" in error
