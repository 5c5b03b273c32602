"""How the figures of a comparison are headed and rounded, on the page and in the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from supervox.evaluation.bootstrap import miss_key
from supervox.evaluation.comparison import Comparison, Row
from supervox.scoring.costs import Costs


@dataclass(frozen=True, slots=True)
class Column:
    key: str
    heading: str
    scale: float = 1
    decimals: int = 3
    needs_llr: bool = False

    def value(self, row: Row, sign: str = "") -> str:
        return f"{row[self.key] * self.scale:{sign}.{self.decimals}f}"

    def interval(self, row: Row, sign: str = "") -> str:
        ends = row.get(f"{self.key}_low"), row.get(f"{self.key}_high")
        if None in ends:
            return ""
        return f"[{', '.join(self.value({self.key: end}, sign) for end in ends)}]"

    def is_clear(self, row: Row) -> bool:
        """Whether the interval of a difference leaves out zero."""
        return bool(self.interval(row)) and row[f"{self.key}_low"] * row[f"{self.key}_high"] > 0


def columns(false_accepts: Sequence[float]) -> list[Column]:
    return [
        Column("eer", "EER (%)", 100, 2),
        Column("min_dcf", "minDCF"),
        Column("min_dcf_raw", "minDCF, unnormalised", decimals=4),
        *(
            Column(miss_key(rate), f"Miss (%) at {100 * rate:g}% FA", 100, 1)
            for rate in false_accepts
        ),
        Column("act_dcf", "Actual DCF", needs_llr=True),
        Column("cllr", "Cllr", needs_llr=True),
        Column("min_cllr", "minCllr"),
    ]


def describe_costs(costs: Sequence[Costs]) -> str:
    text = " and ".join(map(str, costs))
    return f"{text}, averaged" if len(costs) > 1 else text


def as_text(comparison: Comparison) -> str:
    """A block of lines for each system, then each one's difference from the first."""
    shown, costs = columns(comparison.false_accepts), describe_costs(comparison.costs)

    def line(column: Column, row: Row, sign: str = "") -> str:
        mark = " *" if column.needs_llr else ""
        text = f"  {column.heading + mark:<24}{column.value(row, sign):>9}"
        return f"{text}  {column.interval(row, sign)}".rstrip()

    lines = []
    for row in comparison.rows():
        counts = f"{row['targets']:,} target and {row['nontargets']:,} non-target trials"
        lines += [f"{row['system']}: {counts}", *(line(column, row) for column in shown), ""]
    for row in comparison.differences(comparison.systems[0].name):
        if row["eer_low"] is not None:
            lines.append(f"{row['system']} minus {row['baseline']}, paired:")
            lines += [*(line(column, row, "+") for column in shown[:2]), ""]
    lines.append(f"EER is on the convex hull. DCF is normalised; {costs}.")
    if any(row["eer_low"] is not None for row in comparison.rows()):
        lines.append("Brackets hold 95% intervals from resampling speakers.")
    elif comparison.systems[0].overall.speakers is None:
        lines.append("Confidence intervals need each recording's speaker, from --recordings.")
    lines.append("* Meaningful only if the scores are natural-log likelihood ratios.")
    return "\n".join(lines)
