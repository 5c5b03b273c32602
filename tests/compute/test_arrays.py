import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

from supervox.compute import arrays, quantised


@pytest.mark.parametrize("lengths", [[3], [2, 2], [1, 0, 4]])
def test_ragged_rows_survive_a_file(lengths):
    rows = [np.full((length, 2), index, np.float32) for index, length in enumerate(lengths)]
    given = {"frames": arrays.ragged(rows), "turned": np.arange(6).reshape(2, 3).T}
    stored = safetensors.numpy.save(arrays.flatten(given))
    found = arrays.unflatten(safetensors.numpy.load(stored))
    assert found.keys() == given.keys()
    assert_array_equal(found["turned"], given["turned"])
    assert [row.tolist() for row in found["frames"]] == [row.tolist() for row in rows]


def test_batches_join_and_part():
    first = {"frames": arrays.ragged([np.zeros((2, 2))]), "bias": np.array([1.0])}
    second = {"frames": arrays.ragged([np.ones((3, 2))] * 2), "bias": np.array([2.0, 3.0])}
    both = arrays.join([first, second])
    assert arrays.size(both) == 3
    taken = arrays.take(both, [2, 0])
    assert (taken["bias"].tolist(), list(map(len, taken["frames"]))) == ([3, 1], [3, 2])
    assert arrays.part(arrays.nest({1: first, 10: second}), 1) == first


def test_a_digest_tells_content_type_and_shape_apart_but_not_layout():
    array = np.arange(2000).reshape(50, 40)
    changed = array.copy()
    changed[25, 20] = 0
    things = [array, changed, array.reshape(40, 50), array.view(float), {"a": array}, {"b": array}]
    digests = {arrays.digest(thing) for thing in things} | {arrays.digest(1, 2), arrays.digest(12)}
    assert len(digests) == len(things) + 2
    assert arrays.digest(np.asfortranarray(array)) == arrays.digest(array)
    assert arrays.digest({"a": 1, "b": 2}) == arrays.digest({"b": 2, "a": 1})


@pytest.mark.parametrize(("bits", "error"), [(8, 0.007), (4, 0.11)])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_quantised_rows_are_near_and_small(bits, error, scale):
    rows = scale * np.random.default_rng(0).standard_normal((3, 45, 27))
    rows[0] /= 100  # a quiet row is as accurate as a loud one
    rows = rows.astype(np.float32)
    packed = quantised.pack({"rows": rows}, bits)
    found = quantised.unpack(packed)["rows"]
    assert (found.shape, found.dtype) == (rows.shape, rows.dtype)
    for row, exact in zip(found[:, :40] / scale, rows[:, :40] / scale, strict=True):
        assert np.linalg.norm(row - exact) < error * np.linalg.norm(exact)
    assert sum(array.nbytes for array in packed.values()) < rows.size * (bits + 1) / 8


def test_short_rows_labels_and_full_precision_are_left_alone():
    given = {"short": np.ones((5000, 2), np.float32), "labels": np.arange(4000).reshape(2, -1)}
    assert quantised.unpack(quantised.pack(given, 4)) == given
    long = {"rows": np.ones((2, 2000), np.float32)}
    assert quantised.pack(long, 32) == long


def test_zeros_are_quantised_to_almost_nothing():
    found = quantised.unpack(quantised.pack({"rows": np.zeros((2, 2000), np.float32)}, 8))
    assert np.abs(found["rows"]).max() < 1e-6
