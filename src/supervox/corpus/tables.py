"""Tables as people and programs save them, a block of rows at a time, with line numbers."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import polars as pl

from supervox.corpus.text import FilePath, line_error, read_blocks, shown
from supervox.errors import SupervoxError

_SEPARATORS = "\t;, "
_HEADER_LINES = 50  # how far down a header may be
_SAMPLE_LINES = 2000
_DECIMAL_COMMA = re.compile(r"(?![-+−]?[1-9]\d{0,2},\d{3}$)[-+−]?[\d.\s]*\d,\d+([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Kind:
    """What to look for in one kind of table."""

    synonyms: Mapping[str, str]  # each column's names, as `plain` gives them, the best first
    headers: tuple[set[str], ...]  # a header names every column of one of these sets
    numbers: tuple[str, ...] = ()
    # Names the columns of a table without a header from their cells, if it can; "" drops one.
    guess: Callable[[list[tuple[str, ...]]], list[str] | None] = field(default=lambda _: None)


class Table:
    """A text file whose columns are `names`; that is empty if it is no table of this kind."""

    def __init__(self, path: FilePath, kind: Kind) -> None:
        self.path, self.kind = path, kind
        if Path(path).suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise SupervoxError(f"{path}: is a workbook; save the sheet as CSV")
        blocks = read_blocks(path)
        head = next(blocks, "")
        self.blocks = chain([head], blocks)
        self._sample = head.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
        if not any(line.strip() for line in self._sample):
            raise SupervoxError(f"{path}: is empty")
        self._separator, self._skipped, self.names = self._find_header()
        self.has_header = bool(self.names)
        if not self.has_header:
            self._separator, self._skipped, self.names = self._guess_columns()

    def read(self) -> Iterator[pl.DataFrame]:
        """Blocks of rows: `line`, then the named columns as trimmed text, null where empty."""
        cells = [f"{position}" for position in range(len(self.names) + 1)]  # one to catch strays
        named = {cell: name for cell, name in zip(cells, self.names, strict=False) if name}
        decimal_comma, line = self._has_decimal_commas(), 1
        for text in self.blocks:
            if line == 1:
                text = text.split("\n", self._skipped)[-1]
                line += self._skipped
            rows = self._split(text, line, cells)
            line += text.count("\n")
            rows = rows.with_columns(pl.col(cells).str.strip_chars().replace("", None))
            problem = f"has more than {len(self.names)} cells; quote a cell that holds a separator"
            refuse(self.path, rows, pl.col(cells[-1]).is_not_null(), problem)
            rows = rows.select("line", *(pl.col(cell).alias(name) for cell, name in named.items()))
            rows = rows.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
            if not text.isascii():  # as `text.composed`; paths keep the file system's spelling
                names = pl.exclude("line", "path", "intervals")
                rows = rows.with_columns(names.str.normalize("NFC").str.replace_all("\xa0", " "))
            if self.has_header and "'" in text:
                rows = rows.with_columns(pl.exclude("line").str.replace(r"^'('*[=+@-])", "$1"))
            if decimal_comma or "," in text or not text.isascii():
                numbers = (name for name in self.kind.numbers if name in self.names)
                rows = rows.with_columns(_pointed(name, decimal_comma) for name in numbers)
            yield rows

    def _find_header(self) -> tuple[str, int, list[str]]:
        """The header is the row that names the most known columns."""
        best, most = ("", 0, [""]), 0
        for number, line in enumerate(self._sample[:_HEADER_LINES], 1):
            for separator in _SEPARATORS:
                names = self._named(_cells(line.removeprefix("#"), separator))
                known = set(names) & set(self.kind.synonyms)
                is_whole = any(needed <= known for needed in self.kind.headers)
                if len(known) > most and is_whole and not self._is_data(line, separator):
                    best, most = (separator, number, names), len(known)
        if not most:
            return "", 0, []
        separator, number, names = best
        for name, count in Counter(names).items():
            if name and count > 1:
                raise line_error(self.path, number, f"two columns are named {shown(name)}")
        for above, line in enumerate(self._sample[: number - 1], 1):
            filled = sum(map(bool, _cells(line, separator)))
            if filled == len(names) > 1 and re.search(r"\d", line) and not line.startswith("#"):
                problem = f"looks like data, but the header is below it, on line {number}"
                raise line_error(self.path, above, f"{problem}; put the header first")
        return best

    def _is_data(self, line: str, separator: str) -> bool:
        """`utt1 utt2 target` is a trial, not a header, among rows like `utt1 utt3 nontarget`."""

        def shapes(row: str) -> set[str]:
            return {re.sub(r"[-\d.]*\d", "0", cell) for cell in _cells(row, separator)}

        others = (shapes(row) for row in self._sample[:_HEADER_LINES] if row != line)
        return shapes(line) <= {"target", "nontarget", "0"}.union(*others)

    def _named(self, titles: list[str]) -> list[str]:
        words, names = [plain(title) for title in titles], {}
        for name, synonyms in self.kind.synonyms.items():
            free = (s for s in synonyms.split() if s in words and s not in names)
            if synonym := next(free, None):
                names[synonym] = name
        reserved = {"line", *self.kind.synonyms}
        others = [re.sub(r"^[*^]", "_", t) + "_" * (t in reserved) for t in titles]  # no patterns
        return [names.get(word, other) for word, other in zip(words, others, strict=True)]

    def _guess_columns(self) -> tuple[str, int, list[str]]:
        comments = next((n for n, line in enumerate(self._sample) if line[:1] != "#"), 0)
        for separator in _SEPARATORS:
            rows = [[c for c in _cells(line, separator) if c] for line in self._sample[comments:]]
            for width, _ in Counter(len(row) for row in rows if row).most_common(1):
                columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
                if names := self.kind.guess(columns):
                    return separator, comments, names
        return "", 0, []

    def _has_decimal_commas(self) -> bool:
        """`1,234` settles nothing, unless semicolons separate the cells; `1,5` does."""
        rows = (_cells(line, self._separator) for line in self._sample[self._skipped :])
        pairs = (pair for row in rows for pair in zip(self.names, row, strict=False))
        numbers = [cell for name, cell in pairs if name in self.kind.numbers]
        return any(map(_DECIMAL_COMMA.fullmatch, numbers)) or (
            self._separator == ";" and "," in "".join(numbers) and "." not in "".join(numbers)
        )

    def _split(self, text: str, first_line: int, cells: list[str]) -> pl.DataFrame:
        if self._separator == " " and pl.Series([text]).str.contains(r"\t|  |\n |^ ").item():
            text = pl.Series([text]).str.replace_all(r"(?m)^[ \t]+|([ \t])[ \t]*", "$1").item()
            text = text.replace("\t", " ")
        schema = dict.fromkeys(cells, pl.String)
        if '"' not in text:
            rows = pl.read_csv(
                f"\n{text}".encode(),  # the blank line keeps Polars from taking text for zlib
                has_header=False,
                separator=self._separator,
                quote_char=None,
                schema=schema,
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
            )
            return rows.slice(1).with_row_index("line", first_line)
        # Quoted cells may span lines, which only the csv module counts.
        reader = csv.reader(
            io.StringIO(text),
            delimiter=self._separator,
            skipinitialspace=self._separator != " ",
            strict=True,
        )
        quoted, line = [], first_line
        try:
            for row in reader:
                quoted.append([line, *(row + [""] * len(cells))[: len(cells)]])
                line = first_line + reader.line_num
        except csv.Error as error:
            raise line_error(self.path, line, "a quotation mark is unmatched") from error
        return pl.DataFrame(quoted, {"line": pl.UInt32, **schema}, orient="row")


def plain(word: str) -> str:
    """A title or keyword without its case, punctuation or unit of seconds."""
    word = unicodedata.normalize("NFKC", word).casefold()
    return re.sub(r"[\W_]+(s|secs?|seconds)\W*$|[\W_]", "", word)


def refuse(path: FilePath, rows: pl.DataFrame, bad: pl.Expr, problem: str, *columns: str) -> None:
    """Raise at the first bad row; the values of `columns` fill the braces of `problem`."""
    if rows.select(bad.any()).item():
        row = rows.filter(bad).row(0, named=True)
        values = (shown("" if row[column] is None else row[column]) for column in columns)
        raise line_error(path, row["line"], problem.format(*values))


def as_text(column: str) -> pl.Expr:
    """Put an apostrophe before what a spreadsheet would run; `Table.read` takes it off again."""
    return pl.col(column).cast(pl.String).str.replace(r"^('*[=+@-])", "'$1")


def _cells(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    line = " ".join(line.split()) if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "))
    return [cell.strip() for cell in cells]


def _pointed(name: str, decimal_comma: bool) -> pl.Expr:
    """Numbers with a decimal point and no grouping. What is unclear keeps a comma, so it fails."""
    text = pl.col(name).str.normalize("NFKC").str.replace_all("−", "-")
    group, point = ("[. ]", ",") if decimal_comma else ("[, ]", r"\.")
    grouped = rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+"
    is_grouped = text.str.contains(rf"{grouped}{point}\d+$")
    text = pl.when(is_grouped).then(text.str.replace_all(group, "")).otherwise(text)
    if decimal_comma:
        unclear = pl.col(name).str.contains(f"{grouped}$")
        text = text.str.replace(",", ".")
        text = pl.when(unclear).then(text + " (among decimal commas)").otherwise(text)
    return text.alias(name)
