"""The training data as a method sees it: sampled, or streamed in shards of whole speakers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np

from supervox import compute
from supervox.compute.arrays import Arrays, digest, join, take
from supervox.compute.cache import Cache
from supervox.errors import SupervoxError
from supervox.methods.summaries import FRAMES, Summariser

_Result = TypeVar("_Result")
# Large enough for efficient products, and fixed so that sums don't depend on the cores.
_SHARD_EXCERPTS = 128


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A recording's frames, to be loaded where they are needed."""

    key: str  # names the frames' content
    load: Callable[[], np.ndarray]
    frames: int
    speaker: int
    gender: str | None = None
    original: int | None = None  # whose voice was altered into this speaker's


@dataclass(frozen=True)
class Background:
    """`excerpts` are sorted by speaker. Subsets keep the whole's shards, and so share them."""

    excerpts: Sequence[Excerpt]
    cache: Cache
    summariser: Summariser = FRAMES
    without: frozenset[int] = frozenset()  # speakers who are held out
    gender: str | None = None  # the other gender is left out

    @cached_property
    def speakers(self) -> np.ndarray:
        """The speaker of every excerpt, used or not."""
        return np.array([excerpt.speaker for excerpt in self.excerpts])

    @cached_property
    def rows(self) -> np.ndarray:
        """The excerpts in use."""
        return np.flatnonzero(
            [
                self.without.isdisjoint((excerpt.speaker, excerpt.original))
                and (self.gender is None or excerpt.gender in (self.gender, None))
                for excerpt in self.excerpts
            ]
        )

    @property
    def key(self) -> str:
        used = [(self.excerpts[row].key, self.excerpts[row].speaker) for row in self.rows]
        return digest(self.summariser.key, used)

    def repeated(self, need: str) -> Self:
        """Only the speakers with several recordings, which `need` cannot do without."""
        speakers, counts = np.unique(self.speakers[self.rows], return_counts=True)
        if counts.max() < 2:
            raise SupervoxError(
                f"no speaker has two recordings, and {need} is learned from how a speaker's "
                "recordings differ; give a `speaker` column and several recordings of each"
            )
        return replace(self, without=self.without | set(speakers[counts < 2].tolist()))

    def sample(self, count: int, seed: int, *, run: int = 1) -> np.ndarray:
        """At most `count` rows (all for 0), taking `run` from each speaker in turn."""
        random = np.random.default_rng(seed)
        rows = self.rows[np.lexsort((random.random(len(self.rows)), self.speakers[self.rows]))]
        _, first, speaker = np.unique(self.speakers[rows], return_index=True, return_inverse=True)
        turns = (np.arange(len(rows)) - first[speaker]) // run
        order = np.lexsort((random.random(len(first))[speaker], turns))
        return np.sort(rows[order[: count or None]])

    def map(self, function: Callable[[Arrays], _Result], rows: np.ndarray) -> Iterator[_Result]:
        """Apply to the summaries of some rows, by batches."""
        chosen = compute.batches([self.excerpts[row] for row in rows], 32)
        return compute.each(partial(_summarise_then, self.summariser, function), chosen)

    def total(self, function: Callable[[Arrays, np.ndarray], _Result]) -> _Result:
        """Sum `function(summaries, speakers)` over the shards, which are made once and cached."""
        return compute.total(partial(_on_rows, function), *zip(*self._shards, strict=True))

    @cached_property
    def _shards(self) -> list[tuple[compute.Stored, np.ndarray, np.ndarray]]:
        """Cut from all the excerpts of the gender, so that held-out subsets share them."""
        everyone, shards = replace(self, without=frozenset()).rows, []
        for members in np.split(everyone, _cuts(self.speakers[everyone])):
            used = np.flatnonzero(np.isin(members, self.rows))
            if len(used):
                excerpts = [self.excerpts[row] for row in members]
                stored = self._stored(_summarise, self.summariser, excerpts)
                shards.append((stored, used, self.speakers[members[used]]))
        return shards

    def _stored(
        self, make: Callable[..., Arrays], how: Any, excerpts: Sequence[Excerpt]
    ) -> compute.Stored:
        key = digest(make.__name__, getattr(how, "key", how), [e.key for e in excerpts])
        return compute.Stored(key, partial(self.cache.remember, key, partial(make, how, excerpts)))

    def quotas(self, rows: np.ndarray, most: int) -> np.ndarray:
        """Frames to take from each row, so that the speakers share `most` (all for 0) evenly."""
        lengths = np.array([self.excerpts[row].frames for row in rows])
        if not most or lengths.sum() <= most:
            return lengths
        _, speaker = np.unique(self.speakers[rows], return_inverse=True)
        spoken = np.bincount(speaker, lengths)
        ranked = np.sort(spoken)
        # The level at which filling every speaker's amount up to it uses `most` frames.
        level = np.max((most - np.cumsum(ranked) + ranked) / np.arange(len(ranked), 0, -1))
        return np.ceil(lengths * np.minimum(1, level / spoken)[speaker]).astype(int)

    def frame_shards(self, most: int, seed: int) -> tuple[list[compute.Stored], int]:
        """Shuffled shards of about `most` sampled frames in all, and their exact number."""
        quotas = self.quotas(self.rows, most)
        # At least eight shards, so that a small sample still keeps several cores busy.
        count = min(len(quotas), max(8, quotas.sum() // 100_000))
        shards = [
            self._stored(
                _sample_frames,
                (seed, quotas[index::count].tolist()),
                [self.excerpts[row] for row in self.rows[index::count]],
            )
            for index in range(count)
        ]
        return shards, int(quotas.sum())


def _cuts(speakers: np.ndarray) -> list[int]:
    cuts = [0]
    for stop in (np.flatnonzero(np.diff(speakers)) + 1).tolist():
        if stop - cuts[-1] >= _SHARD_EXCERPTS:
            cuts.append(stop)
    return cuts[1:]


def _summarise(summariser: Summariser, excerpts: Sequence[Excerpt]) -> Arrays:
    return join([summariser(excerpt.load()) for excerpt in excerpts])


def _summarise_then(
    summariser: Summariser, function: Callable[[Arrays], _Result], excerpts: Sequence[Excerpt]
) -> _Result:
    return function(_summarise(summariser, excerpts))


def _on_rows(
    function: Callable[[Arrays, np.ndarray], _Result],
    shard: Arrays,
    rows: np.ndarray,
    speakers: np.ndarray,
) -> _Result:
    unbroken = rows[-1] - rows[0] + 1 == len(rows)
    return function(take(shard, slice(rows[0], rows[-1] + 1) if unbroken else rows), speakers)


def _sample_frames(how: tuple[int, list[int]], excerpts: Sequence[Excerpt]) -> Arrays:
    random = np.random.default_rng(how[0])
    samples = [
        excerpt.load()[random.permutation(excerpt.frames)[:quota]]
        for excerpt, quota in zip(excerpts, how[1], strict=True)
    ]
    frames = np.concatenate(samples)
    return {"frames": frames[random.permutation(len(frames))]}
