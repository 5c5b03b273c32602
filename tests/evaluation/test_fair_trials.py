from collections import Counter
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from simulated_scores import recordings

from supervox.corpus.recording import Recording
from supervox.errors import SupervoxError
from supervox.evaluation.fair_trials import make_trials


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from("ab")), min_size=6, max_size=20))
def test_a_short_list_gives_every_fair_pair_once(rows):
    listed = [
        Recording(f"r{i}", Path(f"r{i}"), f"s{speaker}", session, ("f", "m", None)[speaker % 3])
        for i, (speaker, session) in enumerate(rows)
    ]
    expected = sorted(
        (*sorted((a.id, b.id)), a.speaker == b.speaker)
        for a, b in combinations(listed, 2)
        if (
            a.session != b.session if a.speaker == b.speaker else {a.gender, b.gender} != {"f", "m"}
        )
    )
    assume(len({label for *_, label in expected}) == 2)
    made = make_trials(listed).table.rows()
    assert sorted((*sorted(ids), label) for *ids, label in made) == expected


def test_a_long_list_is_sampled_evenly_and_by_seed():
    listed = recordings(200, 100)
    made = make_trials(listed, targets=1000, nontargets=3000)
    assert made.caveats == []
    assert made.table["label"].value_counts(sort=True).rows() == [(False, 3000), (True, 1000)]
    speakers = Counter(enrol.split("-")[0] for enrol in made.table.filter("label")["enrol"])
    assert set(speakers.values()) == {5}
    assert made.table.equals(make_trials(listed[::-1], targets=1000, nontargets=3000).table)
    assert not made.table.equals(make_trials(listed, targets=1000, nontargets=3000, seed=1).table)


def test_says_what_it_could_not_guarantee():
    listed = [replace(r, session=None, gender=None, path=Path(r.id)) for r in recordings(3, 2)]
    listed[0] = replace(listed[0], speaker=None)
    starts = ("1 recordings have no speaker", "2 target", "8 non-target", "1 of 3 speakers")
    caveats = make_trials(listed).caveats
    assert all(map(str.startswith, caveats, starts))
    assert len(caveats) == 4


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        (recordings(4, 1), "two sessions"),
        ([replace(r, session=None) for r in recordings(4)], "two sessions"),  # pieces of one file
        (recordings(2), "same gender"),
        ([replace(r, speaker=None) for r in recordings(2)], "no recording has a speaker"),
        ([replace(r, speaker="ann") for r in recordings(2)], "both f and m"),
    ],
)
def test_refuses_where_nothing_is_fair(listed, cause):
    with pytest.raises(SupervoxError, match=cause):
        make_trials(listed)
