import shutil
import struct
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from supervox.corpus import ark, frames
from supervox.corpus.frames import read_frames, write_arrays
from supervox.corpus.lists import read_recordings
from supervox.errors import SupervoxError

RANDOM = np.random.default_rng(0)
MATRICES = {f"u{rows}": RANDOM.normal(3, 5, (rows, 13)).astype("f4") for rows in (1, 5, 300)}
needs_kaldi = pytest.mark.skipif(not shutil.which("copy-feats"), reason="Kaldi is not on PATH")


def read_all(path):
    return {recording.id: read_frames(recording) for recording in read_recordings(path)}


def assert_same(found, expected, tolerance=0.0):
    assert list(found) == list(expected)
    for key in expected:
        np.testing.assert_allclose(found[key], expected[key], rtol=0, atol=tolerance, strict=True)


@given(
    st.dictionaries(
        st.text("ab/-.:7", min_size=1, max_size=5),
        arrays("f4", array_shapes(min_dims=2, max_dims=2), elements=st.floats(-9, 9, width=32)),
        min_size=1,
        max_size=3,
    )
)
def test_what_is_written_is_read(tmp_path_factory, matrices):
    folder = tmp_path_factory.getbasetemp()
    for name in ("f.npz", "f.ark"):
        assert write_arrays(folder / name, iter(matrices.items())) == len(matrices)
    for name in ("f.npz", "f.ark", "f.scp"):
        assert_same(read_all(folder / name), matrices)
    with np.load(folder / "f.npz") as archive:
        assert_same(dict(archive), matrices)


def test_the_bytes_of_a_kaldi_vector(tmp_path):
    write_arrays(tmp_path / "v.ark", [("v1", np.array([1, -2]))])
    assert (tmp_path / "v.ark").read_bytes() == b"v1 \0BFV \4" + struct.pack("<i2f", 2, 1, -2)
    assert (tmp_path / "v.scp").read_text() == f"v1 {tmp_path}/v.ark:3\n"


@pytest.mark.parametrize("keys", [["a", "a"], ["a", "b c"]])
def test_a_failed_export_leaves_nothing(keys, tmp_path):
    with pytest.raises(SupervoxError):
        write_arrays(tmp_path / "f.ark", [(key, np.ones(2)) for key in keys])
    assert not list(tmp_path.iterdir())


def test_an_export_spares_a_script_that_is_not_its_own(tmp_path):
    (tmp_path / "wav.scp").write_text("a a.wav\n")
    with pytest.raises(SupervoxError, match="would be lost"):
        write_arrays(tmp_path / "wav.ark", MATRICES.items())
    assert (tmp_path / "wav.scp").read_text() == "a a.wav\n"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b" [\n 1 2\n 3 4.5 ]\n", [[1, 2], [3, 4.5]]),
        (b"\0BDM " + struct.pack("<bibi2d", 4, 1, 4, 2, 1, 2), [[1, 2]]),
        (b"\0BCM2 " + struct.pack("<2f2i2H", 1, 2, 1, 2, 0, 65535), [[1, 3]]),
        (b"\0BCM3 " + struct.pack("<2f2i2B", 1, 5, 2, 1, 51, 255), [[2], [6]]),
        (
            b"\0BCM " + struct.pack("<2f2i4H3B", 0, 65535, 3, 1, 0, 10, 20, 83, 32, 128, 193),
            [[5], [15], [21]],
        ),
    ],
)
def test_kaldi_objects(content, expected, tmp_path):
    (tmp_path / "f.ark").write_bytes(b"a " + content + b"b " + content)
    assert_same(read_all(tmp_path / "f.ark"), dict.fromkeys("ab", np.float32(expected)), 1e-5)


def test_htk(tmp_path):
    (tmp_path / "plain.htk").write_bytes(struct.pack(">iihH4f", 2, 100_000, 8, 70, 1, 2, 3, 4))
    header = struct.pack(">iihH", 6, 100_000, 4, 6 | 1024 | 4096)
    (tmp_path / "small.mfc").write_bytes(header + struct.pack(">4f5h", 2, 4, 1, 0, 1, 8, 5, 16, 0))
    expected = np.float32([[1, 2], [3, 4]])
    assert_same(read_all(tmp_path), {"plain.htk": expected, "small.mfc": expected})


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[{}]]), "Object arrays"),
        (np.array([[1.0], [np.nan]]), "frame 1 holds NaN"),
        (np.array([[1e300]]), "infinity"),
        (np.ones((2, 2), complex), "not real numbers"),
        (np.ones(3), "a row for each frame"),
        (np.ones((0, 3)), "a row for each frame"),
    ],
)
def test_arrays_that_are_no_frames(array, message, tmp_path):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(SupervoxError, match=message):
        read_all(tmp_path / "a.npy")


def test_sizes_are_checked_before_memory_is_taken(tmp_path, monkeypatch):
    (tmp_path / "f.ark").write_bytes(b"a \0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1))
    with pytest.raises(SupervoxError, match="shorter than its header"):
        read_all(tmp_path / "f.ark")
    monkeypatch.setattr(frames, "MAX_UNPACKED_BYTES", 1000)
    np.savez_compressed(tmp_path / "f.npz", a=np.zeros((100, 100)))
    with pytest.raises(SupervoxError, match="unpacks"):
        read_all(tmp_path / "f.npz")


def kaldi(folder, *command):
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@needs_kaldi
@pytest.mark.parametrize("source", ["ark:ours.ark", "scp:ours.scp"])
def test_kaldi_reads_our_matrices_and_we_read_its(source, tmp_path):
    write_arrays(tmp_path / "ours.ark", MATRICES.items())
    kaldi(tmp_path, "copy-feats", source, "ark,scp:binary.ark,binary.scp")
    kaldi(tmp_path, "copy-feats", source, "ark,t,scp:text.ark,text.scp")
    kaldi(tmp_path, "copy-feats-to-htk", "--output-dir=.", "--output-ext=htk", source)
    assert (tmp_path / "binary.ark").read_bytes() == (tmp_path / "ours.ark").read_bytes()
    assert_same(read_all(tmp_path / "binary.scp"), MATRICES)
    assert_same(read_all(tmp_path / "text.scp"), MATRICES, 1e-4)
    assert_same(read_all(tmp_path / "text.ark"), MATRICES, 1e-4)
    assert_same(read_all(tmp_path / "u300.htk"), {"u300.htk": MATRICES["u300"]})


@needs_kaldi
@pytest.mark.parametrize("method", range(1, 8))
def test_we_decompress_and_select_as_kaldi_does(method, tmp_path):
    write_arrays(tmp_path / "ours.ark", MATRICES.items())
    options = ("--compress=true", f"--compression-method={method}")
    kaldi(tmp_path, "copy-feats", *options, "ark:ours.ark", "ark,scp:small.ark,small.scp")
    script = (tmp_path / "small.scp").read_text()
    last = script.split()[-1]
    (tmp_path / "small.scp").write_text(f"{script}x {last}[0:9,2:5]\ny {last}[:,2:2]\n")
    kaldi(tmp_path, "copy-feats", "scp:small.scp", "ark:plain.ark")
    assert_same(read_all(tmp_path / "small.scp"), read_all(tmp_path / "plain.ark"), 1e-5)
    assert len(read_all(tmp_path / "small.ark")) == len(MATRICES)


@needs_kaldi
def test_kaldi_reads_our_vectors(tmp_path):
    write_arrays(tmp_path / "ours.ark", [("v", np.array([1.5, -2]))])
    kaldi(tmp_path, "copy-vector", "scp:ours.scp", "ark,t:text.ark")
    with (tmp_path / "text.ark").open("rb") as file:
        assert file.read(2) == b"v "
        assert ark.read_object(file).tolist() == [1.5, -2]


def test_an_index_of_another_ark_of_the_same_name_is_kept(tmp_path):
    (tmp_path / "feats.scp").write_text("a /exp/fbank/feats.ark:17\n")
    with pytest.raises(SupervoxError, match="lists other files"):
        write_arrays(tmp_path / "feats.ark", MATRICES.items())
    assert (tmp_path / "feats.scp").read_text() == "a /exp/fbank/feats.ark:17\n"
