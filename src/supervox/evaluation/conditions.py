"""What is known of each trial beyond its score: its speakers, and the groups that it falls in."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from supervox.compute.arrays import digest
from supervox.corpus.recording import Recording
from supervox.corpus.trials import resolve_trials
from supervox.errors import SupervoxError

MOST_GROUPS = 20
DURATION_EDGES = (2, 5, 10, 20, 60, 180)  # seconds
Codes = NDArray[np.int32]


@dataclass(frozen=True, slots=True)
class Factor:
    """One way to divide the trials."""

    name: str
    groups: list[str]
    of_trial: Codes  # indices into `groups`


class Conditions:
    """The trials of one score table, sorted by id so that no result depends on their order."""

    def __init__(
        self,
        name: str,
        table: pl.DataFrame,
        recordings: Sequence[Recording] | None,
        enrollments: Mapping[str, Sequence[str]] | None,
    ) -> None:
        self.table = table
        self.notes: list[str] = []
        self.fingerprint: str | None = None  # equal for tables of the same trials
        self.speakers: list[str] = []
        self.sides: Codes | None = None  # (2, trials): the enrolled and the tested speaker
        self._recordings: list[Recording] = []
        if "enrol" not in table.columns:
            self.notes.append(
                f"{name} has no trial ids, so these are left out: confidence intervals, figures by "
                "gender and by test duration, and the worst trials and speakers."
            )
            return
        if recordings is None:
            self.notes.append(
                "Left out for want of a list of the recordings (--recordings): confidence "
                "intervals, figures by gender and by test duration, and the worst speakers."
            )
            return
        plan = resolve_trials(table, recordings, enrollments, name=name)
        (enrols, enrol), (tests, test) = _coded(table["enrol"]), _coded(table["test"])
        pairs = enrol.astype(np.int64) * len(tests) + test
        order = np.argsort(pairs)
        self.table = table[order]
        self.fingerprint = digest(enrols, tests, pairs[order], self.table["label"].to_numpy())
        first_member = np.array([members[0] for members in plan.models], np.int32)
        self._enrolled = first_member[plan.model][order]
        self._tested = plan.test.astype(np.int32)[order]
        self._recordings = plan.recordings
        self._find_speakers()

    def factors(self, seconds: dict[Recording, float]) -> Iterator[Factor]:
        """Gender, test duration and the key's columns. `seconds` keeps durations once measured."""
        if self._recordings:
            yield from self._gender()
            yield from self._duration(seconds)
        for column in self.table.drop("enrol", "test", "score", "label", "line", strict=False):
            groups, codes = _coded(column.cast(pl.String).fill_null("unknown"))
            numbers = pl.Series(groups).cast(pl.Float64, strict=False).to_numpy()
            name = f"{column.name} (key)"
            if len(groups) <= MOST_GROUPS:
                order = np.argsort(numbers, kind="stable")  # 2 before 10, and words last
                place = order.argsort().astype(np.int32)
                yield Factor(name, [groups[index] for index in order], place[codes])
            elif np.isfinite(numbers).sum() >= len(groups) - 1:
                quartiles = np.quantile(numbers[np.isfinite(numbers)], [0.25, 0.5, 0.75])
                yield _binned(name, numbers, sorted({float(f"{q:.3g}") for q in quartiles}), codes)
            else:
                self.notes.append(
                    f"Left out: figures by {column.name}, which has over {MOST_GROUPS} values."
                )

    def _find_speakers(self) -> None:
        unknown = [recording.id for recording in self._recordings if not recording.speaker]
        if unknown:
            self.notes.append(
                f"Left out: confidence intervals and the worst speakers, because {len(unknown):,} "
                f"recording(s), such as {unknown[0]}, have no speaker."
            )
            return
        self.speakers, speaker = _coded(pl.Series([r.speaker for r in self._recordings]))
        self.sides = np.stack([speaker[self._enrolled], speaker[self._tested]])
        wrong = ((self.sides[0] == self.sides[1]) != self.table["label"].to_numpy()).sum()
        if wrong:
            self.notes.append(
                f"The labels of {wrong:,} trial(s) contradict the speakers in the list of "
                "recordings. The labels were used; check both."
            )

    def _gender(self) -> Iterator[Factor]:
        gender = np.array([("f", "m", None).index(r.gender) for r in self._recordings], np.int8)
        if (gender == 2).all():
            self.notes.append("Left out: figures by gender, which the recordings do not give.")
            return
        of_pair = np.array([[0, 2, 3], [2, 1, 3], [3, 3, 3]], np.int32)
        codes = of_pair[gender[self._enrolled], gender[self._tested]]
        yield Factor("gender", ["female", "male", "mixed", "unknown"], codes)

    def _duration(self, seconds: dict[Recording, float]) -> Iterator[Factor]:
        tests = [self._recordings[index] for index in np.flatnonzero(np.bincount(self._tested))]
        files: dict[Path, float] = {}
        seconds |= {test: _seconds(test, files) for test in tests if test not in seconds}
        unread = [test.id for test in tests if np.isnan(seconds[test])]
        if unread:
            self.notes.append(
                f"Left out: the durations of {len(unread):,} of {len(tests):,} test recordings, "
                f"such as {unread[0]}, which could not be read as audio."
            )
        lengths = np.array([seconds.get(recording, np.nan) for recording in self._recordings])
        yield _binned("test duration", lengths, DURATION_EDGES, self._tested, " s")


def _coded(texts: pl.Series) -> tuple[list[str], Codes]:
    """The distinct texts in order, and each row's place among them."""
    texts = texts.cast(pl.Categorical)
    distinct = texts.unique().sort()
    codes = distinct.to_physical().to_numpy()
    place = np.zeros(codes.max() + 1, np.int32)
    place[codes] = np.arange(len(codes))
    return distinct.to_list(), place[texts.to_physical().to_numpy()]


def _binned(
    name: str, values: NDArray[np.float64], edges: Sequence[float], codes: Codes, unit: str = ""
) -> Factor:
    groups = [
        f"under {edges[0]:g}{unit}",
        *(f"{low:g} to {high:g}{unit}" for low, high in pairwise(edges)),
        f"{edges[-1]:g}{unit} or more",
        "unknown",
    ]
    bins = np.where(np.isnan(values), len(groups) - 1, np.digitize(values, edges))
    return Factor(name, groups, bins.astype(np.int32)[codes])


def _seconds(recording: Recording, files: dict[Path, float]) -> float:
    """The length of a recording, or NaN. `files` keeps the lengths of whole files."""
    if recording.frames:
        return np.nan
    starts, ends = np.array(recording.intervals or [(0, np.inf)]).T
    if np.isinf(ends).any():
        if recording.path not in files:
            files[recording.path] = _file_seconds(recording.path)
        ends = np.minimum(ends, files[recording.path])
    return float(np.maximum(ends - starts, 0).sum())


def _file_seconds(path: Path) -> float:
    """From the header, which is far cheaper than decoding, if it tells."""
    import av

    from supervox.corpus.audio import read_audio
    from supervox.corpus.audio.containers import open_container

    if not path.is_file():
        return np.nan
    with (
        suppress(OSError, ValueError, av.FFmpegError),
        path.open("rb") as file,
        open_container(file, path.name) as container,
    ):
        if container.duration:
            return container.duration / av.time_base
    try:
        return read_audio(path, channel=1).seconds
    except SupervoxError:
        return np.nan
