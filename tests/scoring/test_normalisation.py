"""Every norm through a real cohort, against its definition on raw scores."""

import numpy as np
import plain_gmm
import pytest
from numpy.testing import assert_allclose

from supervox import SupervoxError
from supervox.methods.gmm_ubm import GmmUbm
from supervox.methods.jfa import Jfa
from supervox.model.cohort import Cohort
from supervox.scoring.normalisation import Normalisation

RANDOM = np.random.default_rng(0)
UBM = plain_gmm.random_gmm(RANDOM, 8, 3)
IMPOSTORS, USERS = plain_gmm.voices(RANDOM, UBM, 12, 3), plain_gmm.voices(RANDOM, UBM, 3, 4)
MEMBERS = [frames for own in IMPOSTORS for frames in own]
SPEAKERS, TESTS = [own[:2] for own in USERS], [frames for own in USERS for frames in own[2:]]
METHODS = {
    "gmm-ubm": (GmmUbm, {}),
    "jfa": (Jfa, {"rank": 2, "scoring": "integrated", "reverse": True}),
    "symmetric": (Jfa, {"rank": 2, "scoring": "cosine"}),
}


def normalised(method, impostors=IMPOSTORS, **settings):
    cohort = Cohort.build(Normalisation(**settings), method, plain_gmm.background(impostors), 0)
    templates = plain_gmm.enrolled(method, SPEAKERS)
    templates |= cohort.speaker_moments(templates)
    return cohort.score(templates, plain_gmm.prepared(method, TESTS))


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(
    ("kind", "top"), [("none", 0), ("z", 0), ("t", 0), ("zt", 0), ("zt", 9), ("s", 0), ("as", 9)]
)
def test_each_norm_follows_its_definition(name, kind, top):
    def standard(score, impostors):
        best = np.sort(impostors)[-top:]
        return (score - best.mean()) / best.std()

    method = plain_gmm.trained(METHODS[name][0], UBM, IMPOSTORS, **METHODS[name][1])
    models = [[frames] for frames in MEMBERS]
    raw, own = (plain_gmm.scores(method, SPEAKERS, side) for side in (TESTS, MEMBERS))
    theirs, among = (plain_gmm.scores(method, models, side) for side in (TESTS, MEMBERS))
    who = np.arange(len(MEMBERS)) // 3
    theirs_z = np.array([standard(theirs[m], among[m, who != who[m]]) for m in range(len(who))])
    found = normalised(method, kind=kind, top=top, cohort=99)
    for (s, t), score in np.ndenumerate(raw):
        z_norm, t_norm = standard(score, own[s]), standard(score, theirs[:, t])
        expected = {"none": score, "z": z_norm, "t": t_norm, "zt": standard(z_norm, theirs_z[:, t])}
        assert found[s, t] == pytest.approx(expected.get(kind, (z_norm + t_norm) / 2), abs=2e-3)


@pytest.mark.parametrize(("bits", "error"), [(8, 0.05), (4, 0.6)])
def test_a_quantised_cohort_normalises_almost_alike(bits, error):
    random = np.random.default_rng(1)
    ubm = plain_gmm.random_gmm(random, 400, 3)
    method = plain_gmm.trained(Jfa, ubm, IMPOSTORS, rank=1, scoring="cosine", iterations=1)
    exact, found = (normalised(method, kind="s", bits=each) for each in (32, bits))
    assert (found != exact).any()
    assert_allclose(found, exact, atol=error)


def test_a_cohort_needs_three_speakers():
    with pytest.raises(SupervoxError, match="at least 3 speakers"):
        normalised(plain_gmm.trained(GmmUbm, UBM, IMPOSTORS), IMPOSTORS[:2], kind="z")


def test_a_cohort_score_that_is_not_a_number_is_never_passed_over():
    assert np.isnan(Normalisation(kind="z").moments(np.array([[1.0, np.nan, 2.0]]))).all()
