import json

import numpy as np
import pytest

import supervox
from supervox import Recording, SupervoxError, SupervoxWarning
from supervox.corpus.frames import read_frames
from supervox.model.export import export
from supervox.model.recipe import load_recipe

FUSION = """
base = "jfa"
ubm = { gaussians = 4, by_gender = false }
normalisation.kind = "none"
[[subsystems]]
method = { rank = 2, scoring = "cosine" }
[[subsystems]]
method.name = "gmm-ubm"
[[subsystems]]
frontend = { cepstra = 5, zeroth = "c0", deltas = 1 }
ubm.by_gender = true
method = { name = "ivector", rank = 3, lda = 0 }
"""


@pytest.fixture(scope="module")
def fusion(corpus, tmp_path_factory):
    recipe = tmp_path_factory.mktemp("fusion") / "fusion.toml"
    recipe.write_text(FUSION)
    return supervox.train(corpus / "background.tsv", recipe)


@pytest.fixture(scope="module")
def few(corpus):
    return supervox.read_recordings(corpus / "eval.tsv")[::-7]


def test_frames_follow_the_system_and_its_settings(cli, corpus, tmp_path):
    folder = next((corpus / "eval").iterdir())
    options = ["--system", "gmm-ubm", "--set", "cepstra=7", "--json"]
    for name in ("a.npz", "a.ark"):
        status, out, _ = cli("features", folder, "-o", tmp_path / name, *options)
        assert (status, json.loads(out)["dimensions"], json.loads(out)["rate"]) == (0, 21, 16000)
    archive = np.load(tmp_path / "a.npz")
    from_kaldi = supervox.read_recordings(tmp_path / "a.scp")
    assert [r.id for r in from_kaldi] == [r.id for r in supervox.read_recordings(folder)]
    for recording in from_kaldi:
        np.testing.assert_array_equal(read_frames(recording), archive[recording.id])
        np.testing.assert_allclose(archive[recording.id][:, :7].std(axis=0), 1, atol=1e-3)


def test_a_fusions_vectors_are_its_parts_end_to_end(fusion, few, tmp_path):
    def written(**options):
        export(few, tmp_path / "v.npz", fusion, **options)
        with np.load(tmp_path / "v.npz") as archive:
            assert list(archive) == [recording.id for recording in few]
            return list(archive.values())

    parts = [np.stack(written(vectors=True, subsystem=index)) for index in (0, 2)]
    assert parts[1].shape == (len(few), 2 * 3)
    np.testing.assert_array_equal(written(vectors=True), np.hstack(parts))
    assert [written(subsystem=index)[0].shape[1] for index in (None, 2)] == [26, 12]
    ensemble = fusion.ensembles[0]
    first, second = (fusion.analyse(recording).statics.__getitem__ for recording in few[:2])
    scores = ensemble.score(ensemble.enrol([ensemble.summarise(first)], [None]), [second])
    assert parts[0][0] @ parts[0][1] == pytest.approx(scores[0, 0, 0], abs=1e-5)
    for options, cause in [
        ({"vectors": True, "subsystem": 1}, "no fixed-length vectors"),
        ({"subsystem": 3}, "from 0 to 2"),
        ({"rate": 8000}, "works on 16000 Hz"),
    ]:
        with pytest.raises(SupervoxError, match=cause):
            written(**options)


def test_a_bad_recording_stops_the_export_unless_skipped(few, tmp_path):
    listed, path = [*few, Recording("gone", tmp_path / "gone.wav")], tmp_path / "a.npz"
    with pytest.raises(supervox.BadRecordingsError, match="gone"):
        export(listed, path, load_recipe("jfa"))
    assert not list(tmp_path.iterdir())
    with pytest.warns(SupervoxWarning, match="left out gone"):
        assert export(listed, path, load_recipe("jfa"), skip_bad=True).recordings == len(few)


def test_the_command_spares_its_inputs(cli, tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones((9, 2)))
    (tmp_path / "list.tsv").write_text("id\tpath\nx\ta.npz\n")
    for arguments, cause in [
        (["-o", tmp_path / "a.npz"], "is also an input"),
        (["-o", tmp_path / "b.txt"], ".npz"),
        (["-o", tmp_path / "b.npz", "--vectors", "--system", "glds"], "leave out --system"),
    ]:
        status, _, error = cli("features", tmp_path / "list.tsv", *arguments)
        assert status == 2
        assert cause in error
