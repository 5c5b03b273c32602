import os
import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from supervox import BadRecordingsError, Recording, SupervoxWarning
from supervox.compute.cache import Cache
from supervox.frontend import store
from supervox.frontend.pipeline import BANDWIDTHS, Source
from supervox.frontend.settings import Cepstra
from supervox.synthetic import speak, write_wav

SOURCE = Source(Cepstra(cepstra=12), 16000)


@pytest.fixture
def recording(tmp_path):
    write_wav(tmp_path / "a.wav", speak(0, seconds=2), 16000)
    return Recording("a", tmp_path / "a.wav")


@pytest.fixture
def decoded(monkeypatch):
    """The files that were decoded."""
    paths, read_audio = [], store.read_audio
    monkeypatch.setattr(store, "read_audio", lambda p, **k: paths.append(p) or read_audio(p, **k))
    return paths


def extract(recording, *sources):
    cache = Cache(recording.path.parent / "cache")
    (features,), problems = store.extract([recording], dict.fromkeys(BANDWIDTHS, sources), cache)
    assert not problems
    return features


def statics(recording, source=SOURCE):
    return np.array(extract(recording, source).statics(source))


def test_a_file_is_decoded_once_for_all_front_ends_and_again_for_new_settings(recording, decoded):
    linear = Source(Cepstra(scale="linear", cepstra=12), 8000)
    extract(recording, SOURCE, linear)
    assert statics(recording).shape[1] == statics(recording, linear).shape[1] == 12
    assert len(decoded) == 1
    assert statics(recording, Source(Cepstra(cepstra=7), 16000)).shape[1] == 7
    assert len(statics(replace(recording, intervals=((0, 1.5),)))) < len(statics(recording))
    assert len(decoded) == 3


def test_an_edit_is_noticed_even_if_it_keeps_the_size_and_the_date(recording):
    before, status = statics(recording), recording.path.stat()
    time.sleep(0.02)  # past the grain of the file system's clock
    data = recording.path.read_bytes()
    recording.path.write_bytes(data[:44] + data[-16000:] + data[44:-16000])
    os.utime(recording.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not np.array_equal(statics(recording), before)


def test_features_survive_the_cache_being_emptied_under_them(recording, tmp_path):
    expected, features = statics(recording), extract(recording, SOURCE)
    for path in tmp_path.rglob("*.safetensors"):
        path.unlink()
    assert_allclose(features.statics(SOURCE), expected, atol=1e-4)


def test_a_damaged_description_is_made_again(recording, tmp_path):
    expected = extract(recording).speech
    (path,) = tmp_path.rglob("*.safetensors")
    path.write_bytes(path.read_bytes()[:-60] + bytes(60))
    assert extract(recording).speech == expected


def test_every_bad_recording_is_reported_at_once_or_left_out_by_name(recording, tmp_path):
    write_wav(tmp_path / "silent.wav", np.zeros(16000), 16000)
    (tmp_path / "text.wav").write_text("not audio")
    bad = [Recording(name, tmp_path / f"{name}.wav") for name in ("silent", "text", "missing")]
    features, problems = store.extract([*bad, recording], {}, Cache())
    assert [each and each.recording for each in features] == [None, None, None, recording]
    with pytest.raises(BadRecordingsError, match="--skip-bad") as raised:
        store.report(features, problems, skip_bad=False)
    assert all(str(each.path) in raised.value.problems[each.id] for each in bad)
    with pytest.warns(SupervoxWarning, match="left out") as warned:
        store.report(features, problems, skip_bad=True)
    assert len(warned) == 3
