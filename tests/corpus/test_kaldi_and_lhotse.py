import gzip
import json
import math

import numpy as np
import pytest
import soundfile

from supervox.corpus.lists import read_recordings
from supervox.corpus.recording import FrameSource, Recording
from supervox.errors import SupervoxError


def data_directory(root, **files):
    folder = root / "data" / "train"
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name.replace("_", ".")).write_text(content)
    return folder


def test_a_data_directory_with_segments(tmp_path):
    (tmp_path / "r 1.wav").touch()  # paths start at the recipe's folder
    folder = data_directory(
        tmp_path,
        wav_scp="r1 r 1.wav\nr2 sph2pipe -f wav -p -c 2 -t 10:20 r2.sph |\n",
        segments="u1 r1 0.5 -1 1\nu2 r2 1 10.3\n",
        utt2spk="u1 ann\nu2 bob\n",
        spk2gender="ann f\nbob m\n",
    )
    assert read_recordings(folder) == [
        Recording("u1", tmp_path / "r 1.wav", "ann", "r1", "f", 2, ((0.5, math.inf),)),
        Recording("u2", tmp_path / "r2.sph", "bob", "r2", "m", 2, ((11, 20),)),
    ]


def test_a_data_directory_of_features(tmp_path):
    folder = data_directory(
        tmp_path, feats_scp="u1 /x/raw.1.ark:12[0:9,2:5]\nu2 /x/u2\n", spk2utt="ann u1 u2\n"
    )
    assert [(r.speaker, r.path.name, r.frames) for r in read_recordings(folder)] == [
        ("ann", "raw.1.ark", FrameSource("kaldi", None, 12, (0, 10), (2, 6))),
        ("ann", "u2", FrameSource("kaldi")),
    ]


@pytest.mark.parametrize(
    ("command", "channel", "intervals"),
    [
        ("/opt/sph2pipe -f wav -p -c 1 {} |", 1, ()),
        ("sph2pipe -f wav -s 8000:12000 {} |", None, ((1, 1.5),)),
        ("flac -c -d -s {} |", None, ()),
        ("flac -cds '{}'|", None, ()),
        ("sox {} -t wav -|", None, ()),
        ("sox -t sph {} -b 16 -t wav - remix 2 trim 1 2.5 |", 2, ((1, 3.5),)),
        ("ffmpeg -v 8 -i {} -f wav -acodec pcm_s16le - |", None, ()),
    ],
)
def test_common_commands_are_understood(command, channel, intervals, tmp_path):
    audio = tmp_path / "a.sph"
    audio.write_text("NIST_1A\n   1024\nsample_rate -i 8000\nend_head\n")
    folder = data_directory(tmp_path, wav_scp=f"a {command.format(audio)}\n")
    assert read_recordings(folder) == [Recording("a", audio, channel=channel, intervals=intervals)]


@pytest.mark.parametrize(
    "command",
    [
        "touch ran |",
        "cat a.wav; touch ran |",
        "sox a.wav -r 8k -t wav - |",
        "sox a.wav -t wav - speed 0.9 |",
        "sox a.wav -t wav - remix 1,2 |",
        "sox -t ul a.raw -t wav - |",
        "ffmpeg -i a.m4a -ac 1 -f wav - |",
        "sph2pipe -u a.sph |",
        "flac -cds a.flac | sox - -t wav - |",
    ],
)
def test_other_commands_are_refused_and_not_run(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SupervoxError, match="line 1: commands are never run"):
        read_recordings(data_directory(tmp_path, wav_scp=f"a {command}\n"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"segments": "u r9 0 1\n"}, "segments, line 1: wav.scp has no recording 'r9'"),
        ({"utt2spk": "other ann\n"}, "lacks 'r'"),
        ({"utt2spk": "r ann\nr bob\n"}, "utt2spk, line 2: .* already on line 1"),
    ],
)
def test_files_that_disagree(files, message, tmp_path):
    with pytest.raises(SupervoxError, match=message):
        read_recordings(data_directory(tmp_path, wav_scp="r r.wav\n", **files))


def manifest(path, *entries):
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, entries)).encode()))
    return path


def source(name, *channels, kind="file"):
    return {"type": kind, "channels": channels, "source": name}


def test_supervisions_find_their_file_and_channel(tmp_path):
    audio = {"id": "r", "sources": [source("a.wav", 0), source("b.wav", 1, 2)]}
    part = {"recording_id": "r", "start": 1.5, "duration": 4}
    manifest(tmp_path / "x_recordings_dev.jsonl.gz", audio)
    manifest(
        tmp_path / "x_supervisions_dev.jsonl.gz",
        {"id": "s1", **part, "speaker": "ann", "gender": "Female"},
        {"id": "s2", **part, "channel": [2]},
    )
    assert read_recordings(tmp_path) == [
        Recording("s1", tmp_path / "a.wav", "ann", "r", "f", None, ((1.5, 5.5),)),
        Recording("s2", tmp_path / "b.wav", None, "r", None, 2, ((1.5, 5.5),)),
    ]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"sources": [source("cat a.wav", 0, kind="command")]}, "never run"),
        ({"sources": [source("a.wav", 0, kind="url")]}, "never fetched"),
        ({"sources": [source("a.wav", 0)], "transforms": [{"name": "Speed"}]}, "transforms"),
        ({"tracks": []}, "plain cut"),
        ({"recording_id": "r", "start": 0, "duration": 1}, "manifest is missing"),
    ],
)
def test_manifests_that_cannot_be_followed(entry, message, tmp_path):
    with pytest.raises(SupervoxError, match=message):
        read_recordings(manifest(tmp_path / "m.jsonl.gz", {"id": "r", **entry}))


def test_manifests_written_by_lhotse(tmp_path):
    lhotse = pytest.importorskip("lhotse", reason="Lhotse is not installed")
    audio = tmp_path / "call.wav"
    soundfile.write(audio, np.zeros((80_000, 2)), 8000)
    recordings = lhotse.RecordingSet.from_recordings([lhotse.Recording.from_file(audio)])
    supervisions = lhotse.SupervisionSet.from_segments(
        [
            lhotse.SupervisionSegment("a", "call", 1.5, 4.0, 0, speaker="ann", gender="f"),
            lhotse.SupervisionSegment("b", "call", 6.0, 2.0, 1, speaker="bob", gender="M"),
        ]
    )
    cuts = lhotse.CutSet.from_manifests(recordings, supervisions)
    manifests = {
        "recordings": recordings,
        "supervisions": supervisions,
        "cuts": cuts,
        "trimmed": cuts.trim_to_supervisions(keep_overlapping=False).to_eager(),
    }
    for name, entries in manifests.items():
        entries.to_file(tmp_path / f"{name}.jsonl.gz")
    assert read_recordings(tmp_path / "recordings.jsonl.gz") == [Recording("call", audio)]
    for name in ("supervisions", "cuts", "trimmed"):
        assert read_recordings(tmp_path / f"{name}.jsonl.gz") == [
            Recording("a", audio, "ann", "call", "f", 1, ((1.5, 5.5),)),
            Recording("b", audio, "bob", "call", "m", 2, ((6, 8),)),
        ]
