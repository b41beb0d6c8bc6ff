"""Every text that follows from the records."""

import re
from functools import partial
from operator import attrgetter, methodcaller
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from leaderboards.tools import measures
from marlrobust_bench import make_report
from marlrobust_bench.catalog import ranked_attacks
from marlrobust_bench.catalog.ranked_cells import LEFT_OUT
from marlrobust_bench.report.formats import markdown_grid
from marlrobust_bench.report.tables import Report, Table
from marlrobust_bench.results import Record
from marlrobust_bench.shipped import LEADERBOARDS, SHIPPED_RECORDS

ROOT = LEADERBOARDS.parent
TEMPLATES = Path(__file__).with_name("templates")
NOT_IN_THE_README = ("seeds", "observation", "muted", "idle", "status", "flags", "note")


def ranked_records() -> list[Record]:
    def counts(record: Record) -> bool:
        left_out = LEFT_OUT[record.task, record.task_version, record.track, record.budget]
        return record.attack in ranked_attacks(record.track) and record.threat not in left_out and not record.unranked

    return list(filter(counts, measures.records_of()))


def _headline(table: Table) -> str:
    lines = [
        dict(zip(table.columns, cells, strict=True)) | dict.fromkeys(NOT_IN_THE_README, "") for cells in table.cells
    ]
    return "\n".join([f"**{table.title}**", "", *markdown_grid(Table.of(table.title, lines)), ""])


def _readme() -> str:
    ranking = (table for table in Report.of(measures.records_of()).board_tables() if "rank" in table.columns)
    tables = "\n".join(map(_headline, ranking))
    text = (ROOT / "README.md").read_text("utf-8")
    before, _, after = re.split(r"(?s)(?<=<!-- boards -->\n)(.*)(?=<!-- end of boards -->)", text)
    return f"{before}{tables}\n{after}"


def pages() -> dict[Path, str]:
    templates = Environment(
        loader=FileSystemLoader(TEMPLATES),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals |= {"team": measures.team, "verdict": measures.verdict, "ranked": ranked_records()}
    templates.globals |= {"under": partial(methodcaller, "under"), "of": attrgetter}
    return {
        LEADERBOARDS / "README.md": make_report(SHIPPED_RECORDS, format="markdown"),
        LEADERBOARDS / "index.html": make_report(SHIPPED_RECORDS, format="html"),
        ROOT / "README.md": _readme(),
        **{
            ROOT / "docs" / name.removesuffix(".jinja"): templates.get_template(name).render()
            for name in templates.list_templates()
        },
    }
