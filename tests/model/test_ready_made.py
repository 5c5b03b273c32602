"""Every system on frames that came from elsewhere."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from small_models import train

import supervox
from supervox import SupervoxError
from supervox.corpus.frames import write_arrays
from supervox.model.export import export
from supervox.model.recipe import built_in, load_recipe

FRONT_END = {"cepstra": 8, "deltas": 0}


def table(path, recordings, place):
    rows = [f"{r.id}\t{place(r.id)}\t{r.speaker}\t{r.session}\t{r.gender}\n" for r in recordings]
    path.write_text("id\tpath\tspeaker\tsession\tgender\n" + "".join(rows))
    return path


@pytest.fixture(scope="module")
def frames(corpus, tmp_path_factory):
    """A folder with the corpus's two lists, each over an .npz of exported frames."""
    folder = tmp_path_factory.mktemp("frames")
    for part in ("background", "eval"):
        recordings = supervox.read_recordings(corpus / f"{part}.tsv")
        export(recordings, folder / f"{part}.npz", load_recipe("jfa", FRONT_END))
        table(folder / f"{part}.tsv", recordings, lambda _, part=part: f"{part}.npz")
    return folder


@pytest.mark.parametrize("system", built_in())
def test_every_system_trains_scores_and_verifies(corpus, frames, system, tmp_path):
    changes = {"method.rank": 12} if system == "ivector" else {}
    train(frames / "background.tsv", system, changes).save(tmp_path / "model.svx")
    model = supervox.load(tmp_path / "model.svx")
    scores = model.score(frames / "eval.tsv", corpus / "eval-trials.tsv")
    assert supervox.evaluate(scores["score"], scores["label"]).eer < 0.3
    assert model.calibrated == (system == "default")

    arrays, (enrol, test, score, _) = np.load(frames / "eval.npz"), scores.row(0)
    speaker = model.enroll(arrays[enrol], gender="f")
    assert model.verify(speaker, arrays[test]).score == pytest.approx(score, rel=1e-3, abs=1e-3)


def test_exported_frames_give_the_scores_of_their_audio(corpus, frames):
    heard = train(corpus / "background.tsv", "jfa", FRONT_END)
    given = train(frames / "background.tsv", "jfa")
    np.testing.assert_allclose(
        given.score(frames / "eval.tsv", corpus / "eval-trials.tsv")["score"],
        heard.score(corpus / "eval.tsv", corpus / "eval-trials.tsv")["score"],
        atol=1e-3,
    )


@pytest.mark.parametrize("form", ["npy", "htk", "ark", "kaldi"])
def test_the_form_of_the_files_changes_nothing(frames, form, tmp_path):
    arrays = dict(np.load(frames / "background.npz"))
    recordings = supervox.read_recordings(frames / "background.tsv")
    write_arrays(tmp_path / "feats.ark", arrays.items())
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)
        header = struct.pack(">iihH", len(array), 100_000, 4 * array.shape[1], 9)
        (tmp_path / f"{name}.htk").write_bytes(header + array.astype(">f4").tobytes())
    if form == "kaldi":
        (tmp_path / "utt2spk").write_text("".join(f"{r.id} {r.speaker}\n" for r in recordings))
        listed = tmp_path
    else:
        place = (lambda _: "feats.ark") if form == "ark" else (lambda name: f"{name}.{form}")
        listed = table(tmp_path / "list.tsv", recordings, place)
    ours, theirs = (train(each, "glds").ensembles[0] for each in (listed, recordings))
    np.testing.assert_equal(ours.subsystems[0].arrays, theirs.subsystems[0].arrays)


def test_a_model_of_frames_is_calibrated_on_frames(frames, tmp_path):
    recordings = supervox.read_recordings(frames / "background.tsv")
    half = len(recordings) // 2
    raw = train(recordings[:half], "jfa")
    model = supervox.calibrate(raw, recordings[half:])
    first, second = list(np.load(frames / "eval.npz").values())[:2]
    assert model.compare(first, second).llr > 0

    np.save(tmp_path / "thin.npy", first[:, :3])
    thin = replace(supervox.read_recordings(tmp_path)[0], speaker="a", session="1")
    with pytest.raises(SupervoxError, match=r"thin\.npy: frames have 3 dimensions"):
        supervox.calibrate(raw, [thin])


def test_frames_and_audio_are_not_mistaken_for_each_other(corpus, frames):
    model, trials = train(frames / "background.tsv", "glds"), corpus / "eval-trials.tsv"
    with pytest.raises(SupervoxError, match="trained on ready-made frames"):
        model.score(corpus / "eval.tsv", trials)
    with pytest.raises(SupervoxError, match="dimensions"):
        model.enroll(np.ones((50, 3)))
