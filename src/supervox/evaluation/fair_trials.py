"""Trial lists that do not flatter a system."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from supervox.corpus.recording import Recording
from supervox.errors import SupervoxError

Indices = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class FairTrials:
    table: pl.DataFrame  # enrol, test, label
    caveats: list[str]  # what the list of recordings did not allow to be guaranteed


def make_trials(
    recordings: Sequence[Recording],
    *,
    targets: int = 20_000,
    nontargets: int = 200_000,
    seed: int = 0,
    name: str = "the list",
) -> FairTrials:
    """Every fair pair of recordings once, or a seeded sample of at most so many of each kind.

    A target spans two sessions, so that a shared microphone cannot pass for a shared voice, and a
    non-target never spans two known genders.
    """
    known = _by_gender_speaker_and_session(recordings, name)
    random = np.random.default_rng(seed)
    speaker_end = _ends(known, "speaker")
    same = _sample_pairs(
        _ends(known, "speaker", "visit"), speaker_end, speaker_end, targets, random
    )
    # Speakers of unknown gender come first, and may meet everyone after them.
    gender_end = np.where(known["gender"].is_null(), len(known), _ends(known, "gender"))
    different = _sample_pairs(
        speaker_end, gender_end, np.zeros_like(gender_end), nontargets, random
    )
    if not same.size:
        raise SupervoxError(
            f"{name}: no speaker has recordings from two sessions, so there is no fair target "
            "trial; add a second session of some speakers"
        )
    if not different.size:
        raise SupervoxError(
            f"{name}: no two speakers are of the same gender, so there is no fair non-target "
            "trial; add speakers"
        )

    enrol, test = random.permuted(np.hstack([same, different]), axis=0)
    labels = np.arange(len(enrol)) < same.shape[1]
    table = pl.DataFrame({"enrol": known["id"][enrol], "test": known["id"][test], "label": labels})

    def lacking(column: str, pairs: Indices) -> int:
        return int(known[column].is_null().to_numpy()[pairs].any(0).sum())

    speakers = known["speaker"].n_unique()
    caveats = {
        "recordings have no speaker and were left out": len(recordings) - len(known),
        "target trials have a recording with no session, so both sides may share one, which makes "
        "error rates look too low; give each recording a session": lacking("session", same),
        "non-target trials have a speaker of unknown gender, so they may pair a man with a woman, "
        "which makes error rates look too low; add a gender column": lacking("gender", different),
        f"of {speakers:,} speakers are in no target trial, which takes two sessions": (
            speakers - known["speaker"][same[0]].n_unique()
        ),
    }
    return FairTrials(
        table.sort("enrol", "test"),
        [f"{count:,} {text}" for text, count in caveats.items() if count],
    )


def _by_gender_speaker_and_session(recordings: Sequence[Recording], name: str) -> pl.DataFrame:
    known = pl.DataFrame(
        [
            (r.id, r.speaker, r.gender, r.session, f"{r.path}:{r.member}")
            for r in recordings
            if r.speaker
        ],
        dict.fromkeys(("id", "speaker", "gender", "session", "path"), pl.String),
        orient="row",
    )
    if known.is_empty():
        raise SupervoxError(
            f"{name}: no recording has a speaker; add a speaker column, or use a folder for each"
        )
    both = known.filter(pl.col("gender").drop_nulls().n_unique().over("speaker") > 1)
    if len(both):
        raise SupervoxError(
            f"{name}: speaker {both['speaker'][0]!r} is listed as both f and m; give one gender"
        )
    return known.with_columns(
        pl.col("gender").max().over("speaker"),
        visit=pl.coalesce("session", "path"),  # pieces of one file are surely of one session
    ).sort("gender", "speaker", "visit", "id")


def _ends(table: pl.DataFrame, *columns: str) -> Indices:
    """For each row, where its run of equal values in these columns ends."""
    ends = table.with_row_index().select(pl.col("index").max().over(*columns) + 1)
    return ends.to_series().to_numpy().astype(np.int64)


def _sample_pairs(
    start: Indices, stop: Indices, group: Indices, limit: int, random: np.random.Generator
) -> Indices:
    """At most `limit` pairs (i, j) with start[i] ≤ j < stop[i], shared evenly among the groups.

    The pairs are numbered, never listed: a million recordings have half a trillion.
    """
    before = np.r_[0, np.cumsum(stop - start)]
    bounds = before[np.r_[0, np.flatnonzero(np.diff(group)) + 1, len(group)]]
    sizes = np.diff(bounds)
    chosen = []
    # Small groups choose first, and leave what they cannot use to the rest.
    for done, index in enumerate(np.lexsort((random.random(len(sizes)), sizes))):
        share = min(sizes[index], limit // (len(sizes) - done))
        chosen.append(bounds[index] + random.choice(sizes[index], share, replace=False))
        limit -= share
    numbers = np.concatenate(chosen)
    first = np.searchsorted(before, numbers, "right") - 1
    return np.stack([first, start[first] + numbers - before[first]])
