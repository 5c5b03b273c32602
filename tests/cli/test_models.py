"""`train`, `score` and `info`."""

import hashlib
import json
import subprocess
import sys

import pytest
from small_models import write_frames

import supervox
from supervox.model.recipe import load_recipe

SMALL = ("--system", "gmm-ubm", "--set", "ubm.gaussians=8")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_frames(tmp_path / "background", 12)
    write_frames(tmp_path / "users", 2, seed=1)
    (tmp_path / "trials.tsv").write_text(
        "enrol\ttest\tlabel\n1-0\t0-1\tnontarget\n0-0\t0-2\ttarget\n"
    )


@pytest.fixture
def model(cli):
    assert cli("train", "background/list.tsv", "-o", "m.svx", *SMALL)[0] == 0
    return "m.svx"


def rows(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def test_train_reports_its_model_and_calibrates_on_request(cli):
    status, out, err = cli(
        "train", "background/list.tsv", "-o", "new/m.svx", *SMALL, "--calibrate", "--json"
    )
    assert (status, err) == (0, "")
    assert (
        json.loads(out).items()
        >= {"file": "new/m.svx", "name": "gmm-ubm", "calibrated": True}.items()
    )
    assert supervox.load("new/m.svx").recipe.subsystems[0].ubm.gaussians == 8


def test_score_writes_the_trials_in_order_with_their_labels(cli, model, tmp_path):
    status, out, _ = cli("score", model, "users/list.tsv", "trials.tsv", "-o", "s.tsv", "--json")
    assert (status, json.loads(out)) == (0, {"file": "s.tsv", "trials": 2, "calibrated": False})
    header, *found = rows(tmp_path / "s.tsv")
    assert header == ["enrol", "test", "score", "label"]
    assert [row[:2] + row[3:] for row in found] == rows(tmp_path / "trials.tsv")[1:]
    expected = supervox.load(model).score("users/list.tsv", "trials.tsv")["score"]
    assert [float(row[2]) for row in found] == pytest.approx(list(expected), abs=1e-5)


def test_score_enrols_from_a_map(cli, model, tmp_path):
    (tmp_path / "map").write_text("ann 0-0 0-1\n")
    (tmp_path / "trials.tsv").write_text("ann 0-2\nann 1-2\n")
    assert (
        cli("score", model, "users/list.tsv", "trials.tsv", "-o", "s.tsv", "--enrollments", "map")[
            0
        ]
        == 0
    )
    header, own, other = rows(tmp_path / "s.tsv")
    assert header == ["enrol", "test", "score"]
    assert float(own[2]) > float(other[2])


@pytest.mark.parametrize(
    "command",
    [("train", "users/list.tsv", *SMALL), ("score", "m.svx", "users/list.tsv", "trials.tsv")],
)
def test_bad_recordings_stop_a_command_unless_it_is_told_to_skip_them(
    cli, model, command, tmp_path
):
    (tmp_path / "users/1-0.npy").write_text("not frames")
    (tmp_path / "users/0-1.npy").unlink()
    (tmp_path / "out").write_text("earlier work")
    status, out, err = cli(*command, "-o", "out")
    assert (status, out, (tmp_path / "out").read_text()) == (2, "", "earlier work")
    assert all(word in err for word in ("1-0.npy", "0-1.npy", "--skip-bad"))
    status, _, err = cli(*command, "-o", "out", "--skip-bad")
    assert status == 0
    assert all(f"warning: left out {name}" in err for name in ("1-0", "0-1"))
    assert (tmp_path / "out").read_bytes() != b"earlier work"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train background/list.tsv -o x --set ubm.gausians=8", "did you mean 'ubm.gaussians'"),
        ("train background/list.tsv -o x --system jaf", "did you mean 'jfa'"),
        ("train background/list.tsv -o x --system mine.toml", "mine.toml"),
        ("train missing.tsv -o x", "missing.tsv"),
        ("train background/list.tsv -o background/list.tsv", "is also an input"),
        ("train background/list.tsv -o users", "is a folder"),
        ("score m.svx users/list.tsv trials.tsv -o m.svx", "is also an input"),
        ("score m.svx users/list.tsv missing.tsv -o x", "missing.tsv"),
        ("score trials.tsv users/list.tsv trials.tsv -o x", "not a supervox model"),
        ("info missing.svx", "missing.svx"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(cli, model, command, message, tmp_path):
    status, out, err = cli(*command.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not (tmp_path / "x").exists()


def test_info_gives_the_files_hash_and_a_recipe_that_trains_it_again(cli, model, tmp_path):
    facts = json.loads(cli("info", model, "--json")[1])
    assert facts["sha256"] == hashlib.sha256((tmp_path / model).read_bytes()).hexdigest()
    assert facts["trained_on"].startswith("36 recordings of 12 speakers")
    assert "gmm-ubm: 4 dimensions, 8 Gaussians" in cli("info", model)[1]
    (tmp_path / "again.toml").write_text(cli("info", model, "--recipe")[1])
    assert load_recipe("again.toml") == supervox.load(model).recipe


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "supervox", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "av", "polars", "scipy", "sklearn", "matplotlib"}
    assert all(name in done.stdout for name in ("train", "score", "info", "compare"))
