"""Short-time power spectra, sixteen frames at a time: each frame takes one vector lane."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from supervox.compute.simd import (
    LANES,
    add,
    aligned,
    fma,
    kernel,
    load,
    multiply,
    padded,
    peek,
    splat,
    store,
    subtract,
)

# A block's spectra stay in the second-level cache; not a power of two, so its rows don't collide.
_BLOCK = 496


def frame_count(samples: int, length: int, shift: int) -> int:
    return max(0, 1 + (samples - length) // shift)


def transform_size(length: int) -> int:
    return 1 << (length - 1).bit_length()


def power_spectra(
    samples: np.ndarray,
    window: np.ndarray,
    shift: int,
    *,
    preemphasis: float = 0.0,
    size: int | None = None,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield blocks of (power (frames, size / 2), energy (frames,)).

    Each frame loses its mean, gives its energy, and is pre-emphasised, windowed and padded to
    `size`, a power of two. The power is unscaled and leaves out the Nyquist bin.
    """
    size = size or transform_size(len(window))
    window = window.astype(np.float32)
    tables, (frame, buffer) = _tables(size), aligned(2, size, LANES)
    frames = frame_count(len(samples), len(window), shift)
    for first in range(0, frames, _BLOCK):
        count = min(_BLOCK, frames - first)
        width = padded(count)
        block = np.zeros((width - 1) * shift + len(window), np.float32)
        given = samples[first * shift : first * shift + len(block)]
        block[: len(given)] = given
        power = np.empty((size // 2, width), np.float32)
        energy = np.empty(width, np.float32)
        _transform(block, window, shift, preemphasis, *tables, frame, buffer, power, energy)
        yield power[:, :count].T, energy[:count]


@cache
def _tables(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's row in the bit-reversed buffer, and the real and imaginary twiddles."""
    order = np.zeros(1, np.int64)
    while len(order) < size // 2:
        order = np.concatenate([2 * order, 2 * order + 1])
    rows = np.stack([2 * order, 2 * order + 1], axis=1).ravel()
    angles = -2 * np.pi * np.arange(size // 2) / size
    return rows, np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


@kernel
def _transform(
    samples: np.ndarray,
    window: np.ndarray,
    shift: int,
    preemphasis: float,
    rows: np.ndarray,
    cosines: np.ndarray,
    sines: np.ndarray,
    frame: np.ndarray,
    buffer: np.ndarray,
    power: np.ndarray,
    energy: np.ndarray,
) -> None:
    """A real FFT as a radix-2 complex one of half the size: even samples real, odd imaginary."""
    half, width = power.shape
    length, pair, zero = len(window), 2 * LANES, splat(0.0)
    for first in range(0, width, LANES):
        mean = zero
        for i in range(length):
            for lane in range(LANES):
                frame[np.uintp(i), lane] = peek(samples, (first + lane) * shift + i)
        for i in range(length):
            mean = add(mean, load(frame, i * LANES))
        mean = multiply(mean, splat(1.0 / length))
        squares, previous = zero, subtract(load(frame, 0), mean)
        for i in range(length):
            value = subtract(load(frame, i * LANES), mean)
            squares = fma(value, value, squares)
            emphasised = fma(previous, splat(-preemphasis), value)
            store(buffer, rows[i] * LANES, multiply(emphasised, splat(peek(window, i))))
            previous = value
        for i in range(length, 2 * half):
            store(buffer, rows[i] * LANES, zero)
        store(energy, first, squares)

        span = 1
        while span < half:
            for j in range(span):
                cos, sin = splat(cosines[j * (half // span)]), splat(sines[j * (half // span)])
                a = j * pair
                while a < half * pair:
                    b = a + span * pair
                    real, imaginary = load(buffer, b), load(buffer, b + LANES)
                    turned_real = subtract(multiply(real, cos), multiply(imaginary, sin))
                    turned_imaginary = fma(real, sin, multiply(imaginary, cos))
                    real, imaginary = load(buffer, a), load(buffer, a + LANES)
                    store(buffer, a, add(real, turned_real))
                    store(buffer, a + LANES, add(imaginary, turned_imaginary))
                    store(buffer, b, subtract(real, turned_real))
                    store(buffer, b + LANES, subtract(imaginary, turned_imaginary))
                    a = b + span * pair
            span *= 2

        # 2 X[k] = (Z[k] + Z*[-k]) - i e^(-2πik/size) (Z[k] - Z*[-k])
        for k in range(half):
            a, b = k * pair, ((half - k) & (half - 1)) * pair
            cos, sin = splat(peek(cosines, k)), splat(peek(sines, k))
            odd_real = add(load(buffer, a + LANES), load(buffer, b + LANES))
            odd_imaginary = subtract(load(buffer, b), load(buffer, a))
            real = fma(odd_real, cos, add(load(buffer, a), load(buffer, b)))
            real = subtract(real, multiply(odd_imaginary, sin))
            imaginary = subtract(load(buffer, a + LANES), load(buffer, b + LANES))
            imaginary = fma(odd_real, sin, fma(odd_imaginary, cos, imaginary))
            squared = fma(real, real, multiply(imaginary, imaginary))
            store(power, k * width + first, multiply(squared, splat(0.25)))
