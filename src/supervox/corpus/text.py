"""Users' text files, plain or gzipped, as blocks or numbered lines."""

import codecs
import gzip
import io
import math
import os
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from supervox.errors import SupervoxError

FilePath = str | os.PathLike[str]

BLOCK_BYTES = 1 << 23
MAX_LINE_CHARACTERS = 1 << 26
MAX_GZIP_RATIO = 200
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]


def line_error(path: FilePath, line: int, problem: str) -> SupervoxError:
    """An error that points at a line of a file."""
    return SupervoxError(f"{path}, line {line}: {problem}")


def shown(value: object) -> str:
    """A user's text, quoted and cut short, for a message."""
    text = str(value)
    return repr(text if len(text) <= 120 else f"{text[:120]}…")


def composed(name: str) -> str:
    """One spelling for names that look the same: macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ")


def read_blocks(path: FilePath) -> Iterator[str]:
    """The text of a file, some megabytes of whole lines at a time, each ending in a line feed."""
    try:
        with Path(path).open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            data = stream.read(BLOCK_BYTES)
            sample = data if len(data) < BLOCK_BYTES else data.rpartition(b"\n")[0]
            # Ids are not prose: nothing is too odd to be text, and valid UTF-8 ranks first.
            matches = from_bytes(
                sample, threshold=math.inf, cp_isolation=ENCODINGS, preemptive_behaviour=False
            )
            match = max(matches, key=lambda m: "utf_8" in m.could_be_from_charset, default=None)
            if match is None:
                raise UnicodeError
            decoder = io.IncrementalNewlineDecoder(
                codecs.getincrementaldecoder(match.encoding)(), translate=True
            )
            rest, unpacked = "", 0
            while data:
                text, end, rest = (rest + decoder.decode(data)).rpartition("\n")
                unpacked += len(data)
                if len(rest) > MAX_LINE_CHARACTERS:
                    raise SupervoxError(f"{path}: a line is too long for this to be a list")
                if size and unpacked > BLOCK_BYTES + MAX_GZIP_RATIO * size:
                    raise SupervoxError(
                        f"{path}: unpacks to over {MAX_GZIP_RATIO} times its size; "
                        "if it is sound, unpack it first"
                    )
                if end:
                    yield _visible(text) + end
                data = stream.read(BLOCK_BYTES)
            if rest := _visible(rest + decoder.decode(b"", final=True)):
                yield rest.removesuffix("\n") + "\n"
    except UnicodeError as error:
        raise SupervoxError(
            f"{path}: is not text in a known encoding; save it as UTF-8 text or CSV"
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SupervoxError(f"{path}: the gzip data is damaged or cut short") from error
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SupervoxError(f"{path}: cannot be read: {cause}") from error


def numbered_lines(blocks: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    lines = (line for block in blocks for line in block[:-1].split("\n"))
    return ((number, line.strip()) for number, line in enumerate(lines, 1) if line.strip())


def read_lines(path: FilePath) -> Iterator[tuple[int, str]]:
    """The numbered lines of a file."""
    return numbered_lines(read_blocks(path))


def _visible(text: str) -> str:
    """Without byte-order marks, zero-width spaces and the NULs that pad fixed-width exports."""
    return text.replace("\ufeff", "").replace("\u200b", "").replace("\0", "")
