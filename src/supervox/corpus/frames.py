"""Ready-made frames in (NumPy, Kaldi, HTK), and frames or vectors out (NumPy, Kaldi)."""

import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from supervox.compute.files import replacing
from supervox.corpus import ark
from supervox.corpus.recording import FrameSource, Recording
from supervox.corpus.text import FilePath, shown
from supervox.errors import SupervoxError

MAX_UNPACKED_BYTES = 1 << 31  # of one member of an .npz

_HTK_INTEGER_KINDS = (0, 5, 10)  # waveform, integer reflection coefficients, VQ indices
_HTK_COMPRESSED, _HTK_CHECKSUM, _HTK_VQ_INDEX = 1024, 4096, 16384

# What zipfile and NumPy's header parser raise on damaged input, besides ValueError.
_DAMAGE = (
    *(ValueError, EOFError, OverflowError, MemoryError, RuntimeError, TypeError, SyntaxError),
    *(tokenize.TokenError, zipfile.BadZipFile, zlib.error, struct.error),
)


def read_frames(recording: Recording) -> np.ndarray:
    """A recording's ready-made frames: (T, D), float32 and finite."""
    path, source = recording.path, recording.frames
    if source is None:
        raise SupervoxError(f"{path}: is listed as audio, not as ready-made frames")
    with _reading(path):
        if source.format == "numpy":
            array = _read_numpy(path, source.key, recording.id)
        elif source.format == "htk":
            array = _read_htk(path)
        else:
            with path.open("rb") as file:
                file.seek(source.offset or 0)
                array = ark.read_object(file)
        if array.dtype.kind not in "fiu":
            raise ValueError(f"it holds values of type {array.dtype}, not real numbers")
        if array.ndim != 2 or not array.size:
            raise ValueError(f"its shape is {array.shape}; give a matrix with a row for each frame")
        frames = np.array(_selected(array, source), np.float32, order="C")
        if not np.isfinite(frames).all():
            row = np.argmin(np.isfinite(frames).all(axis=1))
            raise ValueError(f"frame {row} holds NaN or infinity")
        return frames


def index_archive(path: Path) -> list[tuple[str, FrameSource]]:
    """The key and place of every array in an .npz or a Kaldi ark."""
    with _reading(path):
        if path.suffix.lower() == ".npz":
            keys = (name.removesuffix(".npy") for name in _open_npz(path).namelist())
            return [(key, FrameSource("numpy", key=key)) for key in keys]
        with path.open("rb") as file:
            return [(key, FrameSource("kaldi", offset=at)) for key, at in ark.index_objects(file)]


def write_arrays(path: FilePath, items: Iterable[tuple[str, np.ndarray]]) -> int:
    """Stream named matrices or vectors to an .npz, or to an .ark with an .scp; gives the count."""
    path = Path(path)
    if path.suffix.lower() not in (".npz", ".ark"):
        raise SupervoxError(f"{path}: name the output .npz (NumPy) or .ark (Kaldi)")
    write = _write_npz if path.suffix.lower() == ".npz" else _write_ark
    keys: set[str] = set()

    def checked() -> Iterator[tuple[str, np.ndarray]]:
        for key, array in items:
            if key in keys or np.ndim(array) not in (1, 2):
                raise SupervoxError(f"{path}: {shown(key)} is repeated, or is no matrix or vector")
            keys.add(key)
            yield key, np.asarray(array)

    write(path, checked())
    return len(keys)


def _write_npz(path: Path, items: Iterable[tuple[str, np.ndarray]]) -> None:
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for key, array in items:
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


def _write_ark(path: Path, items: Iterable[tuple[str, np.ndarray]]) -> None:
    script = path.with_suffix(".scp")
    with _reading(script):
        old = script.read_bytes() if script.is_file() else b""
    own = b" %s:" % os.fsencode(path.absolute())
    if not all(own in line for line in old.splitlines() if line.strip()):
        raise SupervoxError(f"{script}: lists other files and would be lost; rename the output")
    with (
        replacing(script) as temporary_index,
        replacing(path) as temporary,
        temporary_index.open("wb") as index,
        temporary.open("wb") as file,
    ):
        for key, array in items:
            if key.split() != [key] or not key.isprintable():
                raise SupervoxError(
                    f"{path}: Kaldi's keys cannot hold spaces, as {shown(key)} does; "
                    "give the list other ids, or write an .npz"
                )
            offset = ark.write_object(file, key, array)
            index.write(b"%s%s%d\n" % (key.encode(), own, offset))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # what overflows is refused as not finite
            yield
    except OSError as error:
        raise SupervoxError(f"{path}: cannot be read: {error.strerror or error}") from error
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0][:200]
        raise SupervoxError(f"{path}: cannot be read as frames: {cause}") from error


def _selected(matrix: np.ndarray, source: FrameSource) -> np.ndarray:
    height, width = matrix.shape
    (top, bottom), (left, right) = source.rows or (0, height), source.columns or (0, width)
    # Kaldi lets a row range overshoot by three, as times rounded to frames do.
    if not (top < min(bottom, height) and bottom <= height + 3 and left < right <= width):
        raise ValueError(f"the range asked for lies outside its {height} × {width} matrix")
    return matrix[top:bottom, left:right]


def _open_npz(path: Path) -> zipfile.ZipFile:
    """Reading an archive's index for each of its members would take quadratic time."""
    status = path.stat()
    return _cached_npz(path, os.getpid(), status.st_ino, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=4)
def _cached_npz(path: Path, *version: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def _read_numpy(path: Path, key: str | None, default_key: str) -> np.ndarray:
    if path.suffix.lower() != ".npz":
        with path.open("rb") as file:
            return npy.read_array(file, allow_pickle=False)
    archive = _open_npz(path)
    if key is None and len(archive.infolist()) == 1:
        member = archive.infolist()[0]
    else:
        try:
            member = archive.getinfo(f"{key or default_key}.npy")
        except KeyError:
            raise ValueError(
                f"it has no array {shown(key or default_key)}; name one as FILE.npz:KEY"
            ) from None
    if member.file_size > MAX_UNPACKED_BYTES:
        raise ValueError(f"an array unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is compressed in a way that NumPy does not write")
    with archive.open(member) as stream:
        return npy.read_array(stream, allow_pickle=False)


def _read_htk(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        count, _, width, kind = struct.unpack(">iihH", file.read(12).ljust(12))
        if path.stat().st_size != 12 + count * width + (2 if kind & _HTK_CHECKSUM else 0):
            raise ValueError("its size disagrees with its header; is it big-endian HTK, and whole?")
        if kind & 63 in _HTK_INTEGER_KINDS or kind & _HTK_VQ_INDEX:
            raise ValueError("it holds an HTK waveform or integer codes")
        if width % (2 if kind & _HTK_COMPRESSED else 4):
            raise ValueError(f"an HTK frame cannot be {width} bytes long")
        if not kind & _HTK_COMPRESSED:
            return ark.read_values(file, ">f4", count, width // 4)
        scale, bias = ark.read_values(file, ">f4", 2, width // 2)  # these count as four frames
        return (ark.read_values(file, ">i2", count - 4, width // 2) + bias) / scale
