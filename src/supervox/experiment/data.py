"""The recordings and trials that all the systems of an experiment share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from supervox.compute.arrays import digest
from supervox.compute.cache import Cache
from supervox.corpus.lists import ListSource, read_enrollments, read_recordings
from supervox.corpus.recording import Recording
from supervox.corpus.trials import TrialPlan, TrialSource, read_trials, resolve_trials
from supervox.errors import BadRecordingsError, SupervoxError
from supervox.evaluation.check import shared_speakers
from supervox.frontend import store
from supervox.frontend.pipeline import BANDWIDTHS, Source, same_sound
from supervox.model.recipe import Recipe
from supervox.model.training import choose_rate, list_name, sources

Enrollments = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Data:
    background_name: str
    background: list[Recording]
    recordings: list[Recording]
    trials: pl.DataFrame
    enrollments: Enrollments | None
    plan: TrialPlan
    skip_bad: bool
    allow_overlap: bool

    @classmethod
    def read(
        cls,
        background: ListSource,
        recordings: ListSource,
        trials: TrialSource,
        enrollments: str | os.PathLike[str] | Enrollments | None,
        *,
        channel: int | None,
        skip_bad: bool,
        allow_overlap: bool,
    ) -> "Data":
        name = os.fspath(trials) if isinstance(trials, str | os.PathLike) else "the trials"
        table = read_trials(trials).drop("score", strict=False)
        if "label" not in table.columns or table["label"].n_unique() < 2:
            raise SupervoxError(
                f"{name}: an experiment needs trials labelled target and nontarget; "
                "`supervox trials` makes such a list"
            )
        if isinstance(enrollments, str | os.PathLike):
            enrollments = read_enrollments(enrollments)
        known, listed = (read_recordings(s, channel=channel) for s in (background, recordings))
        plan = resolve_trials(table, listed, enrollments, name=name)
        where = list_name(background)
        return cls(where, known, listed, table, enrollments, plan, skip_bad, allow_overlap)

    @cached_property
    def key(self) -> str:
        """Changes with any file, label or trial, but not with the order of the background."""
        lists = sorted(self.background, key=lambda r: r.id), self.plan.recordings
        files = [[(recording, store.version(recording)) for recording in each] for each in lists]
        trials = self.trials.drop("line").cast(pl.String)
        choices = self.plan.models, self.skip_bad, self.allow_overlap
        return digest(files, trials.columns, trials.hash_rows().to_numpy(), choices)

    def check_overlap(self) -> list[str]:
        """Refuse a background that holds evaluation speakers; give what a reader should know."""
        if shared := shared_speakers(self.background, self.plan.recordings):
            return self._overlap(f"{len(shared):,} speaker(s) of the trials", shared)
        if all(r.speaker for r in (*self.background, *self.plan.recordings)):
            return []
        return ["Some recordings name no speaker, so the background may overlap the trials unseen."]

    def decode(self, recipes: Iterable[Recipe], cache: Cache) -> list[str]:
        """Read each file once for all the front ends, and find every fault before training."""
        wanted = {
            source
            for recipe in recipes
            for source in sources(recipe, choose_rate(recipe, self.background, cache))
        }
        unaltered = {Source(source.settings, source.rate) for source in wanted}
        (trained, problems), (scored, more) = (
            store.extract(recordings, dict.fromkeys(BANDWIDTHS, own), cache)
            for recordings, own in ((self.background, wanted), (self.plan.recordings, unaltered))
        )
        if (problems or more) and not self.skip_bad:
            raise BadRecordingsError(problems | more)
        known = np.array([list(each.speech.sketch) for each in trained if each], np.uint8)
        tested = filter(None, scored if len(known) else [])
        if copies := [t.recording.id for t in tested if same_sound(t.speech.sketch, known).any()]:
            return self._overlap(f"the sound of {len(copies):,} recording(s) of the trials", copies)
        return []

    def _overlap(self, what: str, names: list[str]) -> list[str]:
        fact = f"holds {what}, such as {', '.join(names[:3])}"
        if not self.allow_overlap:
            raise SupervoxError(
                f"{self.background_name}: {fact}, so error rates would be biased; remove them, "
                "or pass --allow-overlap if this is meant"
            )
        return [f"The error rates are biased: the background {fact}."]
