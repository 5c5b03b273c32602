import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr
from simulated_scores import recordings, scores

from supervox.evaluation import bootstrap
from supervox.evaluation.comparison import RESAMPLED, compare
from supervox.evaluation.metrics import det_curve, evaluate
from supervox.scoring.costs import Costs
from supervox.synthetic import write_wav


def test_weights_give_what_repeating_the_trials_would():
    table, costs = scores(8).with_columns(pl.col("score").round(1)), (Costs(1, 1, 0.3), Costs())
    values, labels = table["score"].to_numpy(), table["label"].to_numpy()
    first, second = np.indices((8, 8, 3)).reshape(3, -1)[:2]
    [system] = compare(
        {"a": table}, recordings=recordings(8), costs=costs, false_accepts=[0.1], resamples=25
    ).systems
    for index, draw in enumerate(bootstrap.draw_speakers(8, 25, 0).T.astype(int)):
        copies = np.where(labels, draw[first], draw[first] * draw[second])
        repeated = values.repeat(copies), labels.repeat(copies)
        metrics = evaluate(*repeated, costs=costs)
        expected = {key: getattr(metrics, key) for key in RESAMPLED}
        expected["miss_at_fa_0.1"] = float(det_curve(*repeated).miss_at(0.1))
        found = {key: each.resampled[index] for key, each in system.overall.estimates.items()}
        assert found == pytest.approx(expected, abs=1e-9)


def test_thinning_a_long_list_keeps_its_intervals(monkeypatch):
    def interval():
        [row] = compare({"a": scores(80, 8)}, recordings=recordings(80, 8), details=False).rows()
        return [
            row[f"{key}_{end}"] for key in ("eer", "min_dcf", "cllr") for end in ("low", "high")
        ]

    monkeypatch.setattr(bootstrap, "HARD_TRIALS", 10**6)
    exact = interval()
    monkeypatch.setattr(bootstrap, "HARD_TRIALS", 2000)
    monkeypatch.setattr(bootstrap, "THRESHOLDS", 100)
    assert exact != interval() == pytest.approx(exact, rel=0.04)


def test_intervals_cover_the_true_error_rate():
    tables = {str(seed): scores(40, 8, seed=seed) for seed in range(60)}
    rows = compare(tables, recordings=recordings(40, 8), details=False, resamples=200).rows()
    covered = [row["eer_low"] <= ndtr(-2.5 / 2) <= row["eer_high"] for row in rows]
    assert np.mean(covered) >= 0.85


def test_pairing_finds_a_small_gain_whatever_the_order_of_the_trials():
    tables = {
        "base": scores(30),
        "shuffled": scores(30).sample(fraction=1, shuffle=True, seed=1),
        "better": scores(30, gap=2.9),
        "shorter": scores(30).head(2000),
    }
    comparison = compare(tables, recordings=recordings(30), details=False)
    shuffled, better, shorter = comparison.differences("base")
    rows = comparison.rows()
    assert (shuffled["eer"], shuffled["eer_low"], shuffled["eer_high"]) == (0, 0, 0)
    assert rows[2]["eer_high"] > rows[0]["eer_low"]  # the separate intervals overlap
    assert better["eer_low"] < better["eer"] < better["eer_high"] < 0
    assert shorter["eer_low"] is None
    assert "same trials" in comparison.notes[-1]
    assert len(comparison.differences()) == 6


def test_groups_hold_the_figures_of_their_own_trials():
    table = (
        scores()
        .with_row_index("snr")
        .with_columns(
            takes=pl.Series(["10", "2"] * 216), same=pl.lit("x"), note=pl.format("n{}", "snr")
        )
    )
    comparison = compare({"a": table}, recordings=recordings())
    groups = comparison.groups()
    named = {factor: [row["group"] for row in rows] for factor, rows in groups.items()}
    assert named == {
        "gender": ["female", "male", "mixed"],
        "test duration": ["2 to 5 s", "5 to 10 s", "10 to 20 s"],
        "snr (key)": ["under 108", "108 to 216", "216 to 323", "323 or more"],
        "takes (key)": ["2", "10"],
    }
    for row, chosen in (
        (groups["test duration"][1], pl.col("test").str.ends_with("-2")),
        (groups["takes (key)"][0], pl.col("takes") == "2"),
        (groups["gender"][0], pl.all_horizontal(pl.col("enrol", "test").str.contains("[02468]-"))),
    ):
        own = table.filter(chosen)
        assert row["cllr"] == pytest.approx(evaluate(own["score"], own["label"]).cllr)
    assert (groups["gender"][2]["borrowed"], groups["gender"][2]["targets"]) == ("targets", 36)
    assert any("figures by note" in note for note in comparison.notes)
    json.dumps(groups, allow_nan=False)


def test_durations_come_from_files_and_unreadable_ones_are_named(tmp_path):
    write_wav(tmp_path / "1.wav", np.zeros(8000), 8000)
    write_wav(tmp_path / "2.wav", np.zeros(48_000), 8000)
    (tmp_path / "3.wav").write_text("not audio")
    listed = [replace(r, path=tmp_path / f"{r.session}.wav", intervals=()) for r in recordings()]
    comparison = compare({"a": scores()}, recordings=listed, resamples=20)
    groups = [row["group"] for row in comparison.groups()["test duration"]]
    assert groups == ["under 2 s", "5 to 10 s", "unknown"]
    assert "durations of 12 of 36" in comparison.notes[0]


@pytest.mark.parametrize(
    ("speakers", "listed", "cause"),
    [
        (12, None, "--recordings"),
        (12, [replace(r, speaker=None) for r in recordings()], "have no speaker"),
        (4, recordings(), "under 5 speakers"),
    ],
)
def test_no_interval_is_made_up(speakers, listed, cause):
    comparison = compare({"a": scores(speakers)}, recordings=listed)
    assert comparison.rows()[0]["eer_low"] is None
    assert cause in comparison.notes[0]


def test_models_take_the_speaker_of_their_recordings():
    models = scores().with_columns(pl.col("enrol").str.replace("-0", "-model"))
    enrollments = {f"s{s}-model": [f"s{s}-0"] for s in range(12)}
    mapped = compare({"a": models}, recordings=recordings(), enrollments=enrollments)
    assert mapped.rows() == compare({"a": scores()}, recordings=recordings()).rows()


def test_the_worst_speaker_and_trials_are_found():
    goat = pl.col("label") & (pl.col("enrol") == "s7-0")
    table = scores().with_columns(score=pl.col("score") - 20 * goat)
    [system] = compare({"a": table}, recordings=recordings(), resamples=20).systems
    assert system.worst["missed"][0] == {"speaker": "s7", "errors": 3, "trials": 3}
    assert system.worst["targets"][0]["score"] == table["score"].min()
    assert system.worst["nontargets"][0]["score"] == table.filter(~pl.col("label"))["score"].max()


def test_only_calibrated_scores_pass_for_likelihood_ratios():
    raw = scores(30)
    tables = {"raw": raw, "ratios": raw.with_columns(score=2.5 * (pl.col("score") - 1.25))}
    assert [row["llr"] for row in compare(tables).rows()] == [False, True]
    assert [row["llr"] for row in compare(tables, llr=True).rows()] == [True, True]
