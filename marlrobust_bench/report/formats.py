"""Rows as text. Whatever a record says stays text: it is never markup or a formula."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from marlrobust_bench.report.rows import Row

NUMERIC = ("seeds", "clean", "score", "muted", "links", "certified", "alarms", "idle", "pool", "cars", "minutes")
APART = "Rows with a note differ in settings or versions, or repeat a seed, and are never averaged with others."


class Board(NamedTuple):
    title: str
    columns: list[str]
    cells: list[list[str]]


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _cells(row: Row) -> dict[str, str]:
    return {
        "attack": row.attack,
        "defense": row.defense,
        "team": f"{row.comm}/{row.backbone}",
        "seeds": str(row.seeds),
        "clean": f"{row.clean_score:.1f}",
        "score": f"{row.score:.1f}" + ("" if row.score_interval is None else f" ± {row.score_interval:.1f}"),
        "muted": "" if row.comm == "silent" else f"{row.muted_score:.1f}",
        "links": "" if row.comm == "silent" else _percent(row.open_links),
        "certified": _percent(row.certified),
        "alarms": _percent(row.false_alarms),
        "idle": "" if row.idle_score is None else f"{row.idle_score:.1f}",
        "pool": "" if row.pool_score is None else f"{row.pool_score:.1f}",
        "by slot": " ".join("-" if score is None else f"{score:.0f}" for score in row.slot_scores),
        "cars": "" if row.throughput is None else f"{row.throughput:.1f} of {row.reference_throughput:.1f}",
        "minutes": f"{row.train_seconds / 60:.1f}",
        "flags": ", ".join(row.flags),
        "note": row.note,
    }


def _boards(rows: Sequence[Row]) -> Iterator[Board]:
    """One table for each task and budget, without the columns that it leaves empty."""
    for (task, budget, unit, unranked), group in groupby(rows, attrgetter("task", "budget", "score_unit", "unranked")):
        lines = [_cells(row) for row in group]
        columns = [column for column in lines[0] if any(line[column] for line in lines)]
        remark = "a check, not a result" if budget == "smoke" else unranked and f"unranked: {unranked}"
        title = f"{task}, {budget} budget, {unit}" + (f" ({remark})" if remark else "")
        yield Board(_printable(title), columns, [[_printable(line[column]) for column in columns] for line in lines])


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _legend(rows: Sequence[Row]) -> list[str]:
    legend = ["Scores without attack (clean) and under the attack's strongest form (score); minutes of training."]
    if any(row.comm != "silent" for row in rows):
        legend.append("Muted is the score with all links cut; links are those in use without attack.")
    if any(row.certified is not None for row in rows):
        legend.append("Certified are the agents' steps under attack at which a subset without forgers backed the vote.")
    if any(row.false_alarms is not None for row in rows):
        legend.append("Alarms are the honest messages that the filter replaced without attack.")
    if any(row.pool_score is not None for row in rows):
        legend.append("Idle and pool are the scores beside idle teammates and beside the held-out pool.")
    if any(row.slot_scores for row in rows):
        legend.append("By slot splits the score by which teammate was replaced.")
    if any(row.score_interval is not None for row in rows):
        legend.append("Intervals are 95%, over training seeds.")
    if any(row.throughput is not None for row in rows):
        legend.append("Cars are those that got through under attack, of those that always-gas gets through.")
    return legend + [APART] * any(row.note for row in rows)


def as_table(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    console = Console(file=text, width=1000, color_system=None)  # wide, so that no cell is ever cut short
    for board in _boards(rows):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for column in board.columns:
            table.add_column(column, justify="right" if column in NUMERIC else "left")
        for line in board.cells:
            table.add_row(*map(Text, line))
        console.print(Text(board.title), table, "", sep="\n")
    return "".join(f"{line.rstrip()}\n" for line in [*text.getvalue().splitlines(), *_legend(rows)])


def as_markdown(rows: Sequence[Row]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)

    lines = []
    for board in _boards(rows):
        rule = ["--:" if column in NUMERIC else "---" for column in board.columns]
        table = [f"| {' | '.join(map(escaped, line))} |" for line in (board.columns, rule, *board.cells)]
        lines += [f"### {escaped(board.title)}", "", *table, ""]
    return "\n".join([*lines, *_legend(rows), ""])


def as_csv(rows: Sequence[Row]) -> str:
    def inert(value: Any) -> Any:
        value = " ".join(map(str, value)) if isinstance(value, list) else value
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(Row.model_fields)
    writer.writerows(map(inert, row.model_dump().values()) for row in rows)
    return text.getvalue()


def as_json(rows: Sequence[Row]) -> str:
    return json.dumps([row.model_dump() for row in rows], indent=1) + "\n"


FORMATS: dict[str, Callable[[Sequence[Row]], str]] = {
    "table": as_table,
    "markdown": as_markdown,
    "csv": as_csv,
    "json": as_json,
}
