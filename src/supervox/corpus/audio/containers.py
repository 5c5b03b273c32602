"""Open a file with FFmpeg so that it can read nothing else, and tell whether it was cut short."""

import io
import os
import re
from pathlib import PurePath
from typing import BinaryIO

import av
from av.container import InputContainer

from supervox.corpus.suffixes import HEADERLESS

# Each of these holds its own media. Playlists and scripts (hls, dash, concat, sdp) are left out.
DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,voc,w64,wav,wv"
)
# Headers too long to arise by chance in a headerless file.
SIGNATURE = re.compile(
    rb"RIF[FX]|RF64|FORM|NIST_1A|fLaC|OggS|caff|\.snd|#!AMR|ID3[\2-\4]\0|\x1aE\xdf\xa3|....ftyp",
    re.DOTALL,
)
# Sizes that writers put in a header when they stream and cannot come back to it.
UNKNOWN_SIZES = (range(0x7F00_0000, 0x8000_1000), range(0xFFFF_0000, 0x1_0000_0000))
MAX_OGG_PAGE = 65307


class FileView:
    """A position of its own in a file, which hides the file's name and survives wild seeks."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._position = 0
        file.seek(0, os.SEEK_END)
        self.size = file.tell()

    def at(self, position: int, count: int) -> bytes:
        if not 0 <= position < self.size:
            return b""
        self._file.seek(position)
        return self._file.read(min(count, self.size - position))

    def read(self, count: int) -> bytes:
        data = self.at(self._position, count)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if not 0 <= position < 1 << 62:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position


def open_container(file: BinaryIO, name: str) -> InputContainer:
    """The content decides the format; `name` matters only to a file that has no header."""
    view = FileView(file)
    head, suffix = view.at(0, 12), PurePath(name).suffix.lower()
    demuxer, options = None, {"protocol_whitelist": "none", "format_whitelist": DEMUXERS}
    if head[4:8] == b"ftyp" or head[:4] == b"\x1aE\xdf\xa3":
        # MP4 and Matroska describe their tracks, so no picture need be decoded to open them.
        options["codec_whitelist"] = "aac,opus,vorbis,mp3float,flac,alac"
    elif head[:4] in (b"RIFF", b"RF64") and head[8:] == b"WAVE":
        # Fewer, larger packets, and only one searched for another codec disguised as PCM.
        demuxer = "wav"
        options |= {"max_size": "16384", "max_probe_packets": "1"}
    elif suffix in HEADERLESS and not SIGNATURE.match(head):
        demuxer, rate = HEADERLESS[suffix]
        options["format_whitelist"] = demuxer
        if demuxer == "s16le" or demuxer.endswith("law"):  # the others have only one rate
            options["sample_rate"] = str(rate)
    return av.open(view, "r", format=demuxer, container_options=options)


def is_cut_short(container: InputContainer, view: FileView, seconds: float) -> bool:
    """Whether the file promises more than the `seconds` that were decoded from it."""
    head = view.at(0, 28)
    match head[:4]:
        case b"RIFF" | b"FORM":
            size = int.from_bytes(head[4:8], "little" if head[:4] == b"RIFF" else "big")
            # Many writers miscount the header itself.
            return size > view.size + 64 and not any(size in sizes for sizes in UNKNOWN_SIZES)
        case b"RF64" | b"riff":  # the second is Wave64
            size = int.from_bytes(head[20:28] if head[:4] == b"RF64" else head[16:24], "little")
            return view.size + 64 < size < 1 << 62
        case b"OggS":
            tail = view.at(max(view.size - MAX_OGG_PAGE, 0), MAX_OGG_PAGE)
            page = tail[tail.rfind(b"OggS\0") :]
            return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
    stream = container.streams.audio[0]
    kind = container.format.name.partition(",")[0]
    promised = float((stream.duration or 0) * (stream.time_base or 0))
    if kind == "matroska" and len(container.streams) == 1:
        promised = (container.duration or 0) / av.time_base - start_of(stream)
    elif kind == "mp3":  # a length that merely fits the file's size is FFmpeg's guess
        if promised * (stream.codec_context.bit_rate or 0) / 8 < 1.01 * view.size:
            return False
    elif kind not in ("flac", "nistsphere", "mov", "au", "wv"):
        return False
    return promised > seconds + 0.3


def start_of(stream: av.AudioStream) -> float:
    """The timestamp of the first sample, in seconds."""
    return float((stream.start_time or 0) * (stream.time_base or 0))
