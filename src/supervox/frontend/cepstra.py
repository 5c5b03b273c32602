"""Cepstra of every frame, by Kaldi's conventions."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from supervox.errors import SupervoxError
from supervox.frontend.settings import Cepstra
from supervox.frontend.spectrum import frame_count, power_spectra, transform_size

# Kaldi's floor of float32 epsilon applies to samples on the 16-bit scale.
_POWER_SCALE = 32768.0**2
_FLOOR = np.finfo(np.float32).eps


def framing(settings: Cepstra, rate: int) -> tuple[int, int]:
    """The window's length and shift in samples."""
    return int(settings.window_ms * rate / 1000), int(settings.shift_ms * rate / 1000)


def cepstra(samples: np.ndarray, rate: int, settings: Cepstra) -> np.ndarray:
    """Samples of full scale ±1 → (frames, cepstra), with c0 or the energy first if it is kept."""
    return several_cepstra(samples, rate, [settings])[settings]


def several_cepstra(
    samples: np.ndarray, rate: int, wanted: Iterable[Cepstra]
) -> dict[Cepstra, np.ndarray]:
    """Settings that frame the sound alike share its spectra."""
    groups: dict[tuple[object, ...], list[Cepstra]] = {}
    for each in wanted:
        groups.setdefault((framing(each, rate), each.window, each.preemphasis), []).append(each)
    results = {}
    for group in groups.values():
        (length, shift), designs = framing(group[0], rate), [design(each, rate) for each in group]
        count, done = frame_count(len(samples), length, shift), 0
        for each, (_, _, cosines) in zip(group, designs, strict=True):
            results[each] = np.empty((count, cosines.shape[1]), np.float32)
        spectra = power_spectra(samples, designs[0][0], shift, preemphasis=group[0].preemphasis)
        for power, energy in spectra:
            for each, (_, filters, cosines) in zip(group, designs, strict=True):
                bands, block = filters @ power.T, results[each][done : done + len(energy)]
                np.log(np.maximum(bands, _FLOOR, out=bands), out=bands)
                np.matmul(bands.T, cosines, out=block)
                if each.zeroth == "energy":
                    block[:, 0] = np.log(np.maximum(energy * _POWER_SCALE, _FLOOR))
            done += len(energy)
    return results


@lru_cache(maxsize=64)
def design(settings: Cepstra, rate: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The window (length,), the filters (filters, bins) and the liftered DCT (filters, cepstra)."""
    length, _ = framing(settings, rate)
    hann = np.hanning(length)
    window = {"hamming": np.hamming(length), "hann": hann, "povey": hann**0.85}[settings.window]

    high = settings.high_hz if settings.high_hz > 0 else rate / 2 + settings.high_hz
    if not settings.low_hz < high <= rate / 2:
        raise SupervoxError(
            f"the band {settings.low_hz:g} to {high:g} Hz does not fit audio at {rate} Hz; "
            "change frontend.low_hz or frontend.high_hz"
        )

    def warped(hertz: np.ndarray | float) -> np.ndarray:
        return np.log1p(hertz / 700) if settings.scale == "mel" else np.asarray(hertz)

    size = transform_size(length)
    edges = np.linspace(warped(settings.low_hz), warped(high), settings.filters + 2)
    distances = np.abs(warped(np.arange(size // 2) * rate / size) - edges[1:-1, None])
    filters = np.maximum(0, 1 - distances / (edges[1] - edges[0]))
    if not filters.any(axis=1).all():
        raise SupervoxError(
            f"{settings.filters} filters are too many for a window of {settings.window_ms:g} ms; "
            "lower frontend.filters or raise frontend.window_ms"
        )

    orders = np.arange(1 if settings.zeroth == "none" else 0, settings.cepstra + 1)
    cosines = np.cos(np.pi / settings.filters * np.outer(np.arange(settings.filters) + 0.5, orders))
    cosines *= np.sqrt(np.where(orders, 2, 1) / settings.filters)
    if settings.lifter:
        cosines *= 1 + settings.lifter / 2 * np.sin(np.pi * orders / settings.lifter)
    return window, (filters * _POWER_SCALE).astype(np.float32), cosines.astype(np.float32)
