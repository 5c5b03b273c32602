import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from supervox.compute import simd


@numba.njit
def operate(a, b, vectors, numbers):
    """Reads from index 1, since kernels do not align their vectors."""
    x, y = simd.load(a, 1), simd.load(b, 1)
    results = (
        simd.add(x, y),
        simd.subtract(x, y),
        simd.multiply(x, y),
        simd.divide(x, y),
        simd.maximum(x, y),
        simd.minimum(x, y),
        simd.tally(simd.splat(0.0), x, y),
        simd.fma(x, y, simd.splat(simd.peek(a, 0))),
        simd.exp(x),
    )
    for row, result in enumerate(results):
        simd.store(vectors, row * simd.LANES, result)
    bits = simd.reaching(x, y)
    numbers[0], numbers[1], numbers[2] = simd.largest(x), simd.total(x), bits
    numbers[3], numbers[4] = simd.count_bits(bits), simd.lowest_bit(bits)


def results(a, b):
    vectors, numbers = np.empty((9, simd.LANES), np.float32), np.empty(5)
    operate(a.astype(np.float32), b.astype(np.float32), vectors, numbers)
    return vectors, numbers


@pytest.mark.parametrize("seed", range(5))
def test_each_operation_matches_numpy(seed):
    a, b = np.random.default_rng(seed).standard_normal((2, simd.LANES + 1), np.float32)
    b[9] = a[9]
    vectors, numbers = results(a, b)
    x, y = a[1:], b[1:]
    exact = [x + y, x - y, x * y, x / y, np.maximum(x, y), np.minimum(x, y)]
    assert_array_equal(vectors[:6], exact)
    assert_array_equal(vectors[6].view(np.int32), x < y)
    assert_allclose(vectors[7], x * y + a[0], atol=1e-6)
    lanes = np.flatnonzero(x >= y)
    assert_allclose(
        numbers, [x.max(), x.sum(), (1 << lanes).sum(), len(lanes), lanes[0]], atol=1e-5
    )


def test_exp_is_accurate_and_stays_finite():
    values = np.append(np.linspace(-70, 70, 1598), [-np.inf, np.inf]).astype(np.float32)
    for row in values.reshape(-1, simd.LANES):
        found = results(np.append(0, row), np.ones(simd.LANES + 1))[0][8]
        assert_allclose(found, np.exp(np.clip(row, -60, 60).astype(float)), rtol=5e-7)


def test_counts_are_padded_to_whole_vectors():
    assert [simd.padded(count) for count in (0, 1, 16, 17)] == [0, 16, 16, 32]
