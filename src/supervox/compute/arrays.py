"""Named arrays: the form of every summary, template and trained part, in memory and on disk.

In a *batch*, every array has one row for each item. Rows of different lengths, such as frames,
are held in an object array.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]
_LENGTHS = "#lengths"


def ragged(rows: Sequence[np.ndarray]) -> np.ndarray:
    return np.fromiter(rows, object, len(rows))


def size(batch: Arrays) -> int:
    return len(next(iter(batch.values())))


def take(batch: Arrays, rows: np.ndarray | slice | list[int]) -> Arrays:
    return {name: array[rows] for name, array in batch.items()}


def join(batches: Sequence[Arrays]) -> Arrays:
    if len(batches) == 1:
        return batches[0]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def nest(parts: Mapping[Any, Arrays]) -> Arrays:
    """One flat mapping, whose names are `part/name`."""
    return {f"{part}/{name}": a for part, arrays in parts.items() for name, a in arrays.items()}


def part(arrays: Arrays, name: object) -> Arrays:
    """The inverse of `nest`, for one part."""
    prefix = f"{name}/"
    return {key[len(prefix) :]: a for key, a in arrays.items() if key.startswith(prefix)}


def flatten(arrays: Arrays) -> Arrays:
    """Plain contiguous arrays, as safetensors needs them."""
    flat = {}
    for name, array in arrays.items():
        if array.dtype == object:
            flat[name + _LENGTHS] = np.array([len(row) for row in array], np.int64)
            array = np.concatenate(list(array))
        flat[name] = np.asarray(array, order="C")
    return flat


def unflatten(flat: Arrays) -> Arrays:
    arrays = dict(flat)
    for name in flat:
        if name + _LENGTHS in flat:
            arrays[name] = ragged(np.split(flat[name], np.cumsum(arrays.pop(name + _LENGTHS))[:-1]))
    return arrays


def digest(*things: object) -> str:
    """SHA-256 of arrays, mappings of them, and anything whose `repr` says all about it."""
    summary = hashlib.sha256()
    for thing in things:
        if isinstance(thing, np.ndarray):
            summary.update(f"{thing.dtype}{thing.shape}".encode())
            summary.update(np.ascontiguousarray(thing).reshape(-1).view(np.uint8).data)
        elif isinstance(thing, dict):
            summary.update(
                digest(*(x for key in sorted(thing) for x in (key, thing[key]))).encode()
            )
        else:
            summary.update(f"{thing!r};".encode())
    return summary.hexdigest()
