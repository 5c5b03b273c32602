"""Every built-in system on one corpus, leaving nothing behind."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from supervox.errors import SupervoxError
from supervox.experiment.running import run_experiment
from supervox.model.recipe import built_in
from supervox.synthetic import write_corpus

_LISTS = ("background.tsv", "eval.tsv", "eval-trials.tsv")
_ON_SYNTHETIC_VOICES = {
    "title": "Every system, at small sizes, on synthetic voices",
    "notes": ["The voices are synthetic: these figures say nothing about real speech."],
    "settings": {"ubm.gaussians": 32},
}


def run_demo(corpus: Path | None = None, *, jobs: int | None = None) -> dict[str, Any]:
    """`corpus` holds background.tsv, eval.tsv and eval-trials.tsv; by default it is synthesised."""
    if corpus and (missing := [name for name in _LISTS if not (corpus / name).is_file()]):
        raise SupervoxError(f"{corpus}: lacks {missing[0]}; a corpus has {', '.join(_LISTS)}")
    design = {"title": f"Every system on {corpus}"} if corpus else _ON_SYNTHETIC_VOICES
    with _scratch() as scratch:
        folder = corpus or write_corpus(scratch / "voices", eval_speakers=16, seconds=4)
        background, recordings, trials = (folder / name for name in _LISTS)
        document = run_experiment(
            {**design, "systems": built_in()},
            background,
            recordings,
            trials,
            scratch / "results",
            report=False,
            jobs=jobs,
        )
    return document | {"synthetic": corpus is None}


@contextmanager
def _scratch() -> Iterator[Path]:
    """A temporary folder, which also stands in for the user's cache."""
    usual = os.environ.get("SUPERVOX_CACHE")
    with tempfile.TemporaryDirectory(prefix="supervox-demo-") as folder:
        os.environ["SUPERVOX_CACHE"] = str(Path(folder, "cache"))
        try:
            yield Path(folder)
        finally:
            del os.environ["SUPERVOX_CACHE"]
            os.environ.update({"SUPERVOX_CACHE": usual} if usual else {})
