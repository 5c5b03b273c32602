"""What is wrong with a corpus: bad recordings, copies, and lists that overlap."""

import hashlib
import itertools
import math
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from supervox import compute
from supervox.corpus.audio import Audio, read_audio
from supervox.corpus.frames import read_frames
from supervox.corpus.lists import ListSource, read_recordings
from supervox.corpus.recording import Recording
from supervox.errors import SupervoxError, SupervoxWarning
from supervox.frontend.activity import SHIFT, Activity, find_speech
from supervox.frontend.fingerprint import fingerprint, matching_pairs
from supervox.frontend.masks import quantile

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Row:
    """A recording's place: the list that holds it, and its id there."""

    list: str
    id: str


@dataclass(frozen=True)
class Finding:
    """One fault. The kinds are listed in docs/speech.md."""

    kind: str
    message: str
    recordings: tuple[Row, ...]


@dataclass
class _Examined:
    """What is kept of a recording once its samples are gone."""

    faults: list[tuple[str, str]] = field(default_factory=list)  # (kind, message)
    digest: bytes | None = None
    fingerprint: np.ndarray | None = None
    bandwidth: str | None = None
    columns: int | None = None  # of ready-made frames


def check(*lists: ListSource, channel: int | None = None) -> list[Finding]:
    """Decode every recording of the lists once, and report all that is wrong with them."""
    names = _names(lists)
    parts = [read_recordings(source, channel=channel) for source in lists]
    recordings = [recording for part in parts for recording in part]
    rows = [Row(name, r.id) for name, part in zip(names, parts, strict=True) for r in part]
    examined = list(compute.each(_examine, recordings, label="Checking", processes=True))
    return [
        *(
            Finding(kind, message, (row,))
            for row, result in zip(rows, examined, strict=True)
            for kind, message in result.faults
        ),
        *_copies(rows, recordings, examined),
        *_mixed("mixed-bandwidth", "{}band", rows, [result.bandwidth for result in examined]),
        *_mixed("mixed-columns", "with {} columns", rows, [result.columns for result in examined]),
        *_speakers_in_several_lists(rows, recordings),
    ]


def shared_speakers(a: Sequence[Recording], b: Sequence[Recording]) -> list[str]:
    """Who is in both lists, by speaker label or by the same stretch of a file; nothing is decoded.

    Gives sorted speaker labels, with the id standing in for a recording that has none.
    """
    both = [*a, *b]
    shared = {r.speaker for r in a if r.speaker} & {r.speaker for r in b if r.speaker}
    for i, j in _overlapping_pairs(both):
        if i < len(a) <= j:
            shared.add(both[j].speaker or both[i].speaker or both[j].id)
    return sorted(shared)


def _names(lists: Sequence[ListSource]) -> list[str]:
    names = [os.fspath(s) if isinstance(s, str | os.PathLike) else "list" for s in lists]
    return [f"{name} #{i}" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]


def _examine(recording: Recording) -> _Examined:
    try:
        if recording.frames:
            frames = read_frames(recording)
            return _Examined(digest=_digest(frames), columns=frames.shape[1])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", SupervoxWarning)
            audio = read_audio(
                recording.path, channel=recording.channel, intervals=recording.intervals
            )
    except SupervoxError as error:
        return _Examined([("unreadable", str(error))])
    faults = [("damaged", str(w.message)) for w in caught if w.category is SupervoxWarning]
    try:
        activity = find_speech(audio.samples, audio.rate, name=audio.name)
    except SupervoxError as error:
        return _Examined([*faults, ("silent", str(error))])
    if _is_clipped(audio, activity):
        faults.append(("clipped", f"{audio.name}: the speech's peaks are cut off"))
    bandwidth = None if activity.bandwidth == "unclear" else activity.bandwidth
    return _Examined(faults, _digest(audio.samples), fingerprint(activity), bandwidth)


def _digest(array: np.ndarray) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()


def _is_clipped(audio: Audio, activity: Activity) -> bool:
    """The histogram of amplitudes rises again near the peak; natural speech's only falls.

    Unlike a count of full-scale samples, this survives a change of gain, and often of codec.
    """
    shift, speech = round(SHIFT * audio.rate), np.flatnonzero(activity.speech())
    frames = audio.samples[: (speech[-1] + 2) * shift].reshape(-1, shift)
    sizes = np.abs(frames[speech[:: len(speech) // 6000 + 1] + 1]).ravel()
    peak = float(quantile(sizes, 0.9995))
    counts = np.histogram(sizes, 12, (0, 1.001 * peak))[0] + 0.001 * len(sizes)
    return bool(np.any((counts > 1.8 * np.minimum.accumulate(counts))[6:]))


def _groups(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    """The items that share each key, leaving out those whose key is None."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    groups.pop(None, None)
    return list(groups.values())


def _overlapping_pairs(recordings: Sequence[Recording]) -> Iterator[tuple[int, int]]:
    """The pairs of indices, smaller first, that use some of the same part of one file."""

    def source(index: int) -> Hashable:
        return os.path.realpath(recordings[index].path), recordings[index].member

    for group in _groups(range(len(recordings)), source):
        for i, j in itertools.combinations(group, 2):
            a, b = recordings[i], recordings[j]
            if (a.channel == b.channel or None in (a.channel, b.channel)) and any(
                # Segments cut with a little margin may touch; half of the shorter is no accident.
                min(end, stop) - max(start, begin) >= min(end - start, stop - begin) / 2
                for (start, end), (begin, stop) in itertools.product(_spans(a), _spans(b))
            ):
                yield i, j


def _spans(recording: Recording) -> Sequence[tuple[float, float]]:
    if recording.frames and recording.frames.rows:
        return [recording.frames.rows]
    return recording.intervals or [(0, math.inf)]


def _copies(
    rows: Sequence[Row], recordings: Sequence[Recording], examined: Sequence[_Examined]
) -> Iterator[Finding]:
    """Tie each copy to the first recording that it repeats, by the surest evidence there is."""
    same = _groups(range(len(rows)), lambda i: examined[i].digest)
    prints = {i: p for i, *_ in same if (p := examined[i].fingerprint) is not None}
    index = list(prints)
    evidence = {
        "the same part of one file": _overlapping_pairs(recordings),
        "the same samples": ((group[0], j) for group in same for j in group[1:]),
        "probably the same sound, re-encoded": (
            (index[i], index[j]) for i, j in matching_pairs(list(prints.values()))
        ),
    }
    reported = set()
    for message, pairs in evidence.items():
        for i, j in pairs:
            if (rows[i].list, j) not in reported:
                reported.add((rows[i].list, j))
                kind = "duplicate" if rows[i].list == rows[j].list else "shared-recording"
                yield Finding(kind, message, (rows[i], rows[j]))


def _mixed(kind: str, wording: str, rows: Sequence[Row], values: Sequence) -> Iterator[Finding]:
    """Name the recordings whose value is not the commonest one."""
    groups = sorted(_groups(range(len(rows)), values.__getitem__), key=len, reverse=True)
    for group in groups[1:]:
        odd, usual = (wording.format(values[members[0]]) for members in (group, groups[0]))
        message = f"{len(group)} {odd} among {len(groups[0])} {usual}"
        yield Finding(kind, message, tuple(rows[i] for i in group))


def _speakers_in_several_lists(
    rows: Sequence[Row], recordings: Sequence[Recording]
) -> Iterator[Finding]:
    for group in _groups(range(len(rows)), lambda i: recordings[i].speaker):
        lists = dict.fromkeys(rows[i].list for i in group)
        if len(lists) > 1:
            message = f"speaker {recordings[group[0]].speaker} is in {' and '.join(lists)}"
            yield Finding("shared-speaker", message, tuple(rows[i] for i in group))
