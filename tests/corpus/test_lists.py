import gzip
import math
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from supervox.corpus import text
from supervox.corpus.frames import read_frames, write_arrays
from supervox.corpus.lists import read_enrollments, read_recordings
from supervox.corpus.recording import Recording
from supervox.errors import SupervoxError, SupervoxWarning

CLEAN = (
    "id\tpath\tspeaker\tsession\tgender\tchannel\tstart\tend\n"
    "007\taudio/a 1.wav\tJosé Müller\t01\tm\t1\t0.5\t12.25\n"
    "NA\taudio/b.wav\tZoë\t02\tf\t2\t1.5\t1234.5\n"
)
SAVED = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decomposed": unicodedata.normalize("NFD", CLEAN).encode(),
    "commas": CLEAN.replace("\t", ", ").encode(),
    "decimal commas": CLEAN.replace("\t", ";").replace(".5", ",5").replace(".2", ",2").encode(),
    "quoted": ('"' + CLEAN.replace("\t", '","').replace("\n", '"\n"')[:-1]).encode(),
    "title and empty rows": ("Corpus 2, by path\n\n" + CLEAN.replace("\n", "\n\t\t\n")).encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "grouped digits": CLEAN.replace("1234", "1,234").encode(),
    "clock times": CLEAN.replace("1234.5", "20:34.5").encode(),
    "synonyms": (
        "Utt_ID\tFile Name\tSPK\tSession \tSex\tSide\tStart (s)\tStop\tnotes\n"
        + CLEAN.partition("\n")[2].replace("\tm\t1", "\tMale\tA").replace("\tf\t2", "\tF\tright")
    ).encode(),
}


@pytest.fixture
def write(tmp_path):
    def write(name, content=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(form, write, tmp_path):
    assert read_recordings(write("list.csv", SAVED[form])) == [
        Recording("007", tmp_path / "audio/a 1.wav", "José Müller", "01", "m", 1, ((0.5, 12.25),)),
        Recording("NA", tmp_path / "audio/b.wav", "Zoë", "02", "f", 2, ((1.5, 1234.5),)),
    ]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Иван Петров", "cp1251"),
        ("山田たろう", "cp932"),
        ("王小明先生", "gb18030"),
        ("김민수", "cp949"),
        ("Françoise Lefèvre", "cp1252"),
        ("Tië Bîsé-Miçfötü", "utf-8"),
    ],
)
def test_common_encodings(name, encoding, write):
    table = "path,speaker\n" + "".join(f"{n}.wav,{name}\n" for n in range(5))
    assert read_recordings(write("list.csv", table.encode(encoding)))[0].speaker == name


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id\tpath\n", "holds no recordings"),
        ("who\twhere\nann\ta.wav\n", "no column named path"),
        ("ann a.wav\nbob b.wav\n", "no column named path"),
        ("id,path\na,1.wav\n\na,2.wav\n", "line 4: the id 'a' is already on line 2"),
        ('id,path,note\na,1.wav,"x\ny"\nb,\n', "line 4: the path is missing"),
        ('id,path\na,"1.wav\n', "line 2: a quotation mark"),
        ("path,start\na.wav,1,5\n", "line 2: has more than 2 cells"),
        ("path,path\na.wav,b.wav\n", "two columns are named"),
        ("a,1.wav\nid,path\nb,2.wav\n", "line 1: looks like data"),
        ("path,start,end\na.wav,5,2\n", "line 2: .* runs backwards"),
        ("path,start\na.wav,nan\n", "line 2: 'nan' is not a time"),
        ("path\tstart\na.wav\t1,234\n", "line 2: '1,234' is not a time"),
        ("path,start (ms)\na.wav,500\n", "give times in seconds"),
        ("path,channel\na.wav,0\n", "count from 1"),
        ("path,gender\na.wav,1\n", "line 2: the gender '1'"),
        ("path,speaker\na.wav,Ann\nb.wav,ANN\n", "line 3: .* nearly 'Ann' of line 2"),
        ("path,start\na.npy,1\n", "not ready-made frames"),
        ("path\ncat a.wav |\n", "never run"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(content, message, write):
    with pytest.raises(SupervoxError, match=message):
        read_recordings(write("list.txt", content))


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 4096)
    with pytest.raises(SupervoxError, match="times its size"):
        read_recordings(write("list.gz", gzip.compress(b"path\n" + b"\n" * 1_000_000)))


def test_paths_alone_are_a_list(write):
    found = read_recordings(write("list.txt", "a/1.wav\nb/my 2.wav\n"), channel=2)
    assert [(r.id, r.channel) for r in found] == [("a/1.wav", 2), ("b/my 2.wav", 2)]


def test_rows_that_share_a_file_get_ids_of_their_own(write):
    table = "path,channel,start,duration\nc.wav,1,,\nc.wav,2,,\nc.wav,,2.5,1\nd.wav,1,,9\n"
    found = read_recordings(write("list.csv", table), channel=2)
    assert [(r.id, r.channel, r.intervals) for r in found] == [
        ("c.wav:a", 1, ()),
        ("c.wav:b", 2, ()),
        ("c.wav@2.5", 2, ((2.5, 3.5),)),
        ("d.wav", 1, ()),
    ]


def test_intervals_typed_or_from_a_file(write):
    turn = "SPEAKER {} 1 {} 2 <NA> <NA> {} <NA> <NA>\n".format
    write("all.rttm", turn("a", 1, "ann") + turn("a", 4, "bob") + turn("b", 7, "spk0"))
    table = (
        "path;speaker;intervals;label\na.wav;bob;all.rttm\nb.wav;cy;all.rttm;spk0\n"
        "c.wav;di;1.5-4,10-\n"
    )
    assert [r.intervals for r in read_recordings(write("list.csv", table))] == [
        ((4, 6),),
        ((7, 9),),
        ((1.5, 4), (10, math.inf)),
    ]


def test_paths_are_found_as_they_were_meant(write, tmp_path, monkeypatch):
    decomposed = write(unicodedata.normalize("NFD", "corpus/zoë.wav"))
    moved = write("corpus/ann/1.wav")
    table = write("corpus/list.txt", "path\nzoë.wav\nD:\\work\\corpus\\ann\\1.wav\n")
    found = read_recordings(table)
    assert found[0].path.samefile(decomposed)
    assert found[1].path == moved
    monkeypatch.chdir(tmp_path / "corpus")
    assert read_recordings(write("lists/list.txt", "path\nann/1.wav\n"))[0].path == moved


def test_a_table_can_point_into_archives(write, tmp_path):
    arrays = {"a": np.ones((2, 3)), "b": np.zeros((4, 3))}
    for name in ("f.npz", "f.ark"):
        write_arrays(tmp_path / name, arrays.items())
    table = "id,path\nb,f.npz\nc,f.npz:a\na,f.ark\nd,f.ark:2[1:1]\n"
    found = read_recordings(write("list.csv", table), channel=1)
    assert [read_frames(r).shape for r in found] == [(4, 3), (2, 3), (2, 3), (1, 3)]
    assert {r.channel for r in found} == {None}


def test_folders(write, tmp_path):
    for name in [
        "ann/1.WAV",
        "bob/s1/1.mp3",
        "loose.flac",
        "ann/._1.WAV",
        "__MACOSX/x.wav",
        "bob/a.txt",
    ]:
        write(f"corpus/{name}")
    write("corpus/dev/wav/id10001/aB3-x/00001.wav")
    (tmp_path / "corpus/ann/loop").symlink_to(tmp_path / "corpus")
    assert [(r.id, r.speaker, r.session) for r in read_recordings(tmp_path / "corpus")] == [
        ("ann/1.WAV", "ann", None),
        ("bob/s1/1.mp3", "bob", "s1"),
        ("id10001/aB3-x/00001.wav", "id10001", "aB3-x"),
        ("loose.flac", None, None),
    ]


def test_speakers_are_not_guessed_in_deep_folders(write, tmp_path):
    write("corpus/train/ann/s1/1.wav")
    with pytest.warns(SupervoxWarning, match="speakers are unknown"):
        assert read_recordings(tmp_path / "corpus")[0].speaker is None


def test_recordings_in_memory():
    assert read_recordings([Recording("a", Path("a.wav"))])[0].path.is_absolute()
    with pytest.raises(SupervoxError, match="same id"):
        read_recordings([Recording("a", Path("a.wav")), Recording("a", Path("b.wav"))])


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("map.csv", "Speaker;ID\n007;a\n007;b c\n", {"007": ["a", "b c"]}),
        ("spk2utt", "ann a1 a2\nbob  b1\n", {"ann": ["a1", "a2"], "bob": ["b1"]}),
        ("x.trn", "7001 qa.sph:A,qd.sph:B\n", {"7001": ["qa.sph:A", "qd.sph:B"]}),
        ("core.trn", "7001 f tel/qa.sph:B\n", {"7001": ["tel/qa.sph:B"]}),
        ("x_enrollment.tsv", "modelid\tsegment\tside\n9\tk\ta\n9\tl\ta\n", {"9": ["k:a", "l:a"]}),
    ],
)
def test_enrolments(name, content, expected, write):
    assert read_enrollments(write(name, content)) == expected


@pytest.mark.parametrize("content", ["ann a1\nann a1\n", "ann a1\nbob\n", "model,id\nann,\n"])
def test_bad_enrolments_give_the_line(content, write):
    with pytest.raises(SupervoxError, match="line 2"):
        read_enrollments(write("map", content))
