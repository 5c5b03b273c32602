import numpy as np
import pytest
from numpy.testing import assert_allclose

from supervox import Costs, Policy, Result, SupervoxError
from supervox.scoring.calibration import HeldOut, fit

TEN = np.array(10.0)


def trials(
    separation,
    speakers=400,
    count=12_000,
    seconds=lambda random, shape: np.full(shape, 10.0),
    seed=0,
):
    """Scores of unit variance about ± separation / 2, whose true log ratio is separation × score.

    `separation` has a value for each subsystem, or gives one from each trial's test seconds.
    """
    random = np.random.default_rng(seed)
    claimed, targets = random.integers(speakers, size=count), np.arange(count) % 4 == 0
    actual = np.where(targets, claimed, (claimed + random.integers(1, speakers, count)) % speakers)
    lengths = seconds(random, (count, 2))
    means = (targets[:, None] - 0.5) * (
        separation(lengths[:, 1:]) if callable(separation) else separation
    )
    return HeldOut(random.normal(means), lengths, np.column_stack([claimed, actual]))


def varied(random, shape):
    return np.exp(random.uniform(0, np.log(60), shape))


@pytest.mark.parametrize(("gain", "shift"), [(1, 0), (1e-4, 0), (300, -5000)])
def test_known_gaussian_ratios_are_recovered_at_any_scale(gain, shift):
    held = trials([2.5])
    calibration = fit(HeldOut(gain * held.scores + shift, held.seconds, held.speakers))
    scores = np.linspace(-1.5, 1.5, 7)
    found = calibration.ratios(gain * scores[:, None] + shift, TEN, TEN)
    assert_allclose(found, 2.5 * scores, atol=0.2)


def test_fusion_adds_independent_evidence_and_ignores_noise():
    calibration = fit(trials([2, 1, 0], speakers=3000, count=30_000))
    scores = np.random.default_rng(1).uniform(-1, 1, (50, 3))
    assert_allclose(calibration.ratios(scores, TEN, TEN), scores @ [2, 1, 0], atol=0.2)


def test_the_same_score_is_weaker_evidence_from_less_speech():
    def separation(seconds):
        return 3.5 * np.sqrt(seconds / (seconds + 4))

    calibration = fit(trials(separation, 3000, 30_000, varied))
    tests = np.array([1.5, 40])
    found = calibration.ratios(np.ones((2, 1)), TEN, tests)
    assert found[0] + 0.4 < found[1]
    assert_allclose(found, separation(tests), atol=0.5)
    assert calibration.shortest == pytest.approx((1, 1), abs=0.01)
    beyond, longest = (calibration.ratios(np.ones(1), TEN, np.array(s)) for s in (1e4, 60.0))
    assert beyond == longest


def test_ratios_keep_their_order_within_what_the_speakers_can_support():
    """Even when the held-out classes do not overlap."""
    few, many = (fit(trials([40], speakers, 2000, varied)) for speakers in (10, 100))
    ratios = few.ratios(np.array([-1e9, -20, -1, 1, 20, 1e9])[:, None], TEN, TEN)
    assert (np.diff(ratios) > 0).all()
    assert_allclose(ratios[[0, -1]], few.bounds, atol=1e-6)
    assert many.bounds[0] < few.bounds[0] < 0 < few.bounds[1] < many.bounds[1]
    assert few.bounds[1] <= np.log(10 * 9 / 2)


def test_a_false_accept_rate_holds_on_fresh_trials_or_is_refused():
    calibration, fresh = fit(trials([2.5], seconds=varied)), trials([2.5], seconds=varied, seed=1)
    impostors = fresh.where(~fresh.targets)
    ratios = calibration.ratios(impostors.scores, *impostors.seconds.T)
    for rate in (0.2, 0.01):
        assert 0.5 * rate < np.mean(ratios >= calibration.threshold(rate)) < 1.3 * rate
    with pytest.raises(SupervoxError, match="calibrate on more speakers"):
        calibration.threshold(1e-5)


def test_scores_that_favour_impostors_are_refused():
    with pytest.raises(SupervoxError, match="no higher"):
        fit(trials([-2], count=2000))


def result(llr, threshold=0.0):
    return Result(
        score=llr or 0, llr=llr, threshold=threshold, seconds=(5, 5), bandwidths=("wide",) * 2
    )


def test_a_result_is_true_only_if_it_was_accepted():
    assert [bool(result(llr, 2.0)) for llr in (1.9, 2.0)] == [False, True]
    with pytest.raises(SupervoxError, match="uncalibrated"):
        bool(result(None, None))


@pytest.mark.parametrize(
    ("ratio", "words"),
    [
        (1.5, "supports neither"),
        (5, "about 5 times as likely from the same speaker as from different speakers: weak"),
        (1 / 456, "about 460 times as likely from different speakers as from the same speaker"),
        (23_456, "very strong support for the same speaker"),
    ],
)
def test_the_sentence_states_the_ratio_and_its_side(ratio, words):
    assert words in result(float(np.log(ratio))).sentence


@pytest.mark.parametrize(
    "policy",
    [
        {"costs": Costs(), "threshold": 0},
        {"threshold": np.nan},
        {"false_accept_rate": 0},
        {"false_accept_rate": 5},
    ],
)
def test_an_impossible_policy_is_refused(policy):
    with pytest.raises(SupervoxError):
        Policy(**policy)
