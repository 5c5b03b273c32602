import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

from supervox.errors import SupervoxError
from supervox.evaluation.metrics import det_curve, evaluate
from supervox.scoring.costs import PRESETS, Costs, preset

tied_scores = st.lists(st.integers(-6, 6).map(float), min_size=1, max_size=25)


def labelled(targets, nontargets):
    return np.r_[targets, nontargets], np.arange(len(targets) + len(nontargets)) < len(targets)


def every_point(targets, nontargets):
    thresholds = [*sorted({*targets, *nontargets}), np.inf]
    return np.array(
        [(np.less(targets, t).mean(), np.greater_equal(nontargets, t).mean()) for t in thresholds]
    ).T


@pytest.mark.parametrize("part", ["dev", "eval"])
def test_published_scores_give_the_reference_figures(shared, part):
    expected = json.loads((shared / "scores/reference.json").read_text())["files"][part]
    with gzip.open(shared / "scores" / expected["file"], "rt") as lines:
        rows = [line.split() for line in lines if "spoof" not in line]
    scores, labels = [float(row[2]) for row in rows], [row[1] == "target" for row in rows]
    for point in expected["dcf"]:
        costs = Costs(point["c_miss"], point["c_fa"], point["p_target"])
        metrics = evaluate(scores, labels, costs=costs)
        wanted = {**expected, **point, "eer": expected["eer_hull"]}
        assert costs.threshold == pytest.approx(point["threshold"], abs=1e-6)
        for key in ("eer", "cllr", "min_cllr", "min_dcf", "act_dcf", "min_dcf_raw", "act_dcf_raw"):
            assert getattr(metrics, key) == pytest.approx(wanted[key], abs=1e-6), key


@pytest.mark.parametrize(
    ("targets", "nontargets", "expected"),
    [
        ([1, 3], [0, 2], (0.25, 0.5, 0.5)),
        ([0, 0], [0, 0, 0], (0.5, 0.5, 1)),
        ([2, 3], [0, 1], (0, 0, 0)),
        ([0, 1], [2, 3], (0.5, 1, 1)),
    ],
)
def test_cases_worked_by_hand(targets, nontargets, expected):
    metrics = evaluate(*labelled(targets, nontargets))
    assert (metrics.eer, metrics.eer_interpolated, metrics.min_cllr) == pytest.approx(expected)


@given(tied_scores, tied_scores, st.sampled_from([0, 0.1, 0.25, 0.5, 1]))
def test_ties_match_trying_every_threshold(targets, nontargets, rate):
    miss, accept = every_point(targets, nontargets)
    metrics = evaluate(*labelled(targets, nontargets), costs=Costs(1, 1, 0.5))
    curve = det_curve(*labelled(targets, nontargets))
    assert metrics.min_dcf == pytest.approx((miss + accept).min())
    assert metrics.act_dcf == pytest.approx(
        np.less(targets, 0).mean() + np.greater_equal(nontargets, 0).mean()
    )
    assert metrics.eer_interpolated == pytest.approx(np.interp(0, miss - accept, miss))
    assert curve.miss_at(rate) == miss[accept <= rate].min()
    assert curve.eer() == pytest.approx(metrics.eer)
    # Every point lies on the lines between the corners that were kept.
    assert np.interp(miss - accept, curve.miss - curve.false_accept, curve.miss) == pytest.approx(
        miss
    )


@pytest.mark.parametrize("decimals", [0, 1, 8])
def test_agrees_with_llreval(decimals):
    random = np.random.default_rng(decimals)
    targets = random.normal(2, 2, 700).round(decimals)
    nontargets = random.normal(-2, 2, 20_000).round(decimals)
    metrics = evaluate(*labelled(targets, nontargets))
    expected = tarnon_2_eer_cllr_mincllr(targets, nontargets)
    assert (metrics.eer, metrics.cllr, metrics.min_cllr) == pytest.approx(expected, abs=1e-6)


def test_two_priors_are_averaged_each_at_its_own_threshold():
    random = np.random.default_rng(0)
    trials = labelled(random.normal(5, 3, 300), random.normal(-5, 3, 3000))
    both = evaluate(*trials, costs=preset("SRE21"))
    apart = [evaluate(*trials, costs=costs) for costs in PRESETS["sre21"]]
    assert both.min_dcf == pytest.approx(np.mean([each.min_dcf for each in apart]))
    assert both.act_dcf == pytest.approx(np.mean([each.act_dcf for each in apart]))


def test_the_callers_scores_keep_their_order():
    scores = np.array([3.0, 2, 1, 0])
    evaluate(scores, [1, 1, 0, 0])
    assert scores.tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize(
    ("scores", "labels", "cause"),
    [
        ([0, np.nan, 1], [0, 1, 1], "trial 2 scores nan"),
        ([-np.inf, 1], [0, 1], "trial 1 scores -inf"),
        ([0, 1], [1, 1], "no non-target trials"),
        ([], [], "no target trials"),
        ([0, 1], [1], "do not match"),
        ([0, 1], [-1, 1], "labels must be"),
        ([0, 1], ["nontarget", "target"], "labels must be"),
    ],
)
def test_bad_trials_are_refused(scores, labels, cause):
    with pytest.raises(SupervoxError, match=cause):
        evaluate(scores, labels)


@pytest.mark.parametrize(
    "values", [(0, 1, 0.5), (1, -1, 0.5), (1, 1, 0), (1, 1, 1), (np.nan, 1, 0.5), (1, 1, np.nan)]
)
def test_impossible_costs_are_refused(values):
    with pytest.raises(SupervoxError, match="must"):
        Costs(*values)
