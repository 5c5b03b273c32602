"""Decode Opus straight to 8 or 16 kHz, with the libopus that PyAV has loaded.

FFmpeg always decodes Opus to 48 kHz; going up to that rate and down again takes as long as the
decoding itself. Where libopus cannot be reached this way, FFmpeg's decoder is used.
"""

import ctypes
import functools
import struct
import sys
from collections.abc import Iterator

import av
import numpy as np

from supervox.corpus.audio.sound import DAMAGED, Request, working_rate

# RFC 7845, section 5.1: channels, pre-skip, the original rate, gain, channel mapping family
HEADER = struct.Struct("<9xBHIhB")
CLOCK = 48000  # the rate at which Opus counts samples
MAX_PACKET = 1920  # samples in 120 ms at 16 kHz


@functools.cache
def _library() -> ctypes.CDLL | None:
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    try:
        # A look-up in an extension module also searches the libraries that it was linked with.
        library = ctypes.CDLL(sys.modules["av.codec.codec"].__file__)
        library.opus_decoder_init.argtypes = [pointer, integer, integer]
        library.opus_decode_float.argtypes = [pointer, pointer, integer, pointer, integer, integer]
    except (AttributeError, KeyError, OSError):
        return None
    return library


def can_decode(header: bytes) -> bool:
    if len(header) < HEADER.size or not header.startswith(b"OpusHead"):
        return False
    channels, *_, family = HEADER.unpack_from(header)
    return channels in (1, 2) and family == 0 and _library() is not None


def decode(
    packets: Iterator[av.Packet], header: bytes, request: Request, *, from_start: bool
) -> Iterator[tuple[np.ndarray, int]]:
    """Arrays of shape (n, channels), each with its rate."""
    channels, pre_skip, source_rate, gain, _ = HEADER.unpack_from(header)
    rate = working_rate(source_rate or CLOCK)
    library = _library()
    assert library is not None
    state = ctypes.create_string_buffer(library.opus_decoder_get_size(channels))
    library.opus_decoder_init(state, rate, channels)
    scale = np.float32(10 ** (gain / 256 / 20))
    size = request.block_size
    buffer = np.empty((size + MAX_PACKET, channels), np.float32)
    address, stride = buffer.ctypes.data, buffer.strides[0]
    skip = pre_skip * rate // CLOCK if from_start else 0
    count, packet = 0, None
    for packet in packets:
        if count >= size:
            yield buffer[skip:count] * scale, rate
            count, skip = 0, max(skip - count, 0)
        decoded = library.opus_decode_float(
            state, packet.buffer_ptr, packet.size, address + count * stride, MAX_PACKET, 0
        )
        if decoded < 0:
            request.flaws.add(DAMAGED)
        else:
            count += decoded
    if packet is not None and packet.has_sidedata("skip_samples"):
        _, padding = struct.unpack_from("<II", packet.get_sidedata("skip_samples"))
        count = max(count - padding * rate // CLOCK, 0)
    yield buffer[skip:count] * scale, rate
