"""NIST SPHERE compressed with shorten. FFmpeg reads plain SPHERE, but not shortened µ-law."""

import itertools
import re

from supervox.corpus.audio.containers import FileView
from supervox.corpus.audio.limits import check_form, check_length
from supervox.corpus.audio.sound import TRUNCATED, Block, Blocks, Request, to_float
from supervox.errors import SupervoxError

MAX_HEADER = 1 << 16


def _header_size(view: FileView) -> int:
    match = re.match(rb"NIST_1A\s+(\d{1,7})\s", view.at(0, 32))
    return int(match[1]) if match else 0


def is_shortened(view: FileView) -> bool:
    size = _header_size(view)
    return 0 < size <= MAX_HEADER and view.at(size, 4) == b"ajkg"


def shortened_blocks(view: FileView, request: Request) -> Blocks:
    from supervox.corpus.audio import shorten  # imports Numba

    size = _header_size(view)
    fields = dict(re.findall(rb"^(\w+) +-\w+ +(\d{1,18})", view.at(0, size), re.MULTILINE))
    rate = int(fields.get(b"sample_rate", 0))
    try:
        stream = shorten.Stream(view.at(size, view.size))
    except ValueError as error:
        raise SupervoxError(
            f"{request.name}: not audio that can be read ({error}); convert it with sph2pipe"
        ) from error
    check_form(rate, stream.channels, request.name)
    if request.end > request.max_seconds:  # a dry run is cheap, and holds nothing
        for length in itertools.accumulate(map(len, stream.pieces())):
            check_length(length / rate, request.max_seconds, request.name)
    length = 0
    for piece in stream.pieces():
        yield Block(to_float(piece), rate, length)
        length += len(piece)
    if stream.damaged or length < int(fields.get(b"sample_count", 0)):
        request.flaws.add(TRUNCATED)
