import numba
import numpy as np
import pytest

from supervox.compute import product
from supervox.compute.simd import aligned


@pytest.mark.parametrize("width", [16, 64])
def test_the_product_equals_numpys_at_every_machines_width(width, monkeypatch):
    monkeypatch.setattr(product, "WIDTH", width)
    compiled, random = numba.njit(product.product.py_func), np.random.default_rng(0)
    for rows, terms, columns in (0, 3, 64), (1, 1, 64), (5, 73, 128), (6, 8, 64), (49, 53, 192):
        left = random.standard_normal((rows, terms + 3), np.float32)
        matrix = random.standard_normal((terms, columns), np.float32)
        out = np.full((rows + 7, columns), 9, np.float32)
        compiled(left, product.pack(matrix), out)
        np.testing.assert_allclose(out[:rows], left[:, :terms] @ matrix.astype(float), atol=1e-4)
        assert (out[rows:] == 9).all()


def test_aligned_arrays_start_on_a_cache_line():
    for array in (aligned(rows, 7) for rows in range(1, 40)):
        assert array.ctypes.data % 64 == 0
        assert array.flags.c_contiguous
        assert not array.any()
