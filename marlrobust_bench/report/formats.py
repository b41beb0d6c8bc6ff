"""A report as text. Whatever a record says stays text: it is never markup or a formula."""

import csv
import io
import json
import re
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from rich.cells import cell_len

from marlrobust_bench.report.latex import as_latex
from marlrobust_bench.report.marl_eval import as_marl_eval
from marlrobust_bench.report.rows import Row
from marlrobust_bench.report.tables import WORDS, Report, Table, printable, row_tables


def _aligned(table: Table) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(table.columns, *table.cells, strict=True)]

    def line(cells: list[str]) -> str:
        padded = (
            cell + " " * (width - cell_len(cell)) if name in WORDS else " " * (width - cell_len(cell)) + cell
            for name, width, cell in zip(table.columns, widths, cells, strict=True)
        )
        return "  ".join(padded).rstrip()

    return [line(table.columns), "─" * (sum(widths) + 2 * len(widths) - 2), *map(line, table.cells)]


def as_table(report: Report) -> str:
    tables = [*report.board_tables(), *row_tables(report.rows)]
    lines = [line for table in tables for line in (table.title, *_aligned(table), *table.remarks, "")]
    return "\n".join([*lines, *report.legend(tables), ""])


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.)", r"\\\1", text)


def markdown_grid(table: Table) -> list[str]:
    rule = ["---" if column in WORDS else "--:" for column in table.columns]
    return [f"| {' | '.join(map(_escaped, line))} |" for line in (table.columns, rule, *table.cells)]


def as_markdown(report: Report) -> str:
    tables, lines = [*report.board_tables(), *row_tables(report.rows)], []
    for table in tables:
        lines += [f"### {_escaped(table.title)}", "", *markdown_grid(table), ""]
        lines += [_escaped(" ".join(table.remarks)), ""] * bool(table.remarks)
    return "\n".join([*lines, *map(_escaped, report.legend(tables)), ""])


def as_html(report: Report) -> str:
    from jinja2 import Environment

    page = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True).from_string(
        files(__package__).joinpath("page.html").read_text("utf-8")
    )
    boards, details = report.board_tables(), list(row_tables(report.rows))
    return page.render(boards=boards, details=details, legend=report.legend([*boards, *details]), words=WORDS)


def as_csv(report: Report) -> str:
    def inert(value: Any) -> Any:
        if not isinstance(value, str | list):
            return value
        text = printable(" ".join(map(str, value)) if isinstance(value, list) else value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(Row.model_fields)
    writer.writerows(map(inert, row.model_dump().values()) for row in report.rows)
    return text.getvalue()


def as_json(report: Report) -> str:
    return json.dumps([row.model_dump() for row in report.rows], indent=1) + "\n"


FORMATS: dict[str, Callable[[Report], str]] = {
    "table": as_table,
    "markdown": as_markdown,
    "csv": as_csv,
    "json": as_json,
    "latex": as_latex,
    "html": as_html,
    "marl-eval": as_marl_eval,
}
SUFFIXES = {".md": "markdown", ".csv": "csv", ".json": "json", ".tex": "latex", ".html": "html"}
