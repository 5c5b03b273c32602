"""Named arrays as one checked blob: a CRC-32, then safetensors."""

import zlib

import numpy as np
import safetensors.numpy

from supervox.compute.arrays import Arrays, flatten, unflatten
from supervox.gallery.database import DamageError

# Nearly all the bytes are in these two. Both are centred on the UBM's means, so no score depends
# on their cancelling, and half precision's relative error of 2⁻¹¹ averages out over a vector.
_HALVED = ("/first", "/offset")
_SCALE = "#scale"
_HALF_BITS = 15  # float16 overflows at 2¹⁶


def pack(arrays: Arrays) -> bytes:
    flat = flatten(arrays)
    for name in [name for name in flat if name.endswith(_HALVED)]:
        # A power of two loses nothing, and fits the statistics of a second or of hours.
        _, exponent = np.frexp(np.abs(flat[name]).max())
        scale = np.array([2.0 ** max(int(exponent) - _HALF_BITS, -100)], flat[name].dtype)
        flat |= {name: (flat[name] / scale).astype(np.float16), name + _SCALE: scale}
    data = safetensors.numpy.save(flat)
    return zlib.crc32(data).to_bytes(4) + data


def unpack(blob: bytes) -> Arrays:
    if not isinstance(blob, bytes) or zlib.crc32(data := blob[4:]).to_bytes(4) != blob[:4]:
        raise DamageError("a checksum does not match")
    flat = safetensors.numpy.load(data)
    for name in [name for name in flat if name + _SCALE in flat]:
        flat[name] = flat[name] * flat.pop(name + _SCALE)
    return unflatten(flat)
