"""The starter model, loaded, and 10 s of synthetic 16 kHz WAV; the best of a second's runs.

Each speaker has one recording; ten are enrolled, and the rest are copies of them. Memory is what a
process's resident set gains from its first `identify`, which reads the templates.
"""

import tempfile
from pathlib import Path

import psutil

from benchmarks import voices
from benchmarks.rows import Row, figure
from benchmarks.timing import fastest, once
from supervox import Gallery


def _measure(path: Path, count: int, known: bytes, test: bytes) -> list[Row]:
    gallery, among = Gallery(path), f"among {count:,}"
    compare = fastest(lambda: gallery.model.compare(known, test))
    before = psutil.Process().memory_info().rss
    first = once(lambda: gallery.identify(test))
    memory = psutil.Process().memory_info().rss - before
    identify = fastest(lambda: gallery.identify(test), warm=True)
    race = figure(f"identify {among}", identify, "s") | {"peer": "compare", "peer_value": compare}
    if count == 1000:
        race |= {"goal": "at most 2x", "met": identify <= 2 * compare}
    other = Gallery(path)
    verify = fastest(lambda: other.verify("0", test))
    enrol = once(lambda: other.enroll("new", test))
    after = once(lambda: gallery.identify(test))
    forget = once(lambda: other.forget("new"))
    stored = path.stat().st_size - len(gallery.model.to_bytes())
    return [
        race,
        figure(f"first identify {among}", first, "s"),
        figure(f"identify {among}, after an enrolment", after, "s"),
        figure(f"verify {among}", verify, "s"),
        figure(f"enrol {among}", enrol, "s"),
        figure(f"forget {among}", forget, "s"),
        figure(f"memory {among}", memory / count / 1e3, "kB a speaker"),
        figure(f"file {among}", stored / count / 1e3, "kB a speaker"),
    ]


def run(quick: bool = False, model: str = "starter") -> list[Row]:
    with tempfile.TemporaryDirectory(prefix="supervox-gallery-") as folder:
        gallery, rows = voices.small_gallery(Path(folder), model), []
        known, test = (voices.recording(Path(folder), 0, take, 10) for take in (0, 1))
        for count in (1000,) if quick else (1000, 10_000):
            voices.grow(gallery, count)
            rows += _measure(gallery.path, count, known, test)
        return rows


if __name__ == "__main__":
    voices.main(run)
