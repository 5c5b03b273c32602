"""What a list says about where a recording is becomes a path, and a place within the file."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from supervox.corpus.recording import FrameSource
from supervox.corpus.text import shown

FRAME_SUFFIXES = {
    **dict.fromkeys([".npy", ".npz"], FrameSource("numpy")),
    **dict.fromkeys([".ark", ".mat"], FrameSource("kaldi")),
    **dict.fromkeys([".htk", ".mfc", ".mfcc", ".plp", ".fbk", ".fea"], FrameSource("htk")),
}

_NPZ_MEMBER = re.compile(r"(.+?\.npz):(.+)", re.IGNORECASE)
_RANGE = r"(?::|(\d{1,18}):(\d{1,18}))"
_KALDI_OBJECT = re.compile(rf"(.+?)(?::(\d{{1,18}}))?(?:\[{_RANGE}(?:,{_RANGE})?\])?", re.DOTALL)


class Locator:
    """Makes one list's paths absolute.

    Relative paths start at the list's folder, unless its first file is not there but is under the
    working folder or one above the list's, as in Kaldi's recipes. One folder serves the whole list.
    """

    _TRIES = 20

    def __init__(self, listing: Path) -> None:
        self._folder = listing.absolute().parent
        self._base, self._tries = self._folder, 0

    def path(self, text: str) -> Path:
        if "\0" in text:  # JSON can spell one
            raise ValueError(f"{shown(text)} is not a path")
        text = os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 (Path's may raise)
        if os.name != "nt" and re.match("[A-Za-z]:/", text):
            return self._moved_from_windows(PureWindowsPath(text).parts)
        if self._tries < self._TRIES and not text.startswith("/"):
            bases = (self._folder, Path.cwd(), *self._folder.parents[:3])
            found = next((b for b in bases if os.path.lexists(_spelled(b, text))), None)
            self._base = found or self._base
            self._tries = self._TRIES if found else self._tries + 1
        return _spelled(self._base, text)

    def exists(self, text: str) -> bool:
        return os.path.lexists(self.path(text))

    def source(self, text: str, *, kaldi: bool = False) -> tuple[Path, FrameSource | None]:
        """The file, and where its frames are unless it is audio. `kaldi` rules audio out."""
        if member := _NPZ_MEMBER.fullmatch(text):
            return self.path(member[1]), FrameSource("numpy", key=member[2])
        match = _KALDI_OBJECT.fullmatch(text)
        if match and match.lastindex != 1 and (kaldi or match[1].lower().endswith(".ark")):
            offset = int(match[2]) if match[2] else None
            rows = (int(match[3]), int(match[4]) + 1) if match[3] else None  # ends are inclusive
            columns = (int(match[5]), int(match[6]) + 1) if match[5] else None
            return self.path(match[1]), FrameSource("kaldi", None, offset, rows, columns)
        path = self.path(text)
        return path, FRAME_SUFFIXES.get(
            path.suffix.lower(), FrameSource("kaldi") if kaldi else None
        )

    def _moved_from_windows(self, parts: tuple[str, ...]) -> Path:
        """`C:/work/corpus/a.wav`, in a list that now lies in a folder named corpus."""
        starts = (n + 1 for n, part in enumerate(parts) if part == self._folder.name)
        moved = (_spelled(self._folder, "/".join(parts[start:])) for start in starts)
        return _existing(moved) or self._folder / "/".join(parts).replace("\\", "")


def _spelled(base: Path, text: str) -> Path:
    """The path with its accents composed or not, whichever the file system has."""
    if text.isascii():
        return base / text
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    return _existing(base / name for name in (text, composed, decomposed)) or base / composed


def _existing(paths: Iterable[Path]) -> Path | None:
    return next(filter(os.path.lexists, paths), None)
