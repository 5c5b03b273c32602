"""What the stages share: the corpus, its frames and UBMs, and each system's run from cold."""

import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
import polars as pl

import supervox
from benchmarks import timing
from benchmarks.timing import Process
from supervox import compute, synthetic
from supervox.compute.cache import Cache
from supervox.corpus.audio import Audio, read_audio
from supervox.corpus.recording import Recording
from supervox.frontend.pipeline import Source
from supervox.gmm.em import train_ubm
from supervox.gmm.mixture import GMM
from supervox.methods.background import Background
from supervox.model import training
from supervox.model.recipe import load_recipe

_Value = TypeVar("_Value")
RATE = 16000
# The papers' front ends, by their dimensions.
_FRONT_ENDS = {36: "gmm-ubm", 26: "jfa"}


@dataclass(frozen=True)
class Corpus:
    folder: Path

    @property
    def background(self) -> Path:
        return self.folder / "background.tsv"

    @property
    def evaluation(self) -> Path:
        return self.folder / "eval.tsv"

    @property
    def trials(self) -> Path:
        return self.folder / "eval-trials.tsv"

    def write_sample(self, folder: Path) -> "Corpus":
        """Lists of a few recordings from each of a few speakers who have several sessions."""
        sample = Corpus(folder)
        folder.mkdir()
        for name, speakers in ("background.tsv", 24), ("eval.tsv", 8):
            table = _read(self.folder / name).filter(
                pl.col("session").n_unique().over("speaker") > 1
            )
            table = table.filter(
                pl.col("speaker").rank("dense") <= speakers,
                pl.col("session").rank("dense").over("speaker") <= 2,
                pl.int_range(pl.len()).over("speaker", "session") < 3,
            )
            paths = pl.Series("path", [str(self.folder / path) for path in table["path"]])
            table.with_columns(paths).write_csv(folder / name, separator="\t")
        ids = _read(sample.evaluation)["id"].to_list()
        trials = _read(self.trials).filter(pl.col("enrol").is_in(ids), pl.col("test").is_in(ids))
        trials.write_csv(sample.trials, separator="\t")
        return sample

    def trial_table(self) -> pl.DataFrame:
        return _read(self.trials)


def _read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, separator="\t", infer_schema=False)


def decoded(recordings: Sequence[Recording]) -> Iterator[Audio]:
    return compute.each(read_audio, [recording.path for recording in recordings])


@dataclass(frozen=True)
class SystemRun:
    train: Process
    score: Process
    evaluate: Process

    @property
    def eer(self) -> float:
        return self.evaluate.result["eer"]


class Bench:
    def __init__(self, root: Path, corpus: Path | None, quick: bool, frames: int) -> None:
        self.quick, self.frames_a_recording = quick, frames
        self.folder = self._root = root
        self.label = str(corpus or "synthetic voices") + "; a sample, at tiny sizes" * quick
        self._given = corpus
        self._backgrounds: dict[int, Background] = {}
        self._runs: dict[str, SystemRun] = {}

    def size(self, full: _Value, quick: _Value) -> _Value:
        return quick if self.quick else full

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Make `folder` a new one, which is deleted afterwards."""
        outer = self.folder
        with tempfile.TemporaryDirectory(dir=outer) as folder:
            self.folder = Path(folder)
            try:
                yield
            finally:
                self.folder = outer

    @cached_property
    def _whole(self) -> Corpus:
        if self._given:
            return Corpus(self._given.resolve())
        sizes = self.size(
            {"background_speakers": 160, "eval_speakers": 42, "seconds": 10.0},
            {"background_speakers": 24, "eval_speakers": 8},
        )
        return Corpus(synthetic.write_corpus(self._root / "voices", **sizes))

    @cached_property
    def _sample(self) -> Corpus:
        return self._whole.write_sample(self._root / "sample")

    @property
    def corpus(self) -> Corpus:
        return self._sample if self.quick else self._whole

    def background(self, dimensions: int) -> Background:
        """The background's frames, from the paper's front end of that size."""
        if dimensions not in self._backgrounds:
            front_ends = {n: load_recipe(s).subsystems[0].frontend for n, s in _FRONT_ENDS.items()}
            sources = {Source(front_end.static, RATE) for front_end in front_ends.values()}
            recordings = supervox.read_recordings(self.corpus.background)
            cache = Cache(self._root / "cache")
            population = training.read_population(recordings, sources, cache, skip_bad=False)
            self._backgrounds[dimensions] = population.background(front_ends[dimensions], RATE)
        return self._backgrounds[dimensions]

    def frames(self, dimensions: int, count: int) -> np.ndarray:
        """Consecutive frames of the background, which is repeated if it is too short."""
        loaded = compute.each(lambda excerpt: excerpt.load(), self.background(dimensions).excerpts)
        return np.resize(np.concatenate(list(loaded)), (count, dimensions))

    def ubm(self, gaussians: int, dimensions: int) -> GMM:
        background = self.background(dimensions)
        settings = load_recipe(_FRONT_ENDS[dimensions]).subsystems[0].ubm
        settings = msgspec.structs.replace(settings, gaussians=gaussians)
        return train_ubm(*background.frame_shards(400_000, 0), settings, background.cache)

    def speech(self, seconds: float, side: int = 0) -> Path:
        """A WAV file of the first target trial's enrolment (0) or test (1), cut or repeated."""
        trial = self.corpus.trial_table().filter(label="target").row(0)
        listed = {each.id: each for each in supervox.read_recordings(self.corpus.evaluation)}
        audio, path = read_audio(listed[trial[side]].path), self.folder / f"{side}-{seconds}.wav"
        synthetic.write_wav(path, np.resize(audio.samples, int(seconds * audio.rate)), audio.rate)
        return path

    def compile(self, system: str) -> None:
        """Use a system once on the sample, so that no timed process has to compile it."""
        with warnings.catch_warnings(action="ignore", category=supervox.SupervoxWarning):
            sample = self._sample
            model = (
                supervox.load()
                if system == "starter"
                else supervox.train(sample.background, system)
            )
            model.score(sample.evaluation, sample.trials)

    def cold(self, *arguments: object) -> Process:
        """A supervox command with an empty cache, which lasts as long as `folder`."""
        return timing.supervox(*arguments, SUPERVOX_CACHE=self.folder / "cold")

    def system(self, name: str) -> SystemRun:
        """Train, score and evaluate through the command line, once however many stages ask."""
        if name not in self._runs:
            self.compile(name)
            with self.scratch():
                corpus, model, scores = self.corpus, self.folder / "m.svx", self.folder / "s.tsv"
                self._runs[name] = SystemRun(
                    self.cold("train", corpus.background, "--system", name, "-o", model),
                    self.cold("score", model, corpus.evaluation, corpus.trials, "-o", scores),
                    self.cold("evaluate", scores, "--json"),
                )
        return self._runs[name]
