import math
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from supervox.corpus.intervals import read_intervals
from supervox.errors import SupervoxError

RTTM = """;; a comment
SPKR-INFO call 1 <NA> <NA> <NA> unknown ann <NA> <NA>
SPEAKER call 1 5.0 2.5 <NA> <NA> ann <NA> <NA>
SPEAKER call 1 0.1 0.2 <NA> <NA> ann <NA> <NA>
SPEAKER call 1 3.0 1.0 <NA> <NA> bob <NA> <NA>
SPEAKER other 1 9.0 1.0 <NA> <NA> ann <NA> <NA>
"""


def test_typed_intervals():
    assert read_intervals("10-12, 1.5-4; 1:00.5-") == ((1.5, 4), (10, 12), (60.5, math.inf))


@pytest.mark.parametrize("text", ["4-1", "5", "1,5-4,5", "1-2-3", "1:75-2:00", "no-such.rttm"])
def test_bad_intervals(text):
    with pytest.raises(SupervoxError):
        read_intervals(text)


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9)), min_size=1))
def test_merging_keeps_exactly_the_time_covered(spans):
    found = read_intervals(",".join(f"{start}-{start + length}" for start, length in spans))
    covered = {second for start, length in spans for second in range(start, start + length)}
    assert [s for start, end in found for s in range(int(start), int(end))] == sorted(covered)


def test_rttm(tmp_path):
    path = tmp_path / "turns.rttm"
    path.write_text(RTTM)
    assert read_intervals(str(path), speaker="ann", recording="x/call.wav") == (
        (0.1, 0.3),
        (5, 7.5),
    )
    assert read_intervals(str(path), recording="other") == ((9, 10),)
    for choice, message in [
        ({"recording": "call"}, "several speakers; choose one of 'ann', 'bob'"),
        ({"recording": "other", "speaker": "bob"}, "no speaker 'bob'"),
        ({"speaker": "ann"}, "several recordings"),
    ]:
        with pytest.raises(SupervoxError, match=message):
            read_intervals(str(path), **choice)


def test_audacity_labels(tmp_path):
    path = tmp_path / "labels.txt"
    path.write_bytes(b"1,500000\t4,000000\tMr X\r\n\\\t100\t900\r\n5\t5\tclick\r\n6.0\t7.0\tMr X")
    assert read_intervals(str(path)) == ((1.5, 4), (6, 7))
    path.write_text("1\t2\t\n3\t4\t\n")
    assert read_intervals(str(path), speaker="ann") == ((1, 2), (3, 4))
    path.write_text("1\t2\tann\n4\t3\tann\n")
    with pytest.raises(SupervoxError, match="line 2"):
        read_intervals(str(path))


def test_intervals_and_frames_need_no_polars():
    code = "import sys, supervox.corpus.intervals, supervox.corpus.frames; print(*sys.modules)"
    assert "polars" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
