import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
import small_models
from numpy.testing import assert_array_equal

import supervox
from supervox import SupervoxError
from supervox.model import storage
from supervox.model.recipe import built_in
from supervox.synthetic import speak, write_corpus

SYSTEMS = {name: (name, {}) for name in built_in()} | {
    f"{name} with a cohort": (name, {"normalisation.kind": "zt"})
    for name in ("gmm-ubm", "psk", "glds", "ivector")
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Trained on audio that is then deleted, with its cache."""
    folder = tmp_path_factory.mktemp("background")
    write_corpus(folder, background_speakers=12, eval_speakers=0, sessions=2, takes=1, seconds=2.5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUPERVOX_CACHE", str(folder / "cache"))
        trained = {
            name: small_models.train(folder / "background.tsv", *recipe)
            for name, recipe in SYSTEMS.items()
        }
    shutil.rmtree(folder)
    return trained


@pytest.fixture(scope="module")
def voices():
    return [(speak(50 + take // 2, take=take, seconds=3), 16000) for take in range(3)]


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_saved_model_enrols_and_scores_alike_with_its_background_gone(
    models, voices, name, tmp_path
):
    model = models[name]
    model.save(tmp_path / "model.svx")
    loaded = supervox.load(tmp_path / "model.svx")
    assert loaded.to_bytes() == (tmp_path / "model.svx").read_bytes()
    assert loaded.recipe == model.recipe
    expected = model.verify(model.enroll(voices[:2]), voices[2])
    assert np.isfinite(expected.score)
    assert loaded.verify(loaded.enroll(voices[:2]), voices[2]) == expected
    assert loaded.verify(model.enroll(voices[:2]), voices[2]) == expected


@pytest.mark.parametrize("name", ["gmm-ubm with a cohort", "psk with a cohort"])
def test_no_frames_are_stored_in_the_order_spoken(models, name):
    stored = models[name].ensembles[0].subsystems[0].arrays
    recordings = [frames for array in stored.values() if array.dtype == object for frames in array]
    assert recordings
    likeness = [np.corrcoef(frames[1:, 0], frames[:-1, 0])[0, 1] for frames in recordings]
    assert max(np.abs(likeness)) < 0.45


def test_any_damage_is_noticed_or_changes_nothing(models):
    data, random = models["psk"].to_bytes(), np.random.default_rng(0)
    header, refused = 8 + int.from_bytes(data[:8], "little"), 0
    for _ in range(400):
        damaged, at = bytearray(data), random.integers(random.choice([8, header, len(data)]))
        damaged[at] ^= 1 << random.integers(8)
        try:
            assert storage.from_bytes(bytes(damaged), "m.svx").to_bytes() == data
        except SupervoxError as error:
            assert str(error).startswith("m.svx: ")
            refused += 1
    assert refused > 390


def test_a_truncated_or_extended_file_is_refused(models):
    data = models["glds"].to_bytes()
    for damaged in (b"", data[:7], data[:100], data[:-1], data + b"\0"):
        with pytest.raises(SupervoxError, match="damaged"):
            storage.from_bytes(damaged)


def test_a_newer_format_asks_for_an_upgrade():
    envelope = json.dumps({"format": storage.FORMAT + 1, "unknown": []})
    with pytest.raises(SupervoxError, match="upgrade supervox"):
        storage.from_bytes(safetensors.numpy.save({}, {"supervox": envelope}))


def test_other_files_are_not_taken_for_models(tmp_path):
    safetensors.numpy.save_file({"weights": np.ones(3)}, tmp_path / "other.safetensors")
    np.save(tmp_path / "pickled.npy", np.array([{}]))
    for name in ("other.safetensors", "pickled.npy"):
        with pytest.raises(SupervoxError, match=f"{name}: not a supervox model"):
            supervox.load(tmp_path / name)
    for path in (tmp_path, tmp_path / "missing.svx"):
        with pytest.raises(SupervoxError, match="no such model file"):
            supervox.load(path)


def test_a_model_is_a_plain_safetensors_file(models, tmp_path):
    models["gmm-ubm"].save(tmp_path / "model.svx")
    arrays = safetensors.numpy.load_file(tmp_path / "model.svx")
    ubm = models["gmm-ubm"].ensembles[0].subsystems[0].branches[0].method.ubm
    assert_array_equal(arrays["0/0/0/ubm/means"], ubm.means)
