"""A user's list of recordings or enrolments, in whatever form it comes."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from supervox.corpus import kaldi, lhotse
from supervox.corpus.fields import by_id
from supervox.corpus.folders import read_folder
from supervox.corpus.frames import index_archive
from supervox.corpus.list_tables import read_table
from supervox.corpus.locations import FRAME_SUFFIXES
from supervox.corpus.recording import Recording
from supervox.corpus.suffixes import AUDIO_SUFFIXES
from supervox.corpus.tables import Kind, Table, refuse
from supervox.corpus.text import FilePath, composed, numbered_lines, shown
from supervox.errors import SupervoxError

ListSource = str | os.PathLike[str] | Iterable[Recording]

_ENROLLMENTS = Kind(
    {
        "model": "model modelid speaker speakerid spk name enrol enroll enrolment enrollment id",
        "recording": "recording recordingid segmentid segment utterance utteranceid utt uttid id "
        "recordings enrol enroll enrolment enrollment path file",
        "side": "side",
    },
    headers=({"model", "recording"},),
)


def read_recordings(source: ListSource, *, channel: int | None = None) -> list[Recording]:
    """The recordings of a table, a folder, Kaldi's or Lhotse's files, or an archive of frames.

    Paths come back absolute, and audio is not opened. `channel` fills in rows that name none.
    """
    name = source if isinstance(source, str | os.PathLike) else "the list"
    found = _read(Path(source)) if isinstance(source, str | os.PathLike) else source
    recordings: dict[str, Recording] = {}
    for recording in found:
        if not isinstance(recording, Recording):
            raise SupervoxError(f"{name}: holds {shown(recording)}, which is not a Recording")
        if recording.id in recordings:
            paths = f"{recordings[recording.id].path} and {recording.path}"
            raise SupervoxError(f"{name}: {paths} have the same id, {shown(recording.id)}")
        if not (isinstance(recording.path, Path) and recording.path.is_absolute()):
            recording = replace(recording, path=Path(recording.path).absolute())
        if channel and recording.channel is None and recording.frames is None:
            recording = replace(recording, channel=channel)
        recordings[recording.id] = recording
    if not recordings:
        raise SupervoxError(f"{name}: holds no recordings")
    return list(recordings.values())


def read_enrollments(path: FilePath) -> dict[str, list[str]]:
    """The ids that each model is enrolled from: a table, Kaldi's `spk2utt` or NIST's `.trn`."""
    table = Table(path, _ENROLLMENTS)
    rows = _enrolment_rows(table) if table.names else _enrolment_lines(table)
    models: dict[str, list[str]] = {}
    for model, member in by_id(path, rows, _enrolment_pairs).values():
        models.setdefault(model, []).append(member)
    if not models:
        raise SupervoxError(f"{path}: holds no enrolments")
    return models


def _read(path: Path) -> list[Recording]:
    if os.path.isdir(path):  # noqa: PTH112 (Path's raises on a name that is too long)
        scripts = (path / name for name in kaldi.SCRIPTS if (path / name).exists())
        inner = next(scripts, None) or lhotse.find_manifest(path)
        return _read(inner) if inner else read_folder(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".scp":
        return kaldi.read_script(path)
    if suffix == ".jsonl":
        return lhotse.read_manifest(path)
    if suffix in (".npz", ".ark"):
        return [Recording(key, path, frames=frames) for key, frames in index_archive(path)]
    if suffix in AUDIO_SUFFIXES or suffix in FRAME_SUFFIXES:
        return [Recording(path.name, path, frames=FRAME_SUFFIXES.get(suffix))]
    return read_table(path)


def _enrolment_rows(table: Table) -> Iterator[tuple[int, list[str]]]:
    for rows in table.read():
        refuse(table.path, rows, pl.col("model").is_null(), "the model is missing")
        for row in rows.to_dicts():
            side = f":{row['side']}" if row.get("side") else ""
            members = [row["recording"] + side] if row["recording"] else []
            yield row["line"], [row["model"], *members]


def _enrolment_lines(table: Table) -> Iterator[tuple[int, list[str]]]:
    for number, line in numbered_lines(table.blocks):
        is_nist = ".sph" in line or ".trn" in Path(table.path).suffixes
        separators = "\t" if "\t" in line and not is_nist else r"[\s,;]"
        fields = [field.strip() for field in re.split(separators, composed(line)) if field.strip()]
        if is_nist and len(fields) > 2 and fields[1].lower() in ("m", "f"):
            del fields[1]
        if fields:
            yield number, fields


def _enrolment_pairs(fields: list[str]) -> Iterator[tuple[str, tuple[str, str]]]:
    model, *members = fields
    if not members:
        raise ValueError(f"the model {shown(model)} has no recording")
    return ((f"{member} (of {model})", (model, member)) for member in members)
