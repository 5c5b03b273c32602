"""Long float32 rows in 8 or 4 bits a value, where noise in single values averages out."""

import numpy as np

from supervox.compute.arrays import Arrays

_LONG_ROW = 1024
# Values in a group share one scale, since parts of a supervector differ much in size.
_GROUP = 32


def pack(arrays: Arrays, bits: int) -> Arrays:
    """Quantise the arrays that have long rows, and pass the others on."""
    packed = {}
    for name, array in arrays.items():
        if bits == 32 or array.dtype != np.float32 or array[:1].size < _LONG_ROW:
            packed[name] = array
            continue
        groups = np.pad(array.ravel(), (0, -array.size % _GROUP)).reshape(-1, _GROUP)
        middle, sizes = (2**bits - 1) / 2, np.abs(groups).max(axis=1, keepdims=True)
        largest = float(sizes.max()) or 1.0
        steps = np.maximum(sizes / largest, 1e-4).astype(np.float16)
        codes = np.rint(groups * (middle / largest / steps.astype(np.float32)) + middle)
        codes = np.clip(codes, 0, 2 * middle).astype(np.uint8)
        if bits == 4:
            codes = codes[:, : _GROUP // 2] | codes[:, _GROUP // 2 :] << 4
        packed[f"{name}#codes"], packed[f"{name}#steps"] = codes, steps
        packed[f"{name}#scale-and-shape"] = np.array([largest / middle, *array.shape])
    return packed


def unpack(packed: Arrays) -> Arrays:
    arrays = {name: array for name, array in packed.items() if "#" not in name}
    for name in (key.removesuffix("#codes") for key in packed if key.endswith("#codes")):
        codes, middle = packed[f"{name}#codes"], 127.5
        if codes.shape[1] < _GROUP:
            codes, middle = np.hstack([codes & 15, codes >> 4]), 7.5
        scale, *shape = packed[f"{name}#scale-and-shape"].tolist()
        values = codes - np.float32(middle)
        values *= packed[f"{name}#steps"] * np.float32(scale)
        arrays[name] = values.ravel()[: int(np.prod(shape))].reshape([int(n) for n in shape])
    return arrays
