"""Score files, in supervox's, Kaldi's, VoxSRC's and NIST's forms."""

import os
import re
import warnings
from collections.abc import Iterator
from typing import Literal

import numpy as np
import polars as pl

from supervox.corpus import trials
from supervox.corpus.tables import Kind, Table, refuse
from supervox.corpus.text import FilePath, shown
from supervox.corpus.trial_plan import split_side, without_suffix
from supervox.errors import SupervoxError, SupervoxWarning

Form = Literal["supervox", "kaldi", "voxsrc", "nist"]

_FRACTION = re.compile(r"[-+−]?(\d*[.,]\d+(e[-+]?\d+)?|\d+\.?e[-+]\d+|nan|inf\w*)", re.IGNORECASE)
_NUMBER = re.compile(rf"{_FRACTION.pattern}|[-+−]?\d+\.?", re.IGNORECASE)


def read_scores(path: FilePath, *, key: FilePath | pl.DataFrame | None = None) -> pl.DataFrame:
    """Columns `enrol`, `test`, `score`, then `label` and others where the file or key has them.

    Rows keep the file's order. A file of labels and scores alone gives no `enrol` or `test`.
    """
    table = Table(path, _KIND)
    if not table.names:
        raise SupervoxError(
            f"{path}: cannot tell its columns apart; start it with the header enrol, test, score "
            "and, if there are labels, label"
        )
    scores = trials.gather(path, _typed_blocks(table))
    if key is not None:
        key_name = key if isinstance(key, str | os.PathLike) else "the key"
        scores = _with_key(path, scores, key_name, trials.read_trials(key))
    first = [column for column in ("enrol", "test", "score", "label") if column in scores.columns]
    return scores.select(*first, pl.exclude(*first, "line"))


def write_scores(path: FilePath, scores: pl.DataFrame, *, form: Form = "supervox") -> None:
    """Write scores in the order given, gzipped if the name ends in `.gz`."""
    if not scores["score"].is_finite().fill_null(False).all():
        raise SupervoxError(f"{path}: not written, because a score is not a finite number")
    enrol, test, score = (pl.col(column) for column in ("enrol", "test", "score"))
    if form == "supervox":
        present = (c for c in ("enrol", "test", "score", "label") if c in scores.columns)
        trials.write_trials(path, scores.select(present))
    elif form == "nist":
        side = test.cast(pl.String).str.extract(r".:([abAB])$").str.to_lowercase().fill_null("a")
        segment = test.cast(pl.String).str.replace(r"(.):[abAB]$", "$1")
        columns = {"modelid": enrol, "segmentid": segment, "side": side, "LLR": score}
        trials.write_rows(path, scores, columns, separator="\t", header=True)
    elif form in ("kaldi", "voxsrc"):
        for name in (*scores["enrol"].unique(), *scores["test"].unique()):
            if re.search(r'[\s"]', name):
                raise SupervoxError(
                    f"{path}: the {form} form cannot hold the id {shown(name)}, which has a space "
                    "or a quotation mark; write the supervox form"
                )
        order = ("enrol", "test", "score") if form == "kaldi" else ("score", "enrol", "test")
        trials.write_rows(path, scores, {c: pl.col(c) for c in order}, separator=" ", header=False)
    else:
        raise SupervoxError(f"no score form is named {form!r}; use supervox, kaldi, voxsrc or nist")


def _typed_blocks(table: Table) -> Iterator[pl.DataFrame]:
    spoofed, value = 0, pl.col("score").cast(pl.Float64, strict=False)
    for rows in table.read():
        if "label" in rows.columns:
            kept = rows.filter(pl.col("label").ne_missing("spoof"))
            spoofed, rows = spoofed + rows.height - kept.height, kept
        if not {"enrol", "test"} <= set(rows.columns):
            rows = rows.drop("enrol", "test", strict=False)
        refuse(table.path, rows, pl.col("score").is_null(), "the score is missing")
        problem = "the score {} is not a finite number; write it like -1234.5"
        refuse(table.path, rows, ~value.is_finite().fill_null(False), problem, "score")
        yield trials.typed_trials(table.path, rows.with_columns(value))
    if spoofed:
        message = f"{table.path}: left out {spoofed} trial(s) labelled spoof"
        warnings.warn(message, SupervoxWarning, stacklevel=2)


def _with_key(
    path: FilePath, scores: pl.DataFrame, key_name: FilePath, key: pl.DataFrame
) -> pl.DataFrame:
    if "enrol" not in scores.columns:
        raise SupervoxError(f"{path}: has no ids to match with {key_name}; leave the key out")
    rows = _key_rows(scores, key)
    if (rows < 0).any():  # the two may spell extensions and sides differently
        loose = _key_rows(_loosely(scores), _loosely(key))
        rows = loose if np.bincount(loose[loose >= 0]).max(initial=0) == 1 else rows
    unscored = np.ones(key.height, bool)
    unscored[rows[rows >= 0]] = False
    for name, table, bad, fault, other in (
        (path, scores, rows < 0, "is not in", key_name),
        (key_name, key, unscored, "has no score in", path),
    ):
        other = str(other).replace("{", "{{").replace("}", "}}")
        problem = f"the trial {{}} against {{}} {fault} {other} ({bad.sum()} such in all)"
        refuse(name, table, pl.lit(pl.Series(bad)), problem, "enrol", "test")
    known = key.drop("enrol", "test", "line", "score", strict=False)
    known = known[rows] if known.width else known
    if "label" in scores.columns and "label" in known.columns:
        problem = "the label of {} against {} differs from the key's; mend one of them"
        refuse(path, scores, pl.col("label") != known["label"], problem, "enrol", "test")
    return scores.with_columns(known.get_columns())


def _key_rows(scores: pl.DataFrame, key: pl.DataFrame) -> np.ndarray:
    """For each score, the one row of the key with the same ids, or -1."""
    wanted, codes = trials.pair_codes(scores), trials.pair_codes(key)
    if np.array_equal(wanted, codes):
        return np.arange(len(codes))
    order, wanted_order = np.argsort(codes), np.argsort(wanted)
    codes.sort()
    wanted.sort()  # searching in order stays in the processor's cache
    places = np.searchsorted(codes, wanted).clip(max=len(codes) - 1)
    rows = np.empty_like(places)
    rows[wanted_order] = np.where(codes[places] == wanted, order[places], -1)
    return rows


def _loosely(table: pl.DataFrame) -> pl.DataFrame:
    """The ids without audio extensions, and with a side only where it is b."""

    def loose(name: str) -> str:
        segment, side = split_side(name)
        return without_suffix(segment) + (":b" if side == "b" else "")

    return table.select(
        pl.col(column).replace_strict(
            {name: loose(name) for name in table[column].unique()}, return_dtype=pl.Categorical
        )
        for column in ("enrol", "test")
    )


def _guess_columns(columns: list[tuple[str, ...]]) -> list[str] | None:
    if len(columns) in (8, 9) and trials.mostly(columns[-2], re.compile("[tfTF]").fullmatch):
        side = ["side"] if len(columns) == 9 else []  # NIST's results, 2004 to 2008
        return ["", "", "", "gender", "enrol", "test", *side, "", "score"]
    for pattern in (_FRACTION, _NUMBER):
        places = [n for n, cells in enumerate(columns) if trials.mostly(cells, pattern.fullmatch)]
        if places:
            break
    if len(places) != 1:
        return None
    rest = columns[: places[0]] + columns[places[0] + 1 :]
    words = [trials.is_label_words(cells) for cells in rest]
    if words == [False, True]:  # ASVspoof's
        names: list[str] | None = ["origin", "label"]
    elif words == [True] or (len(rest) == 1 and set(rest[0]) <= {"0", "1", "-1"}):
        names = ["label"]
    else:
        names = trials.guess_columns(rest)
    return names and [*names[: places[0]], "score", *names[places[0] :]]


_KIND = Kind(
    {**trials.SYNONYMS, "score": "score scores llr loglr loglikelihoodratio similarity"},
    headers=({"enrol", "test", "score"}, {"label", "score"}),
    numbers=("score",),
    guess=_guess_columns,
)
