import json

import pytest
from simulated_scores import recordings, scores

from supervox.corpus.scores import write_scores
from supervox.corpus.trials import read_trials, write_trials
from supervox.evaluation.metrics import evaluate
from supervox.scoring.costs import Costs, preset


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scores("a.tsv", scores())
    write_scores("bare.tsv", scores(gap=3).drop("label"))
    write_scores("targets.tsv", scores().filter("label"))
    write_trials("key.tsv", scores().drop("score"))
    rows = [f"{r.id}\t{r.id}.wav\t{r.speaker}\t{r.session}\t{r.gender}\n" for r in recordings()]
    (tmp_path / "list.tsv").write_text("id\tpath\tspeaker\tsession\tgender\n" + "".join(rows))


@pytest.mark.parametrize(
    ("options", "costs"),
    [
        ([], Costs()),
        (["--costs", "sre16"], preset("sre16")),
        (["--cost-miss", 2, "--cost-false-accept", 3, "--prior", 0.4], Costs(2, 3, 0.4)),
    ],
)
def test_one_file_gives_one_object(cli, options, costs):
    status, out, err = cli("evaluate", "a.tsv", "--json", *options)
    expected = evaluate(scores()["score"], scores()["label"], costs=costs)
    assert (status, err) == (0, "")
    for key in ("eer", "min_dcf", "act_dcf", "cllr", "min_cllr"):
        assert json.loads(out)[key] == pytest.approx(getattr(expected, key))


def test_systems_are_compared_although_the_audio_is_gone(cli, tmp_path):
    command = "evaluate", "a.tsv", "bare.tsv", "--trials", "key.tsv", "--recordings", "list.tsv"
    status, out, err = cli(*command, "--report", "r.html")
    assert status == 0
    assert "bare.tsv minus a.tsv" in out
    assert "likelihood ratios" in out
    assert "durations of 36 of 36" in err
    assert "durations of 36 of 36" in (tmp_path / "r.html").read_text("utf-8")
    document = json.loads(cli(*command, "--json")[1])
    assert document["differences"][0]["eer"] < 0
    assert list(document["groups"]) == ["gender"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate bare.tsv", "bare.tsv: has no labels"),
        ("evaluate targets.tsv", "targets.tsv: there are no non-target trials"),
        ("evaluate absent.tsv", "absent.tsv"),
        ("evaluate a.tsv --costs sre99", "choose from"),
        ("evaluate a.tsv --costs voxsrc --prior 0.5", "not both"),
        ("evaluate a.tsv --prior 1", "between 0 and 1"),
        ("evaluate a.tsv --report a.tsv", "would be lost"),
        ("trials list.tsv -o list.tsv", "would be lost"),
    ],
)
def test_errors_are_one_line(cli, command, cause):
    status, out, err = cli(*command.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_trials_are_written_as_a_key(cli):
    status, out, _ = cli("trials", "list.tsv", "-o", "t.tsv", "--nontargets", 100, "--json")
    assert (status, json.loads(out)["targets"]) == (0, 72)
    assert read_trials("t.tsv")["label"].value_counts(sort=True).rows() == [
        (False, 100),
        (True, 72),
    ]
