import json
import os
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import supervox
from supervox.corpus.scores import read_scores
from supervox.errors import BadRecordingsError, SupervoxError, SupervoxWarning
from supervox.experiment import running
from supervox.experiment.folder import open_folder
from supervox.frontend import store
from supervox.synthetic import write_corpus

LISTS = ("background.tsv", "eval.tsv", "eval-trials.tsv")
PAIR = {"systems": ["gmm-ubm", "jfa"], "settings": {"gaussians": 8, "by_gender": False}}


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    sizes = {"background_speakers": 10, "eval_speakers": 6, "sessions": 2, "seconds": 2}
    return write_corpus(tmp_path_factory.mktemp("voices"), **sizes)


@pytest.fixture
def own_voices(voices, tmp_path):
    return shutil.copytree(voices, tmp_path / "voices")


@pytest.fixture
def trained(monkeypatch):
    """The names of the recipes that were trained."""
    names = []

    def train(recordings, recipe, **options):
        names.append(recipe.name)
        return supervox.train(recordings, recipe, **options)

    monkeypatch.setattr(running, "train", train)
    return names


def run(voices, output, experiment=PAIR, **options):
    lists = {
        name: options.pop(name, voices / file) for name, file in zip("brt", LISTS, strict=True)
    }
    return running.run_experiment(experiment, *lists.values(), output, report=False, **options)


def test_scores_are_those_of_each_system_run_apart(voices, tmp_path, monkeypatch):
    document = run(voices, tmp_path)
    monkeypatch.setenv("SUPERVOX_CACHE", str(tmp_path / "cold"))
    for row in document["systems"]:
        model = supervox.train(voices / LISTS[0], tmp_path / f"recipes/{row['system']}.toml")
        apart = model.score(voices / LISTS[1], voices / LISTS[2])
        written = read_scores(tmp_path / f"scores/{row['system']}.tsv")
        np.testing.assert_allclose(written["score"], apart["score"], atol=1e-4)
        assert row["eer"] == pytest.approx(supervox.evaluate(apart["score"], apart["label"]).eer)
        assert row["cllr"] is None  # raw scores have none


def test_each_file_is_analysed_once_for_all_front_ends(own_voices, tmp_path, monkeypatch):
    reads, analyse = Counter(), store.analyse_recording

    def counting(recording, wanted):
        reads[recording.id] += 1
        return analyse(recording, wanted)

    monkeypatch.setattr(store, "analyse_recording", counting)
    run(own_voices, tmp_path / "out", settings={"rate": 16000}, jobs=1)
    assert list(reads.values()) == [1] * 64


def test_a_stopped_run_resumes_and_a_rerun_does_nothing(voices, tmp_path, trained, monkeypatch):
    train = running.train

    def stopping(recordings, recipe, **options):
        if recipe.name == "jfa":
            raise KeyboardInterrupt
        return train(recordings, recipe, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(running, "train", stopping)
        run(voices, tmp_path)
    first = run(voices, tmp_path)
    monkeypatch.setattr(running.results, "compare", None)
    assert run(voices, tmp_path) == first == json.loads((tmp_path / "table.json").read_text())
    assert trained == ["gmm-ubm", "jfa"]


def test_every_kind_of_change_is_noticed(own_voices, tmp_path, trained):
    out, one = tmp_path / "out", PAIR | {"systems": ["gmm-ubm"]}

    def retrains(**options):
        trained.clear()
        run(own_voices, out, one, **options)
        return bool(trained)

    def edit(path, old, new):
        path.write_text(path.read_text().replace(old, new, 1))

    assert retrains() and not retrains(settings={"title": "Another", "costs": "voxsrc"})
    assert json.loads((out / "table.json").read_text())["costs"][0]["prior"] == 0.05
    first, second = sorted(own_voices.glob("eval/*/*/*.wav"))[:2]
    times = first.stat()
    shutil.copyfile(second, first)
    os.utime(first, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert retrains()
    edit(own_voices / LISTS[0], "\ts000\t", "\ts001\t")
    assert retrains()
    lines = (own_voices / LISTS[2]).read_text().splitlines(keepends=True)
    (own_voices / LISTS[2]).write_text("".join(lines[:-1]))
    assert retrains()
    edit(out / "scores/gmm-ubm.tsv", "nontarget", "target")
    assert retrains() and retrains(settings={"relevance": 4})


def test_shared_speakers_are_refused_unless_meant(voices, tmp_path):
    background, tested = (supervox.read_recordings(voices / name) for name in LISTS[:2])
    background[0] = replace(background[0], speaker=tested[0].speaker)
    with pytest.raises(SupervoxError, match=r"1 speaker.*s010.*--allow-overlap"):
        run(voices, tmp_path / "out", b=background)
    assert not (tmp_path / "out").exists()
    with pytest.warns(SupervoxWarning, match="biased"):
        document = run(voices, tmp_path / "out", b=background, allow_overlap=True)
    assert "biased" in document["caveats"][0]


def test_a_copy_under_another_name_is_refused(own_voices, tmp_path, trained):
    shutil.copyfile(*(next(own_voices.glob(f"{p}/*/*/*.wav")) for p in ("eval", "background")))
    with pytest.raises(SupervoxError, match="the sound of 1 recording"):
        run(own_voices, tmp_path / "out")
    assert not trained


def test_bad_files_come_at_once_and_are_remembered(own_voices, tmp_path, trained):
    for part in ("eval", "background"):
        next(own_voices.glob(f"{part}/*/*/*.wav")).write_bytes(b"not audio")
    with pytest.raises(BadRecordingsError) as caught:
        run(own_voices, tmp_path / "out")
    assert len(caught.value.problems) == 2 and not trained
    for _ in range(2):
        with pytest.warns(SupervoxWarning) as told:
            document = run(own_voices, tmp_path / "out", skip_bad=True)
        assert sum(str(warning.message).startswith("left out") for warning in told) == 3
    assert document["systems"][0]["targets"] == 22 and len(trained) == 2


def test_other_files_are_never_lost(voices, tmp_path):
    (tmp_path / "table.tsv").write_text("mine")
    with pytest.raises(SupervoxError, match=r"table\.tsv: was not written by an experiment"):
        run(voices, tmp_path)
    (tmp_path / "table.tsv").rename(tmp_path / "notes.tsv")
    run(voices, tmp_path)
    assert (tmp_path / "notes.tsv").read_text() == "mine"


def test_stale_files_go_unless_they_were_edited(tmp_path):
    with open_folder(tmp_path) as folder:
        for name in "abc":
            folder.write(name, b"drawn")
        folder.finish("step", "old", list("abc"), {})
        (tmp_path / "b").write_text("edited")
        folder.finish("step", "new", ["c"], {})
        with pytest.raises(SupervoxError, match="another experiment"), open_folder(tmp_path):
            pass
    assert [path.name for path in sorted(tmp_path.glob("?"))] == ["b", "c"]


def test_unlabelled_trials_are_refused(voices, tmp_path):
    with pytest.raises(SupervoxError, match="labelled target and nontarget"):
        run(voices, tmp_path, t=[("s010-0-0", "s010-1-0")])


def test_the_command_writes_everything(voices, tmp_path, cli):
    (tmp_path / "ranks.toml").write_text(
        """
        baseline = "=<b>4"
        eigenvalues = ["=<b>4"]
        [[systems]]
        system = "jfa"
        name = "=<b>{rank}"
        sweep.rank = [2, 4]
        """
    )
    trials = pl.read_csv(voices / LISTS[2], separator="\t")
    trials = trials.with_columns(enrol="m" + pl.col("enrol"), take=pl.col("test").str.tail(1))
    trials.write_csv(tmp_path / "key.tsv", separator="\t")
    (tmp_path / "map").write_text("".join(f"{m} {m[1:]}\n" for m in trials["enrol"].unique()))
    out = tmp_path / "out"
    command = (
        *("experiment", tmp_path / "ranks.toml", "--background", voices / LISTS[0]),
        *("--recordings", voices / LISTS[1], "--trials", tmp_path / "key.tsv"),
        *("--enrollments", tmp_path / "map", "--set", "gaussians=8", "-o", out),
    )
    status, text, _ = cli(*command)
    assert status == 0 and "=<b>2 minus =<b>4" in text
    document = json.loads(cli(*command, "--json")[1])
    assert {"gender", "take (key)"} <= document["groups"].keys()
    [spectrum] = document["eigenvalues"]["=<b>4"]
    assert len(spectrum) == 4 and spectrum == sorted(spectrum, reverse=True)
    table = pl.read_csv(out / "table.tsv", separator="\t")
    assert table["system"].to_list() == ["'=<b>2", "'=<b>4"]
    assert table["eer"].to_list() == [row["eer"] for row in document["systems"]]
    assert json.loads((out / "versions.json").read_text())["numpy"] == np.__version__
    for name in ("det", "eigenvalues"):
        assert (out / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "<svg" in (out / f"figures/{name}.svg").read_text("utf-8")
    page = (out / "report.html").read_text("utf-8")
    assert "Eigenvalues" in page and "<b>" not in page
