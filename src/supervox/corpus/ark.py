"""Kaldi's matrices and vectors, binary, compressed or text. Damage raises ValueError."""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

_PLAIN = {b"FM": ("<f4", 2), b"DM": ("<f8", 2), b"FV": ("<f4", 1), b"DV": ("<f8", 1)}
_LEVELS = [0, 64, 192, 255]  # the bytes that stand for a column's 0th, 25th, 75th, 100th percentile
_MAX_KEY_BYTES = 4096


def read_values(file: BinaryIO, dtype: str, *shape: int) -> np.ndarray:
    """The next array, if the file is long enough to hold what its header promised."""
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    if min(shape) < 0 or size > os.fstat(file.fileno()).st_size - file.tell():
        raise ValueError("it is shorter than its header says")
    return np.frombuffer(file.read(size), dtype).reshape(shape)


def read_object(file: BinaryIO) -> np.ndarray:
    """The matrix or vector that starts at the file's position."""
    start = file.tell()
    if file.read(2) != b"\0B":
        file.seek(start)
        return _read_text(file)
    token = _read_word(file)
    if token in _PLAIN:
        dtype, dimensions = _PLAIN[token]
        sizes = read_values(file, "u1,<i4", dimensions)  # each follows its width in bytes
        return read_values(file, dtype, *sizes["f1"].tolist())
    if token in (b"CM", b"CM2", b"CM3"):
        return _read_compressed(file, token)
    raise ValueError("it holds a Kaldi object other than a matrix of real numbers")


def index_objects(file: BinaryIO) -> Iterator[tuple[str, int]]:
    """The key of each object in an ark, and the byte at which the object starts."""
    while key := _read_word(file):
        yield key.decode(), file.tell()
        read_object(file)


def write_object(file: BinaryIO, key: str, array: np.ndarray) -> int:
    """Append a float32 matrix or vector to an ark; gives the byte at which it starts."""
    file.write(f"{key} ".encode())
    offset = file.tell()
    file.write(b"\0BFM " if array.ndim == 2 else b"\0BFV ")
    shape = array.shape if array.size else (0,) * array.ndim  # Kaldi has no 0 × D matrix
    file.write(b"".join(struct.pack("<bi", 4, length) for length in shape))
    file.write(array.astype("<f4").tobytes())
    return offset


def _read_word(file: BinaryIO) -> bytes:
    word = b""
    while (byte := file.read(1)) and not (word and byte.isspace()):
        word += byte.strip()
        if len(word) > _MAX_KEY_BYTES:
            raise ValueError("it is not a Kaldi archive")
    return word


def _read_text(file: BinaryIO) -> np.ndarray:
    before, bracket, line = file.readline().partition(b"[")
    if before.strip() or not bracket:
        raise ValueError("no Kaldi matrix starts where one should")
    is_vector, rows = b"]" in line, []
    while True:
        values, closed, _ = line.partition(b"]")
        if values.strip():
            rows.append([float(value) for value in values.split()])
        if closed:
            break
        if not (line := file.readline()):
            raise ValueError("it ends inside a matrix")
    if len({len(row) for row in rows}) > 1:
        raise ValueError("the rows of a matrix differ in length")
    return np.array(rows).ravel() if is_vector else np.array(rows)


def _read_compressed(file: BinaryIO, token: bytes) -> np.ndarray:
    least, span = read_values(file, "<f4", 2).tolist()
    rows, columns = read_values(file, "<i4", 2).tolist()
    if token == b"CM2":
        return least + span / 65535 * read_values(file, "<u2", rows, columns)
    if token == b"CM3":
        return least + span / 255 * read_values(file, "u1", rows, columns)
    percentiles = least + span / 65535 * read_values(file, "<u2", columns, 4)
    codes = read_values(file, "u1", columns, rows)
    matrix = np.empty((rows, columns))
    for column in range(columns):
        matrix[:, column] = np.interp(np.arange(256), _LEVELS, percentiles[column])[codes[column]]
    return matrix
