"""Trial lists and keys, in supervox's, Kaldi's, VoxCeleb's and NIST's forms."""

import gzip
import os
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from supervox.compute.files import replacing
from supervox.corpus.tables import Kind, Table, as_text, plain, refuse
from supervox.corpus.text import FilePath, line_error, shown
from supervox.corpus.trial_plan import TrialPlan, resolve_trials
from supervox.errors import SupervoxError, SupervoxWarning

__all__ = ["TrialPlan", "read_trials", "resolve_trials", "write_trials"]

TrialSource = FilePath | pl.DataFrame | Iterable[tuple[Any, ...]]

SYNONYMS = {
    "enrol": "enrol enroll enrolment enrollment enrolid enrollid enrolmentid enrollmentid modelid "
    "model reference ref known file1 path1 utt1 id1 audio1 recording1 wav1 speaker",
    "test": "test testid segmentid segment probe questioned unknown "
    "file2 path2 utt2 id2 audio2 recording2 wav2",
    "side": "side",
    "label": "label targettype istarget target samespeaker same issame truth groundtruth key",
}
_TARGET = "target tgt tar true same samespeaker genuine match mated yes".split()  # noqa: SIM905
_NONTARGET = (  # noqa: SIM905
    "nontarget non imp impostor imposter false different diff differentspeaker nonmatch nonmated no"
).split()
_LABELS = dict.fromkeys([*_TARGET, "t", "y"], True) | dict.fromkeys([*_NONTARGET, "f", "n"], False)
_DIGIT_LABELS = {"1": True, "1.0": True, "+1": True, "0": False, "0.0": False, "-1": False}
_ROWS_PER_WRITE = 1 << 18


def read_trials(source: TrialSource) -> pl.DataFrame:
    """Columns `enrol`, `test`, `label` (if there are labels), `line`, then a key's other columns.

    Tuples are (enrol, test) or (enrol, test, label). NIST's side joins the test id: `segment:b`.
    """
    if isinstance(source, str | os.PathLike):
        name, table = source, Table(source, _KIND)
        if not table.names:
            raise SupervoxError(
                f"{name}: cannot tell its columns apart; start it with the header enrol, test "
                "and, if there are labels, label"
            )
        blocks: Iterable[pl.DataFrame] = table.read()
    else:
        name, blocks = "trials", [_from_memory(source)]
    return gather(name, (typed_trials(name, rows) for rows in blocks))


def write_trials(path: FilePath, trials: pl.DataFrame) -> None:
    """Write `enrol`, `test`, `label` and any other columns as a tab-separated table."""
    texts = [c for c, kind in trials.schema.items() if kind in (pl.String, pl.Categorical, pl.Enum)]
    columns = {c: as_text(c) if c in texts else pl.col(c) for c in trials.columns if c != "line"}
    if trials.schema.get("label") == pl.Boolean:
        columns["label"] = pl.col("label").replace_strict({True: "target", False: "nontarget"})
    write_rows(path, trials, columns, separator="\t", header=True)


def write_rows(
    path: FilePath, rows: pl.DataFrame, columns: dict[str, pl.Expr], *, separator: str, header: bool
) -> None:
    """Write the columns that the expressions make, gzipped if the name ends in `.gz`."""
    zipped = Path(path).suffix.lower() == ".gz"
    with (
        replacing(path) as temporary,
        temporary.open("wb") as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) if zipped else nullcontext(file) as stream,
    ):
        for start in range(0, rows.height or 1, _ROWS_PER_WRITE):
            block = rows.slice(start, _ROWS_PER_WRITE).select(**columns)
            text = block.write_csv(separator=separator, include_header=header and not start)
            stream.write(text.encode())


def typed_trials(name: FilePath, rows: pl.DataFrame) -> pl.DataFrame:
    """A block of a table with its ids as categories and its labels as truth values."""
    ids = [column for column in ("enrol", "test") if column in rows.columns]
    for column in ids:
        refuse(name, rows, pl.col(column).is_null(), f"the {column} id is missing")
    if ids and "side" in rows.columns:
        side = pl.col("side").str.to_lowercase().replace({"1": "a", "2": "b"})
        refuse(name, rows, ~side.is_in(["a", "b"]), "the side {} is neither a nor b", "side")
        test = pl.concat_str("test", side, separator=":", ignore_nulls=True)
        rows = rows.with_columns(test).drop("side")
    if rows.schema.get("label", pl.Boolean) != pl.Boolean:
        words = rows["label"].drop_nulls().unique()
        meanings = {word: _DIGIT_LABELS.get(word, _LABELS.get(plain(word))) for word in words}
        unknown = pl.col("label").is_in([word for word in words if meanings[word] is None])
        refuse(name, rows, unknown, "the label {} is neither target nor nontarget", "label")
        is_target = pl.col("label").is_in([word for word in words if meanings[word]])
        rows = rows.with_columns(is_target)
    first = [column for column in (*ids, "label", "line") if column in rows.columns]
    return rows.with_columns(pl.col(ids).cast(pl.Categorical)).select(*first, pl.exclude(first))


def gather(name: FilePath, blocks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The blocks as one table, with no trial twice, and a label on every trial or on none."""
    trials = pl.concat(blocks, rechunk=False)
    if trials.is_empty():
        raise SupervoxError(f"{name}: holds no trials")
    if "label" in trials.columns:
        if trials["label"].null_count() == trials.height:
            trials = trials.drop("label")
        else:
            refuse(name, trials, pl.col("label").is_null(), "the label is missing")
    return _without_repeats(name, trials) if "enrol" in trials.columns else trials


def _without_repeats(name: FilePath, trials: pl.DataFrame) -> pl.DataFrame:
    codes = pair_codes(trials)
    ordered = np.sort(codes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not repeated.size:
        return trials
    first, again = trials[np.flatnonzero(codes == repeated[0])[:2]].to_dicts()
    # Lists drawn at random from VoxCeleb may repeat a row, and are not their users' to mend.
    if re.match(r"id\d{5}[/-]", again["enrol"]):
        distinct = trials.unique(trials.drop("line").columns, keep="first", maintain_order=True)
        if dropped := trials.height - distinct.height:
            message = f"{name}: left out {dropped} repeated trial(s), as on line {again['line']}"
            warnings.warn(message, SupervoxWarning, stacklevel=2)
            return _without_repeats(name, distinct)
    trial = f"{shown(again['enrol'])} against {shown(again['test'])}"
    problem = f"the trial {trial} is already on line {first['line']}; keep one of them"
    raise line_error(name, again["line"], problem)


def pair_codes(trials: pl.DataFrame) -> np.ndarray:
    """One integer for each pair of ids; tables that are alive together share the numbering."""
    codes = trials["enrol"].to_physical().to_numpy().astype(np.uint64)
    codes <<= 32
    codes |= trials["test"].to_physical().to_numpy()
    return codes


def mostly(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    """Most cells decide what a column is, so that a stray one gets an error with its line."""
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def guess_columns(columns: list[tuple[str, ...]]) -> list[str] | None:
    """Name columns that have no header: two ids, and a label, a gender or a side among them."""
    if len(columns) == 2:
        return None if any(map(is_label_words, columns)) else ["enrol", "test"]
    if len(columns) != 3:
        return None
    labels = [is_label_words(cells) for cells in columns]
    if not any(labels):
        labels = [mostly(cells, _DIGIT_LABELS.__contains__) for cells in columns]
    if labels == [True, False, False]:
        return ["label", "enrol", "test"]
    if labels == [False, False, True]:
        return ["enrol", "test", "label"]
    if mostly(columns[1], re.compile("[mfMF]").fullmatch):
        return ["enrol", "gender", "test"]
    if mostly(columns[2], re.compile("[abAB]").fullmatch):
        return ["enrol", "test", "side"]
    return None


def is_label_words(cells: Sequence[str]) -> bool:
    """Whether a column holds words such as `target`."""
    return mostly(cells, lambda cell: plain(cell) in (*_TARGET, *_NONTARGET, "spoof"))


def _from_memory(source: pl.DataFrame | Iterable[tuple[Any, ...]]) -> pl.DataFrame:
    if not isinstance(source, pl.DataFrame):
        rows = list(source)
        if {len(row) if isinstance(row, tuple | list) else 0 for row in rows} not in ({2}, {3}):
            raise SupervoxError("trials: give (enrol, test) pairs, or all (enrol, test, label)")
        columns = zip(("enrol", "test", "label"), zip(*rows, strict=True), strict=False)
        source = pl.DataFrame({name: [str(cell) for cell in cells] for name, cells in columns})
    if not {"enrol", "test"} <= set(source.columns):
        raise SupervoxError("trials: the table needs the columns enrol and test")
    ready = {"enrol": pl.Categorical(), "test": pl.Categorical(), "label": pl.Boolean()}
    others = [c for c in source.columns if c in ready and source.schema[c] != ready[c]]
    source = source.with_columns(pl.col(others).cast(pl.String))
    return source if "line" in source.columns else source.with_row_index("line", 1)


_KIND = Kind(SYNONYMS, headers=({"enrol", "test"},), guess=guess_columns)
