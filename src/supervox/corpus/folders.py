"""Folders laid out as `SPEAKER/[SESSION/]FILE`, VoxCeleb's among them."""

import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from supervox.corpus.locations import FRAME_SUFFIXES
from supervox.corpus.recording import Recording
from supervox.corpus.suffixes import AUDIO_SUFFIXES
from supervox.corpus.text import composed
from supervox.errors import SupervoxError, SupervoxWarning


def read_folder(root: Path) -> list[Recording]:
    """Its audio files or, if it has none, its files of frames. An id is the path from the root."""
    files = list(_walk(root.absolute(), (), frozenset()))
    kept = [file for file in files if file[0].suffix.lower() in AUDIO_SUFFIXES] or [
        file for file in files if file[0].suffix.lower() in FRAME_SUFFIXES
    ]
    recordings, too_deep = [], []
    for path, parts in kept:
        if len(parts) > 3 and re.fullmatch(r"id\d{5}", parts[-3]):  # VoxCeleb's dev/wav/ goes
            parts = parts[-3:]
        speaker = parts[0] if len(parts) in (2, 3) else None
        session = parts[1] if len(parts) == 3 else None
        frames = FRAME_SUFFIXES.get(path.suffix.lower())
        recordings.append(Recording("/".join(parts), path, speaker, session, frames=frames))
        if len(parts) > 3:
            too_deep.append(path)
    if too_deep:
        warnings.warn(
            f"{root}: {len(too_deep)} file(s) such as {too_deep[0]} lie deeper than "
            "SPEAKER/SESSION/FILE, so their speakers are unknown",
            SupervoxWarning,
            stacklevel=2,
        )
    return recordings


def _walk(
    folder: Path, parts: tuple[str, ...], above: frozenset[Path]
) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """Visible files in order of name, through links unless they lead back up."""
    if (real := folder.resolve()) in above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing)
    except OSError as error:
        raise SupervoxError(f"{folder}: cannot be read: {error.strerror}") from error
    for name, is_folder in entries:
        if name.startswith(".") or name in ("__MACOSX", "$RECYCLE.BIN", "@eaDir"):
            continue
        text = composed(os.fsencode(name).decode(errors="backslashreplace"))
        if is_folder:
            yield from _walk(folder / name, (*parts, text), above | {real})
        else:
            yield folder / name, (*parts, text)
