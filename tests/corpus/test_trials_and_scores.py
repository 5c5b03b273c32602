import gzip
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from supervox.corpus import text
from supervox.corpus.recording import Recording
from supervox.corpus.scores import read_scores, write_scores
from supervox.corpus.trials import read_trials, resolve_trials, write_trials
from supervox.errors import SupervoxError, SupervoxWarning


@pytest.fixture
def write(tmp_path):
    def write(content, name="file"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        "enrol\ttest\tlabel\n007\tNA\ttarget\n007\tb\tnontarget\n",
        "007 NA target\n 007  b\tnontarget \n",
        "007 NA tgt\n007 b imp",
        "1 007 NA\n0 007 b\n",
        "007,NA,1\n007,b,0\n",
        "# enrol test label\n007 NA True\n007 b False\n",
        "My trials\n\nSame speaker?;Test;Enrollment\nYes;NA;007\n;;\nNon-Target;b;007\n",
    ],
)
def test_trials_in_each_form(content, write):
    trials = read_trials(write(content))
    assert trials.columns == ["enrol", "test", "label", "line"]
    assert trials.drop("line").rows() == [("007", "NA", True), ("007", "b", False)]


def test_nist_trials(write):
    key = "modelid\tsegmentid\tside\ttargettype\tgender\n9\tk.sph\tB\ttarget\tmale\n"
    assert read_trials(write(key)).to_dicts() == [
        {"enrol": "9", "test": "k.sph:b", "label": True, "line": 2, "gender": "male"}
    ]
    assert read_trials(write("7001 f qxyz.sph:B\n")).rows() == [("7001", "qxyz.sph:B", 1, "f")]


@pytest.mark.parametrize("header", ["", "utt1 utt2 label\n"])
def test_ids_that_look_like_a_header(header, write):
    assert read_trials(write(f"{header}utt1 utt2 target\nutt3 utt4 nontarget\n")).height == 2


def test_an_id_that_looks_like_compressed_data(write):
    assert read_trials(write("x^1 b\n")).rows() == [("x^1", "b", 1)]


def test_trials_in_memory():
    trials = read_trials([("a", 7, True), ("a", Path("b"), "nontarget")])
    assert trials.rows() == [("a", "7", True, 1), ("a", "b", False, 2)]
    assert read_trials(trials).equals(trials)
    with pytest.raises(SupervoxError, match="pairs"):
        read_trials([("a", "b"), ("a", "c", True)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a b\nc d\n\na b\n", "line 4: the trial 'a' against 'b' is already on line 1"),
        ("a b target\na c target\na d maybe\n", "line 3: the label 'maybe'"),
        ("enrol,test,label\na,b,target\na,c,\n", "line 3: the label is missing"),
        ("enrol,test\na,\n", "line 2: the test id is missing"),
        ("enrol,test\n", "holds no trials"),
        ("1 5 0\n0 6 1\n", "cannot tell its columns apart"),
    ],
)
def test_bad_trials(content, message, write):
    with pytest.raises(SupervoxError, match=message):
        read_trials(write(content))


def test_voxceleb_trials_may_repeat(write):
    line = "1 id10001/a/00001.wav id10001/b/00001.wav\n"
    with pytest.warns(SupervoxWarning, match="1 repeated"):
        assert read_trials(write(line * 2)).height == 1
    with pytest.raises(SupervoxError, match="already on line 1"):
        read_trials(write(line + "0" + line[1:]))


def test_lines_are_counted_across_blocks(write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    rows = "".join(f'é{n},"t"\r\n\r\n' if n % 9 == 0 else f"é{n},t\r\n\r\n" for n in range(40))
    trials = read_trials(write("enrol,test\r\n" + rows))
    assert trials.rows() == [(f"é{n}", "t", 2 + 2 * n) for n in range(40)]


RECORDINGS = [
    Recording("ann", Path("/c/id10001/aB-3/00001.m4a")),
    Recording("id10002-x-y-00001", Path("/c/flat/other.wav")),
    Recording("cy", Path("/c/id10003/z/00001.wav")),
    Recording("call", Path("/c/tel/qxyz.sph")),
    Recording("qabc_B", Path("/c/qabc.sph"), channel=2),
]


@pytest.mark.parametrize(
    ("name", "expected", "channel"),
    [
        ("ann", "ann", None),
        ("ann.wav", "ann", None),
        ("id10001/aB-3/00001.wav", "ann", None),
        ("id10001\\aB-3\\00001", "ann", None),
        ("id10001-aB-3-00001", "ann", None),
        ("id10002/x-y/00001.wav", "id10002-x-y-00001", None),
        ("tel/qxyz.sph:B", "call:b", 2),
        ("qxyz:a", "call:a", 1),
        ("qxyz_B", "call:b", 2),
        ("qabc.sph:b", "qabc_B", 2),
    ],
)
def test_names_find_their_recordings(name, expected, channel):
    plan = resolve_trials(read_trials([("cy", name)]), RECORDINGS)
    found = plan.recordings[plan.test[0]]
    assert (found.id, found.channel) == (expected, channel)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("anna", "has no 'anna'; the nearest is 'ann'"),
        ("00001", "could be 'ann' or 'cy'"),
        ("id10009/z/00001.wav", "has no"),
        ("qabc:a", "has no"),
        ("ann_B", "has no"),
    ],
)
def test_names_that_find_none_or_several(name, message):
    with pytest.raises(SupervoxError, match=f"key, line 2: .*{message}"):
        resolve_trials(read_trials([("cy", "ann"), ("cy", name)]), RECORDINGS, name="key")


@given(
    st.lists(st.tuples(st.sampled_from("abcMN"), st.sampled_from("abcd")), min_size=1, unique=True)
)
def test_a_plan_names_what_the_trials_name(pairs):
    enrollments = {"M": ["a", "b"], "N": ["c"]}
    recordings = [Recording(name, Path(f"/{name}.wav")) for name in "edcba"]
    plan = resolve_trials(read_trials(pairs), recordings, enrollments)
    ids = [recording.id for recording in plan.recordings]
    for (enrol, test), model, probe in zip(pairs, plan.model, plan.test, strict=True):
        assert [ids[n] for n in plan.models[model]] == enrollments.get(enrol, [enrol])
        assert ids[probe] == test
    assert len(set(plan.models)) == len(plan.models)
    assert "e" not in ids


@pytest.mark.parametrize(
    "content",
    [
        "enrol\ttest\tscore\n1\t2\t-1234.5\n1\t3\t0.125\n",
        "1 2 -1234.5\n1 3 1.25e-1\n",
        "-1234.5 1 2\n0.125 1 3\n",
        "1 2 -1234,5\n1 3 0,125\n",
        "Model;Segment;LLR\n1;2;−1.234,5\n1;3;0,125\n",
        'enrol,test,score\n1,2,"-1,234.5"\n1,3,+.125\n',
        "1side n 1side f 1 2 f -1234.5\n1side n 1side f 1 3 t 0.125\n",
    ],
)
def test_scores_in_each_form(content, write):
    scores = read_scores(write(content)).select("enrol", "test", "score")
    assert scores.rows() == [("1", "2", -1234.5), ("1", "3", 0.125)]


@pytest.mark.parametrize("score", ["nan", "-inf", "1e999", "", "#DIV/0!", "1,234", "(1.5)"])
def test_a_score_that_is_no_plain_number(score, write):
    with pytest.raises(SupervoxError, match="line 3: the score"):
        read_scores(write(f"enrol\ttest\tscore\na\tb\t1.5\na\tc\t{score}\n"))


def test_a_point_among_decimal_commas_is_not_guessed(write):
    with pytest.raises(SupervoxError, match=r"line 3: the score '1\.234 \(among"):
        read_scores(write("enrol;test;score\na;b;1,5\na;c;1.234\n"))


def test_scores_without_ids(write):
    assert read_scores(write("1 2.5\n0 -1.5\n")).rows() == [(2.5, True), (-1.5, False)]
    with pytest.warns(SupervoxWarning, match="left out 1"):
        scores = read_scores(write("bonafide target 2.5\nA07 spoof 1.0\n"))
    assert scores.rows() == [(2.5, True, "bonafide")]


def test_published_scores(shared):
    path = shared / "scores/ASVspoof2019.LA.asv.dev.gi.trl.scores.txt.gz"
    rows = [line.split() for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
    with pytest.warns(SupervoxWarning, match="spoof"):
        assert read_scores(path).select("score", "label").rows() == [
            (float(score), label == "target") for _, label, score in rows if label != "spoof"
        ]


def test_a_key_in_another_order_and_spelling(write):
    scores = write("c n c f 7 q b t 2.5\nc n c f 7 q a f -1.5\n")
    key = write("modelid segmentid side targettype room\n7 q.sph a imp x\n7 q.sph b tgt y\n", "key")
    joined = read_scores(scores, key=key).select("test", "score", "label", "room")
    assert joined.rows() == [("q:b", 2.5, True, "y"), ("q:a", -1.5, False, "x")]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("a b target\n", "file, line 2: the trial 'a' against 'c' is not in"),
        ("a b tgt\na d imp\na c imp\n", "key, line 2: the trial 'a' against 'd' has no score"),
        ("a c target\na b target\n", "file, line 2: the label .* differs"),
    ],
)
def test_scores_and_key_must_agree(key, message, write):
    with pytest.raises(SupervoxError, match=message):
        read_scores(write("a b 1.5 target\na c 0.5 nontarget\n"), key=write(key, "key"))


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("supervox", "enrol\ttest\tscore\tlabel\n'=1+1\tq:B\t-0.5\ttarget\n"),
        ("kaldi", "=1+1 q:B -0.5\n"),
        ("voxsrc", "-0.5 =1+1 q:B\n"),
        ("nist", "modelid\tsegmentid\tside\tLLR\n=1+1\tq\tb\t-0.5\n"),
    ],
)
def test_written_forms(form, expected, tmp_path):
    trials = read_trials([("=1+1", "q:B", True)])
    write_scores(tmp_path / "s", trials.with_columns(score=-0.5), form=form)
    assert (tmp_path / "s").read_text() == expected
    assert read_scores(tmp_path / "s", key=trials).select("score", "label").rows() == [(-0.5, True)]


@pytest.mark.parametrize(("name", "score"), [("a b", 1.0), ("a", float("nan"))])
def test_what_cannot_be_written_leaves_the_old_file(name, score, write):
    path = write("old")
    with pytest.raises(SupervoxError):
        write_scores(path, read_trials([(name, "t")]).with_columns(score=score), form="kaldi")
    assert path.read_text() == "old"


NAMES = st.text("ab0 '\"=+-@,;#\t\n.éß山−", min_size=1, max_size=6).filter(lambda s: s == s.strip())


@given(
    st.dictionaries(
        st.tuples(NAMES, NAMES),
        st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.booleans()),
        min_size=1,
    )
)
def test_any_ids_and_scores_come_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round-trip.tsv.gz"
    table = pl.DataFrame(
        [(*ids, *values) for ids, values in rows.items()],
        ["enrol", "test", "score", "label"],
        orient="row",
    )
    write_scores(path, table)
    assert read_scores(path).rows() == table.rows()
    cells = pl.read_csv(path, separator="\t", infer_schema=False).select("enrol", "test")
    assert not any(cell[0] in "=+-@" for row in cells.rows() for cell in row)
    write_trials(path, table.drop("score"))
    assert read_trials(path).drop("line").rows() == table.drop("score").rows()
