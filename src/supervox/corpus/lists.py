"""A user's list of recordings, in whatever form, becomes `Recording`s."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from supervox.corpus.recording import Recording

ListSource = str | os.PathLike[str] | Iterable[Recording]


def read_recordings(source: ListSource, *, channel: int | None = None) -> list[Recording]:
    """The recordings of a table or a folder. No audio is opened."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).absolute()
        source = _folder(path) if path.is_dir() else _table(path)
    return [replace(r, channel=channel) if r.channel is None else r for r in source]


def read_enrollments(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """The ids of the recordings that each model is enrolled from."""
    models: dict[str, list[str]] = {}
    for model, recording in pl.read_csv(path, separator="\t", infer_schema=False).rows():
        models.setdefault(model, []).append(recording)
    return models


def _folder(root: Path) -> list[Recording]:
    from supervox.corpus.suffixes import AUDIO_SUFFIXES

    found = []
    for path in sorted(root.rglob("*")):
        if path.suffix.lower() in AUDIO_SUFFIXES:
            name = path.relative_to(root)
            speaker, session = [*name.parts[:-1], None, None][:2]
            found.append(Recording(name.as_posix(), path, speaker, session))
    return found


def _table(path: Path) -> list[Recording]:
    rows = pl.read_csv(path, separator="\t", infer_schema=False).to_dicts()
    return [
        Recording(
            row.get("id", row["path"]),
            path.parent / row["path"],
            row.get("speaker"),
            row.get("session"),
            row.get("gender"),
        )
        for row in rows
    ]
