"""Synthetic recordings and large galleries, for the gallery's and the service's benchmarks."""

import argparse
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.rows import Row, table
from supervox import Gallery
from supervox.synthetic import speak, write_wav

VOICES = 10


def recording(folder: Path, speaker: int, take: int, seconds: float) -> bytes:
    write_wav(path := folder / "voice.wav", speak(speaker, take=take, seconds=seconds), 16000)
    return path.read_bytes()


def small_gallery(folder: Path, model: str) -> Gallery:
    """Speakers named "0", "1" and so on, each enrolled from ten seconds."""
    gallery = Gallery(folder / "gallery.db", model=model)
    for speaker in range(VOICES):
        gallery.enroll(str(speaker), recording(folder, speaker, 0, 10))
    return gallery


def grow(gallery: Gallery, count: int) -> None:
    """Copy speakers under new names: enrolling each would take minutes and time no differently."""
    copies = [(i + 1, i % VOICES + 1) for i in range(len(gallery.speakers()), count)]
    with closing(sqlite3.connect(gallery.path)) as database, database:
        for table_name, columns in {
            "speakers": "?1, 'copy ' || ?1, recordings, seconds, bandwidth, updated",
            "recordings": "position, padding, data",
            "templates": "ensemble, padding, data",
        }.items():
            key = "id" if table_name == "speakers" else "speaker"
            source = f"SELECT ?1, {columns} FROM {table_name} WHERE {key} = ?2"
            database.executemany(f"INSERT INTO {table_name} {source}", copies)
        database.execute("UPDATE state SET revision = random()")


def main(run: Callable[..., list[Row]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    parser.add_argument("--model", default="starter")
    print(table(run(**vars(parser.parse_args()))))
