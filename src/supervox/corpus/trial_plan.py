"""The ids in a trial list become the recordings that they name."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import islice

import numpy as np
import polars as pl

from supervox.corpus.recording import Recording
from supervox.corpus.suffixes import AUDIO_SUFFIXES
from supervox.corpus.text import composed, line_error, shown

_SIDES = {"a": 1, "b": 2}


@dataclass(frozen=True, slots=True)
class TrialPlan:
    """Trials as indices, so that each recording and each enrolment is prepared once."""

    recordings: list[Recording]  # those that the trials use
    models: list[tuple[int, ...]]  # for each distinct enrolment, indices into `recordings`
    model: np.ndarray  # for each trial, an index into `models`
    test: np.ndarray  # for each trial, an index into `recordings`


def resolve_trials(
    trials: pl.DataFrame,
    recordings: Iterable[Recording],
    enrollments: Mapping[str, Sequence[str]] | None = None,
    *,
    name: str = "trials",
) -> TrialPlan:
    """Find the recordings that the trials name; `name` is the trials' file, for messages."""
    finder = _Finder(recordings)
    used: dict[Recording, int] = {}
    models: dict[tuple[int, ...], int] = {}

    def recording_index(wanted: str) -> int:
        return used.setdefault(finder.find(wanted), len(used))

    def model_index(wanted: str) -> int:
        members = (enrollments or {}).get(wanted)
        try:
            indices = tuple(dict.fromkeys(map(recording_index, members or [wanted])))
        except LookupError as error:
            if members:
                raise LookupError(f"in the enrolment of {shown(wanted)}, {error}") from error
            remedy = "add it to the enrolments" if enrollments else "give --enrollments"
            raise LookupError(f"{error} (if it names a model, {remedy})") from error
        return models.setdefault(indices, len(models))

    def indices(column: str, index_of: Callable[[str], int]) -> np.ndarray:
        ids = trials[column].cast(pl.Categorical)
        codes, firsts = ids.to_physical().to_numpy(), ids.arg_unique()
        by_code = np.zeros(int(codes.max(initial=0)) + 1, np.intp)
        for row, wanted in zip(firsts, ids.gather(firsts), strict=True):
            try:
                by_code[codes[row]] = index_of(wanted)
            except LookupError as error:
                line = trials["line"][row] if "line" in trials.columns else row + 1
                raise line_error(name, line, str(error)) from error
        return by_code[codes]

    model, test = indices("enrol", model_index), indices("test", recording_index)
    return TrialPlan(list(used), list(models), model, test)


def without_suffix(name: str) -> str:
    """The name less its audio extension, if it has one."""
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in AUDIO_SUFFIXES else name


def split_side(name: str) -> tuple[str, str]:
    """NIST's `segment:B` as (`segment`, `b`); the side is empty where there is none."""
    match = re.fullmatch(r"(.+):([abAB])", name)
    return (match[1], match[2].lower()) if match else (name, "")


class _Finder:
    """Looks recordings up by id, or else by the end of their paths. Fails with LookupError."""

    def __init__(self, recordings: Iterable[Recording]) -> None:
        self._by_id = {recording.id: recording for recording in recordings}
        self._by_depth: dict[int, dict[str, list[Recording]]] = {}

    def find(self, name: str) -> Recording:
        if name in self._by_id:
            return self._by_id[name]
        found = self._matches(name) or self._sides(name)
        if len(found) == 1:
            return found[0]
        if found:
            both = f"{shown(found[0].id)} or {shown(found[1].id)}"
            raise LookupError(f"{shown(name)} could be {both}; use the whole id")
        close = get_close_matches(name[:200], islice(self._by_id, 20_000), 1, 0.8)
        hint = f"; the nearest is {shown(close[0])}" if close else ""
        raise LookupError(f"the list of recordings has no {shown(name)}{hint}")

    def _matches(self, name: str) -> list[Recording]:
        name = composed(name).replace("\\", "/").removeprefix("./")
        aliases = self._aliases(name.count("/") + 1)
        return aliases.get(name) or aliases.get(without_suffix(name)) or []

    def _sides(self, name: str) -> list[Recording]:
        segment, side = split_side(name)
        if not side:  # ALIZE writes `segment_B`, which only a SPHERE file makes unmistakable
            found = self._sides(f"{name[:-2]}:{name[-1]}") if re.search(".+_[AB]$", name) else []
            return [recording for recording in found if recording.path.suffix.lower() == ".sph"]
        stem = without_suffix(segment)
        spellings = (f"{stem}{joint}{letter}" for joint in "_-" for letter in (side, side.upper()))
        if split := [self._by_id[spelling] for spelling in spellings if spelling in self._by_id]:
            return split
        found, channel = self._matches(segment), _SIDES[side]
        return [r for r in found if r.channel == channel or (r.frames and side == "a")] or [
            replace(r, id=f"{r.id}:{side}", channel=channel)
            for r in found
            if r.channel is None and r.frames is None
        ]

    def _aliases(self, depth: int) -> dict[str, list[Recording]]:
        """Recordings by their ids and by the last `depth` parts of their paths."""
        if depth not in self._by_depth:
            aliases = self._by_depth[depth] = {}
            for recording in self._by_id.values():
                names, parts = {recording.id}, recording.path.as_posix().split("/")
                if not (recording.frames and (recording.frames.key or recording.frames.offset)):
                    names |= {"/".join(parts[-depth:]), "-".join(parts[-3:])}  # Kaldi's VoxCeleb id
                if depth == 3 and (vox := re.fullmatch(r"(id\d+)-(.+)-(\d+)", recording.id)):
                    names.add("/".join(vox.groups()))
                names = {composed(name) for name in names}
                for name in names | {without_suffix(name) for name in names}:
                    aliases.setdefault(name, []).append(recording)
        return self._by_depth[depth]
