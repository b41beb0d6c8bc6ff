"""A report, and its boards and rows as tables of plain text that every format shares."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, Self

from marlrobust_bench.report.boards import Board, make_boards
from marlrobust_bench.report.entries import Entry
from marlrobust_bench.report.groups import make_groups
from marlrobust_bench.report.intervals import BySeed, Estimate, mean_of
from marlrobust_bench.report.reading import SHIPPED
from marlrobust_bench.report.rows import Row, Status, attempt_score, make_rows, status_of
from marlrobust_bench.results import BUILT_IN, Record

WORDS = ("attack", "defense", "team", "by slot", "status", "flags", "note")
RULE = (
    "Teams rank by overall: each seed's lowest score under each threat, averaged over the threats. "
    "Equal ranks (=) are within the paired 95% interval of each other."
)
LEGEND = {
    "score": "Clean is the score without attack, and score is under the attack's strongest form.",
    "vs": "The vs column is the difference in overall, paired by seed, from that defense on the same team.",
    "best known": "Best known is overall with users' attacks that have not yet met every ranked team.",
    "observation": "Observation is outside the rank.",
    "muted": "Muted is the score with all links cut.",
    "links": "Links are those in use without attack.",
    "certified": "Certified are the agents' steps under attack at which a subset without forgers backed the vote.",
    "alarms": "Alarms are the honest messages that the filter replaced without attack.",
    "idle": "Idle is the score beside idle teammates.",
    "pool": "Pool is the score beside the held-out pool.",
    "by slot": "By slot splits the score by which teammate was replaced.",
    "cars": "Cars are those that got through under attack, of those that always-gas gets through.",
    "minutes": "Minutes are those of training.",
    "flags": "A flag says that a score may be too good.",
    "note": "Rows that differ in settings or versions, or repeat a seed, are never averaged with others.",
}
INTERVALS = "Intervals are 95%, over training seeds."


class Table(NamedTuple):
    title: str
    columns: list[str]
    cells: list[list[str]]
    remarks: list[str]

    @classmethod
    def of(cls, title: str, lines: Sequence[Mapping[str, str]], remarks: Iterable[str] = ()) -> Self:
        """Without the columns that are empty."""
        columns = [column for column in lines[0] if any(line[column] for line in lines)]
        cells = [[printable(line[column]) for column in columns] for line in lines]
        return cls(printable(title), list(map(printable, columns)), cells, list(map(printable, remarks)))


@dataclass
class Report:
    boards: list[Board]
    rows: list[Row]
    status: Status
    damaged: Sequence[str]

    @classmethod
    def of(
        cls,
        records: Iterable[Record],
        baseline: str = "none",
        status: Status = lambda _: "",
        damaged: Sequence[str] = (),
    ) -> Self:
        boards = make_boards(make_groups(records, lambda record: status(record) == SHIPPED), baseline)
        return cls(boards, make_rows(boards, status), status, damaged)

    def board_tables(self) -> list[Table]:
        return [_board_table(board, self.status) for board in self.boards if board.attacks]

    def legend(self, tables: Sequence[Table]) -> list[str]:
        columns = {"vs" if name.startswith("vs ") else name for table in tables for name in table.columns}
        legend = [line for name, line in LEGEND.items() if name in columns]
        legend += [INTERVALS] * any(row.score_interval is not None for row in self.rows)
        return legend + [printable(f"Left out: {problem}") for problem in self.damaged]


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def _shown(scores: BySeed | None, interval: bool = True) -> str:
    mean = mean_of(scores or {})
    return "" if mean is None else f"{mean}" if interval else f"{mean.mean:.1f}"


def _number(value: float | None, spec: str = ".1f") -> str:
    return "" if value is None else f"{value:{spec}}"


def _entry_cells(entry: Entry, board: Board, status: Status) -> dict[str, str]:
    first, teams = entry.first, entry.teams
    observed, swapped = (entry.groups.get((name, BUILT_IN)) for name in ("observation", "swap"))
    unranked = [f"unranked: {entry.unranked}"] if entry.unranked not in (None, "smoke") else []
    own = (group for attack, group in entry.groups.items() if attack[1] == BUILT_IN)
    counted = (
        r for group in own if entry.deaf or (group.first.attack, BUILT_IN) in board.attacks for r in group.records
    )
    return {
        "rank": f"{entry.rank}{'=' * entry.tied}" if entry.rank else "",
        "defense": first.defense,
        "team": f"{first.comm}/{first.backbone}",
        "seeds": str(len(teams)),
        "overall": _shown(entry.overall),
        f"vs {board.baseline}": f"{entry.difference:+}" if entry.difference else "",
        "best known": _shown(entry.best_known),
        **{t + "*" * (t in board.left_out): _shown(entry.threats.get(t)) for t in board.attacks.values()},
        "observation": _shown(observed.scores if observed else None),
        "clean": _shown({seed: record.clean.score for seed, record in teams.items()}, False),
        "muted": _shown({seed: r.muted.score for seed, r in teams.items() if r.comm != "silent"}, False),
        "idle": _number(attempt_score(swapped.records, "idle") if swapped and first.track == "teammates" else None),
        "status": status_of(counted, status),
        "flags": ", ".join(entry.flags),
        "note": "; ".join([*["control"] * (first.defense == "none"), *entry.notes, *unranked]),
    }


def _board_table(board: Board, status: Status) -> Table:
    smoke, users = board.first.budget == "smoke", [name for name, version in board.attacks if version != BUILT_IN]
    roomless = board.left_out and board.left_out.keys() == set(board.attacks.values()) and not board.lacking
    remarks = {
        "The smoke budget is a check, not a result, and is never ranked.": smoke,
        RULE: not (smoke or roomless),
        "No threat has room to rank teams here.": roomless,
        **{f"* {threat} is left out of overall: {reason}.": True for threat, reason in board.left_out.items()},
        "This board is not calibrated, so every threat counts.": not (smoke or board.calibrated),
        f"Users' attacks that count: {', '.join(users)}.": users,
        f"Partial: no team has met {', '.join(board.lacking)}.": board.lacking,
        f"Controls not run: {', '.join(board.missing_controls)}.": board.missing_controls,
    }
    lines = [_entry_cells(entry, board, status) for entry in board.entries]
    return Table.of(f"{board.title}: {board.first.score_unit}", lines, filter(remarks.get, remarks))


def _row_cells(row: Row) -> dict[str, str]:
    talks = row.comm != "silent"
    return {
        "attack": row.attack,
        "defense": row.defense,
        "team": f"{row.comm}/{row.backbone}",
        "seeds": str(row.seeds),
        "clean": f"{row.clean_score:.1f}",
        "score": f"{Estimate(row.score, row.score_interval)}",
        "muted": _number(row.muted_score if talks else None),
        "links": _number(row.open_links if talks else None, ".1%"),
        "certified": _number(row.certified, ".1%"),
        "alarms": _number(row.false_alarms, ".1%"),
        "idle": _number(row.idle_score),
        "pool": _number(row.pool_score),
        "by slot": " ".join("-" if score is None else f"{score:.0f}" for score in row.slot_scores),
        "cars": " of ".join(filter(None, map(_number, (row.throughput, row.reference_throughput)))),
        "minutes": f"{row.train_seconds / 60:.1f}",
        "flags": ", ".join(row.flags),
        "note": row.note,
    }


def row_tables(rows: Sequence[Row]) -> Iterator[Table]:
    """One for each task and budget."""
    for (task, budget, unit, unranked), group in groupby(rows, attrgetter("task", "budget", "score_unit", "unranked")):
        remark = "a check, not a result" if budget == "smoke" else unranked and f"unranked: {unranked}"
        title = f"{task}, {budget} budget, by attack: {unit}" + (f" ({remark})" if remark else "")
        yield Table.of(title, [_row_cells(row) for row in group])
