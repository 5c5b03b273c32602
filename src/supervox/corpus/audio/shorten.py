"""The shorten codec (Robinson, 1994, CUED/F-INFENG/TR.156), versions 1 and 2.

The channels take turns to send a block: a command that names a predictor, then its Rice-coded
residuals. `cursor` is an array whose first element is the position in bits.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

DIFF0, DIFF1, DIFF2, DIFF3, QUIT, BLOCK_SIZE, BIT_SHIFT, LPC, ZERO, VERBATIM = range(10)
ULAW, PCM_BIG, PCM_LITTLE, ULAW_TWO_ZEROS = 0, 3, 5, 8  # sample types
MORE, FINISHED, BROKEN = range(3)
LPC_BITS = 5  # the fractional bits of a predictor's coefficients
MAX_BLOCK, MAX_ORDER, MAX_MEANS, MAX_SHIFT = 65535, 64, 64, 12


class Stream:
    """A shorten stream, starting at its signature. Raises ValueError if the header is unusable."""

    def __init__(self, data: bytes) -> None:
        self._data = np.frombuffer(data, np.uint8)
        version = data[4] if len(data) > 4 else 0
        cursor = np.array([40])
        kind, self.channels, block, order, means, skipped = (
            _long(self._data, cursor) for _ in range(6)
        )
        if version not in (1, 2) or kind not in (ULAW, PCM_BIG, PCM_LITTLE, ULAW_TWO_ZEROS):
            raise ValueError(f"shorten version {version} with sample type {kind}")
        if order > MAX_ORDER or means > MAX_MEANS or skipped or _ended(self._data, cursor):
            raise ValueError("a damaged shorten header")
        self._version, self._memory, self._mean_count = version, max(order, 3), means
        self._start = (cursor[0], block, 0)
        is_ulaw = kind in (ULAW, ULAW_TWO_ZEROS)
        self._table = _ulaw_table(kind) if is_ulaw else np.zeros((0, 0), np.int16)
        self.damaged = False

    def pieces(self) -> Iterator[np.ndarray]:
        """Arrays of int16 (n, channels), from the start to the end or to the first damage."""
        state = np.array(self._start)
        lines = np.zeros((self.channels, self._memory + MAX_BLOCK), np.int64)
        means = np.zeros((self.channels, self._mean_count), np.int64)
        status = MORE
        while status == MORE:
            out = np.zeros((2 * MAX_BLOCK, self.channels), np.int16)
            length, status = _unpack(
                self._data, state, lines, means, self._version, self._table, out
            )
            yield out[:length]
        self.damaged = status == BROKEN


def _ulaw_table(kind: int) -> np.ndarray:
    """Linear values by [shift, rank + 128]: µ-law is coded as the rank of each value.

    A shift by s keeps only every 2^(s - segment)th value of the finer segments of G.711.
    """
    segment, step = np.divmod(np.arange(128), 16)
    linear = ((8 * step + 132) << segment) - 132
    rank = np.arange(-128, 128)
    size = np.where(rank < 0, -rank - (kind == ULAW_TWO_ZEROS), rank) % 128
    table = np.empty((MAX_SHIFT + 1, 256), np.int16)
    for shift in range(MAX_SHIFT + 1):
        share = np.minimum(2.0 ** (segment - shift), 1)
        code = np.searchsorted(np.cumsum(share) - share, size, side="right") - 1
        table[shift] = np.sign(rank) * linear[code]
    return table


@njit(cache=True, nogil=True)
def _ended(data: np.ndarray, cursor: np.ndarray) -> bool:
    return cursor[0] > 8 * len(data)


@njit(cache=True, nogil=True)
def _unsigned(data: np.ndarray, cursor: np.ndarray, bits: int) -> int:
    """A Rice code: the high part in unary, then `bits` low bits. Past the end it gives 0."""
    position, end = cursor[0], 8 * len(data)
    while position < end and not (data[position >> 3] >> (7 - (position & 7))) & 1:
        position += 1
    value = position - cursor[0]
    cursor[0] = position + 1 + bits
    if cursor[0] > end or bits > 32:
        cursor[0] = end + 1
        return 0
    for bit in range(position + 1, position + 1 + bits):
        value = (value << 1) | ((data[bit >> 3] >> (7 - (bit & 7))) & 1)
    return value & 0xFFFF_FFFF


@njit(cache=True, nogil=True)
def _signed(data: np.ndarray, cursor: np.ndarray, bits: int) -> int:
    value = _unsigned(data, cursor, bits + 1)
    return ~(value >> 1) if value & 1 else value >> 1


@njit(cache=True, nogil=True)
def _long(data: np.ndarray, cursor: np.ndarray) -> int:
    return _unsigned(data, cursor, _unsigned(data, cursor, 2))


@njit(cache=True, nogil=True)
def _mean(values: np.ndarray, version: int) -> int:
    """As the encoder rounds it: towards zero, and from version 2 after adding a half."""
    total = values.sum() + (len(values) // 2 if version > 1 else 0)
    return int(total / max(len(values), 1))


@njit(cache=True, nogil=True)
def _predict(
    data: np.ndarray,
    cursor: np.ndarray,
    command: int,
    line: np.ndarray,
    memory: int,
    offset: int,
    version: int,
) -> bool:
    """Decode one block into `line`, after its `memory` samples of history."""
    bits = _unsigned(data, cursor, 3)
    order = _unsigned(data, cursor, 2) if command == LPC else 0
    if order > memory:
        return False
    weights = [_signed(data, cursor, LPC_BITS) for _ in range(order)]
    for t in range(memory, len(line)):
        if command == DIFF1:
            prediction = line[t - 1]
        elif command == DIFF2:
            prediction = 2 * line[t - 1] - line[t - 2]
        elif command == DIFF3:
            prediction = 3 * (line[t - 1] - line[t - 2]) + line[t - 3]
        else:
            total = 1 << LPC_BITS if order and version > 1 else 0
            for lag in range(order):
                total += weights[lag] * (line[t - 1 - lag] - offset)
            prediction = offset + (total >> LPC_BITS)
        line[t] = prediction + _signed(data, cursor, bits)
    return not _ended(data, cursor)


@njit(cache=True, nogil=True)
def _unpack(
    data: np.ndarray,
    cursor: np.ndarray,
    lines: np.ndarray,
    means: np.ndarray,
    version: int,
    table: np.ndarray,
    out: np.ndarray,
) -> tuple[int, int]:
    """Decode into `out` while any block would fit; give the length filled and a status.

    Carried from call to call: the position, block size and shift in `cursor`, and each channel's
    latest samples in `lines` and latest block means in `means`.
    """
    _, block, shift = cursor
    channels, mean_count = means.shape
    memory = lines.shape[1] - MAX_BLOCK
    length = channel = 0
    while length + MAX_BLOCK <= len(out):
        command = _unsigned(data, cursor, 2)
        if _ended(data, cursor) or command > VERBATIM:
            return length, BROKEN
        if command == QUIT:
            return length, FINISHED
        if command == BLOCK_SIZE:
            block = _long(data, cursor)
        elif command == BIT_SHIFT:
            shift = _unsigned(data, cursor, 2)
        elif command == VERBATIM:
            for _ in range(min(_unsigned(data, cursor, 5), len(data))):
                _unsigned(data, cursor, 8)
        elif not 0 < block <= MAX_BLOCK or shift > (MAX_SHIFT if len(table) else 15):
            return length, BROKEN
        else:
            line = lines[channel, : memory + block]
            mean_shift = shift if version > 1 else 0
            offset = _mean(means[channel], version) >> mean_shift
            if command == ZERO:
                line[memory:] = 0
            elif not _predict(data, cursor, command, line, memory, offset, version):
                return length, BROKEN
            for t in range(block):
                value = line[memory + t]
                value = table[shift, (value + 128) & 255] if len(table) else value << shift
                out[length + t, channel] = value
            for i in range(mean_count - 1):
                means[channel, i] = means[channel, i + 1]
            if mean_count:
                means[channel, -1] = _mean(line[memory:], version) << mean_shift
            for t in range(memory):
                line[t] = line[block + t]
            channel = (channel + 1) % channels
            length += block if channel == 0 else 0
    cursor[1], cursor[2] = block, shift
    return length, MORE
