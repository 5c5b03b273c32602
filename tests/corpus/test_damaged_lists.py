"""Whatever is done to a sound file, a reader gives a sound result or raises SupervoxError."""

import gzip
import io
import math
import os
import random
import struct
import warnings

import numpy as np
import pytest

from supervox.corpus.frames import read_frames
from supervox.corpus.intervals import read_intervals
from supervox.corpus.lists import read_enrollments, read_recordings
from supervox.corpus.scores import read_scores
from supervox.corpus.trials import read_trials, resolve_trials
from supervox.errors import SupervoxError

ROUNDS = int(os.environ.get("SUPERVOX_FUZZ_ROUNDS", "40"))
PIECES = [
    *(bytes([byte]) for byte in b"\0\xff\t\n\r \"',;:|[]{}-=#*^$/\\~.0179"),
    *b"nan inf -1 1e999 99999999999999999999 null line path side label score spoof".split(),
    *(text.encode() for text in ("é", "\u2028", "\xa0", "²", "٣", "x" * 300, "\n\n", "C:/")),
]


def recordings(path):
    for recording in read_recordings(path):
        assert recording.path.is_absolute()
        assert recording.channel is None or recording.channel >= 1
        assert all(0 <= start < end for start, end in recording.intervals)
        if recording.frames:
            frames = read_frames(recording)
            assert frames.ndim == 2
            assert np.isfinite(frames).all()


def directory(path):
    recordings(path.parent)


def trials(path):
    table = read_trials(path)
    assert not table.select("enrol", "test").is_duplicated().any()
    assert len(resolve_trials(table, read_recordings(path.with_name("ab.csv"))).test) == len(table)


def scores(path):
    assert all(map(math.isfinite, read_scores(path)["score"]))
    assert read_scores(path, key=path.with_name("kaldi.trials"))["label"].null_count() == 0


def enrolments(path):
    assert all(read_enrollments(path).values())


def intervals(path):
    assert all(0 <= start < end for start, end in read_intervals(str(path), speaker="ann"))


def saved(save):
    save(file := io.BytesIO(), np.ones((3, 2)))
    return file.getvalue()


AUDIO = b'{"id":"r","sources":[{"type":"file","channels":[0,1],"source":"r.wav"}]}'
PART = b'{"id":"s","recording_id":"r","start":1.5,"duration":4,"channel":1,"gender":"f"}'
CUT = b'{"id":"c","start":1,"duration":9,"recording":%s,"supervisions":[%s]}' % (AUDIO, PART)
FILES = {
    "ab.csv": (recordings, b"id,path,speaker,sex,side,start,end\na,a.wav,x,f,1,0,2.5\nb,b.sph,y"),
    "list.csv": (recordings, b'Title\npath;intervals\n"a;.wav";1-2,3-\nb.wav;a.rttm\nf.ark:2[0:0]'),
    "list.gz": (recordings, gzip.compress(b"a.wav\nb.wav\n", mtime=0)),
    "wav.scp": (
        directory,
        b"a sph2pipe -f wav -p -c 2 -t 1:9 a.sph |\nb sox b.wav -t wav - remix 1 trim 1 =5 |\n"
        b"c ffmpeg -v 8 -i c.m4a -f wav - |\nd flac -cds d.flac |\ne e.wav\n",
    ),
    "segments": (directory, b"u a 0.5 2\nv e 1 -1 1\n"),
    "utt2spk": (directory, b"u ann\nv bob\n"),
    "f.scp": (recordings, b"a f.ark:2[0:0,0:1]\nb f.npz:arr_0\nc f.htk\n"),
    "recordings.jsonl": (recordings, AUDIO),
    "supervisions.jsonl": (recordings, PART),
    "cuts.jsonl": (recordings, CUT),
    "f.ark": (
        recordings,
        b"a \0BFM %sb \0BCM %sc  [\n 1 2\n 3 4 ]\n"
        % (
            struct.pack("<bibi2f", 4, 1, 4, 2, 1, 2),
            struct.pack("<2f2i4H2B", 0, 1, 2, 1, 0, 10, 20, 83, 32, 128),
        ),
    ),
    "f.htk": (recordings, struct.pack(">iihH2f2h", 6, 100_000, 2, 6 | 1024, 2, 4, 1, 8)),
    "f.npy": (recordings, saved(np.save)),
    "f.npz": (recordings, saved(np.savez_compressed)),
    "key.tsv": (trials, b"modelid\tsegmentid\tside\ttargettype\tx\na\tb\tb\ttarget\t1\na\ta\ta\t0"),
    "kaldi.trials": (trials, b"a b target\nb a nontarget\n"),
    "vox.trials": (trials, b"1 a.wav b.wav\n0 b.wav a.wav\n"),
    "scores.csv": (scores, b"enrol;test;score;label\na;b;1,5;target\nb;a;-2;nontarget\n"),
    "kaldi.scores": (scores, b"b a 1.5\na b -2e-3\n"),
    "nist.scores": (scores, b"c n c f a b a t 2.5\nc n c f b a a f -1.5\n"),
    "core.trn": (enrolments, b"1 f a.sph:A,b.sph:B\n2 m c.sph:A\n"),
    "map.tsv": (enrolments, b"modelid\tsegmentid\tside\n1\ta\ta\n1\tb\ta\n"),
    "a.rttm": (intervals, b"SPEAKER b 1 5.0 2.5 <NA> <NA> ann <NA> <NA>\n"),
    "labels.txt": (intervals, b"1.5\t4.0\tann\n\\\t1\t2\n5\t6\tbob\n"),
}


def damaged(content, generator):
    for _ in range(generator.choice([1, 1, 2, 4])):
        start = generator.randrange(len(content) + 1)
        piece = generator.choice(
            [b"", generator.choice(PIECES), generator.randbytes(1), content[start // 2 : start]]
        )
        length = generator.choice([0, 1, len(piece), len(piece), 6, len(content)])
        content = content[:start] + piece + content[start + length :]
    return content


@pytest.mark.parametrize("name", FILES)
def test_damage_gives_our_error_or_a_sound_result(name, tmp_path):
    for other, (_, content) in FILES.items():
        (tmp_path / other).write_bytes(content)
    read, content = FILES[name]
    read(tmp_path / name)
    generator = random.Random(name)
    for _ in range(ROUNDS):
        (tmp_path / name).write_bytes(changed := damaged(content, generator))
        try:
            with warnings.catch_warnings(action="ignore"):
                read(tmp_path / name)
        except SupervoxError:
            pass
        except BaseException as error:
            error.add_note(repr(changed))
            raise
