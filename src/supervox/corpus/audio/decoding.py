"""Decode a file's first audio track with FFmpeg."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from supervox.corpus.audio import opus, sphere
from supervox.corpus.audio.containers import FileView, is_cut_short, open_container, start_of
from supervox.corpus.audio.limits import check_form, check_length
from supervox.corpus.audio.sound import DAMAGED, TRUNCATED, Block, Blocks, Request, to_float
from supervox.errors import SupervoxError

MEASURE_AFTER = 120  # seconds decoded before the whole length is checked; short files are spared
WARM_UP = 1.0  # seconds that a lossy decoder is given to settle when it starts in mid-file

# (demuxer, codec) whose timestamps count samples exactly, so that packets can be passed over.
TIMED = {("mp3", "mp3float"), ("mov", "aac"), ("mov", "alac"), ("ogg", "opus")}
SEEKABLE = {"wav", "w64", "aiff", "au", "nistsphere", "flac", "s16le", "mulaw", "alaw"}
# Padding and tags, which the MP3 demuxer passes on and the decoder rejects.
MP3_EXTRAS = (bytes(4), b"ID3", b"TAG", b"APETAGEX", b"LYRICS")


def file_blocks(file: BinaryIO, request: Request) -> Blocks:
    view = FileView(file)
    if not view.size:
        raise SupervoxError(f"{request.name}: empty file; copy or record it again")
    if sphere.is_shortened(view):
        yield from sphere.shortened_blocks(view, request)
        return
    try:
        with open_container(file, request.name) as container:
            seconds, measured = 0.0, request.end <= request.max_seconds
            for block in _track_blocks(container, request):
                seconds = (block.first + len(block.samples)) / block.rate
                if seconds > MEASURE_AFTER and not measured:
                    _measure(file, request)
                    measured = True
                yield block
            if is_cut_short(container, view, seconds):
                request.flaws.discard(DAMAGED)
                request.flaws.add(TRUNCATED)
            if request.flaws and not seconds and not request.start:
                raise _not_audio(request)
    except (av.FFmpegError, ValueError) as error:
        raise _not_audio(request) from error


def _not_audio(request: Request) -> SupervoxError:
    return SupervoxError(
        f"{request.name}: not audio in a known format, or too damaged to read; "
        "check that it plays, and save it as WAV or FLAC"
    )


def _measure(file: BinaryIO, request: Request) -> None:
    """Refuse a file that is too long by adding up its packets, whatever its header says."""
    with open_container(file, request.name) as container:
        stream = container.streams.audio[0]
        tick, ticks = float(stream.time_base or 0), 0
        for packet in _packets(container, set()):
            ticks += packet.duration or 0
            if ticks * tick > request.max_seconds + 1:  # encoders add a little padding
                check_length(ticks * tick, request.max_seconds, request.name)


def _track_blocks(container: InputContainer, request: Request) -> Blocks:
    if not container.streams.audio:
        raise SupervoxError(f"{request.name}: not audio, as it has no sound track; use another")
    codec = container.streams.audio[0].codec_context
    if codec is None:
        raise _not_audio(request)
    if codec.sample_rate and codec.channels:  # some streams tell only when they are decoded
        check_form(codec.sample_rate, codec.channels, request.name)
    packets, start = _packets_from(container, request)
    if codec.name == "opus" and opus.can_decode(header := codec.extradata or b""):
        pieces = opus.decode(packets, header, request, from_start=not start)
    else:
        pieces = _as_floats(_decode(codec, packets, request), request)
    count = 0
    for samples, rate in pieces:
        yield Block(samples, rate, round(start * rate) + count)
        count += len(samples)


def _packets(container: InputContainer, flaws: set[str]) -> Iterator[av.Packet]:
    try:
        for packet in container.demux(container.streams.audio[0]):
            if packet.size:
                yield packet
    except (av.FFmpegError, IndexError):  # PyAV's IndexError: a stream appeared in mid-file
        flaws.add(DAMAGED)


def _packets_from(container: InputContainer, request: Request) -> tuple[Iterator[av.Packet], float]:
    """Packets from as near the request's start as is exact, and the time at which they begin."""
    stream = container.streams.audio[0]
    kind, codec = container.format.name.partition(",")[0], stream.codec_context.name
    seekable = kind in SEEKABLE and codec.startswith(("pcm_", "flac"))
    packets = _packets(container, request.flaws)
    tick = float(stream.time_base or 0)
    if request.start < 2 * WARM_UP or not tick or not (seekable or (kind, codec) in TIMED):
        return packets, 0.0
    target = int((start_of(stream) + request.start - WARM_UP) / tick)
    if seekable:
        with suppress(av.FFmpegError):  # then the packets are passed over one by one
            container.seek(target, stream=stream)
    for packet in packets:
        if packet.pts is not None and packet.pts + (packet.duration or 0) > target:
            return itertools.chain([packet], packets), max(packet.pts * tick - start_of(stream), 0)
    return packets, 0.0


def _decode(
    codec: av.AudioCodecContext, packets: Iterator[av.Packet], request: Request
) -> Iterator[av.AudioFrame]:
    """Decoded frames, gathered into large ones so that the later steps cost little."""
    fifo = av.AudioFifo()
    size = request.block_size
    for packet in itertools.chain(packets, [None]):
        try:
            frames = codec.decode(packet)
        except av.FFmpegError:
            if not (codec.name == "mp3float" and packet and bytes(packet).startswith(MP3_EXTRAS)):
                request.flaws.add(DAMAGED)
            continue
        for frame in frames:
            frame.pts = None
            try:
                fifo.write(frame)
            except ValueError:  # its rate, channels or sample type differ from the last frame's
                if gathered := fifo.read():
                    yield gathered
                fifo = av.AudioFifo()
                fifo.write(frame)
        if fifo.samples >= size and (gathered := fifo.read()):
            yield gathered
    if gathered := fifo.read():
        yield gathered


def _as_floats(
    frames: Iterator[av.AudioFrame], request: Request
) -> Iterator[tuple[np.ndarray, int]]:
    """Arrays of shape (n, channels), all with the first frame's rate and channels."""
    layout, rate = None, 0
    for frame in frames:
        channels = frame.layout.nb_channels
        check_form(frame.sample_rate, channels, request.name)
        layout, rate = layout or frame.layout, rate or frame.sample_rate
        if channels > layout.nb_channels:
            request.flaws.add("gains channels partway through; from there on they are mixed")
        if (channels, frame.sample_rate) == (layout.nb_channels, rate):
            yield _to_array(frame), rate
        else:
            converter = av.AudioResampler("flt", layout, rate)
            for converted in converter.resample(frame) + converter.resample(None):
                yield _to_array(converted), rate


def _to_array(frame: av.AudioFrame) -> np.ndarray:
    samples = frame.to_ndarray()
    samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
    return to_float(samples)
