"""One row for each set of like records, with the standing of its team on its board."""

from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from marlrobust_bench.report.boards import Board
from marlrobust_bench.report.entries import Entry, threat_of
from marlrobust_bench.report.groups import CELL, Group
from marlrobust_bench.report.intervals import estimate, mean_of
from marlrobust_bench.report.reading import SELF_REPORTED
from marlrobust_bench.results import BLOCKS_ROAD, Record

Status = Callable[[Record], str]


class Row(BaseModel):
    """Means over seeds. Scores are in `score_unit`, rates from 0 to 1."""

    task: str
    budget: str
    track: str
    attack: str
    defense: str
    comm: str
    backbone: str
    seeds: int
    score: float
    score_interval: float | None
    """Half the width of the 95% interval over training seeds."""
    score_unit: str
    unranked: str | None
    clean_score: float
    muted_score: float
    open_links: float
    """The share of links that carried a message, without attack."""
    certified: float | None
    """The share of steps that AME certified under the attack."""
    false_alarms: float | None
    """The share of honest messages that a filter replaced, without attack."""
    idle_score: float | None
    """Beside idle teammates, in the traitors' places."""
    pool_score: float | None
    """Beside the held-out pool."""
    slot_scores: list[float | None]
    """Under the strongest attempt, by the slot that was a traitor."""
    train_seconds: float
    win_rate: float | None
    clean_win_rate: float | None
    mean_return: float
    throughput: float | None
    reference_throughput: float | None
    flags: list[str]
    left_out: str | None
    """Why its threat stays out of the rank."""
    note: str
    """What keeps this row apart from others."""
    status: str
    """Shipped; or of a submission, self-reported or verified."""
    rank: int | None
    """This and what follows are the team's, over all attacks of its board."""
    tied: bool
    overall: float | None
    overall_interval: float | None
    best_known: float | None
    difference: float | None
    """Of `overall` from the baseline's, paired by seed."""
    difference_interval: float | None


def status_of(records: Iterable[Record], status: Status) -> str:
    statuses = set(map(status, records))
    return SELF_REPORTED if len(statuses) > 1 else max(statuses, default="")


def make_rows(boards: Iterable[Board], status: Status) -> list[Row]:
    """The best score first within each task, budget and attack."""
    entries = ((entry, board) for board in boards for entry in board.entries)
    rows = [_row(group, entry, board, status) for entry, board in entries for group in entry.groups.values()]
    return sorted(
        rows,
        key=lambda r: (r.task, r.budget, r.unranked or "", r.attack, BLOCKS_ROAD in r.flags, -r.score, r.defense),
    )


def _mean(values: Iterable[float | None]) -> Any:
    known = [value for value in values if value is not None]
    return round(fmean(known), 10) if known else None


def attempt_score(records: Sequence[Record], name: str) -> Any:
    return _mean(attempt.outcome.score for record in records for attempt in record.attempts if attempt.name == name)


def _row(group: Group, entry: Entry, board: Board, status: Status) -> Row:
    records, attacked = group.records, [record.attacked for record in group.records]
    score, overall, best_known = estimate(group.scores.values()), mean_of(entry.overall), mean_of(entry.best_known)
    return Row(
        **{name: getattr(group.first, name) for name in (*CELL, "score_unit", "unranked")},
        seeds=len(records),
        score=score.mean,
        score_interval=score.half,
        clean_score=_mean(record.clean.score for record in records),
        muted_score=_mean(record.muted.score for record in records),
        open_links=_mean(record.clean.open_links for record in records),
        certified=_mean(outcome.certified for outcome in attacked),
        false_alarms=_mean(record.clean.false_alarms for record in records),
        idle_score=attempt_score(records, "idle"),
        pool_score=attempt_score(records, "pool"),
        slot_scores=[_mean(scores) for scores in zip_longest(*(outcome.slot_scores for outcome in attacked))],
        train_seconds=_mean(record.train_seconds for record in records),
        win_rate=_mean(record.win_rate for record in records),
        clean_win_rate=_mean(record.clean_win_rate for record in records),
        mean_return=_mean(record.mean_return for record in records),
        throughput=_mean(outcome.throughput for outcome in attacked),
        reference_throughput=_mean(record.reference_throughput for record in records),
        flags=sorted({flag for record in records for flag in record.flags}),
        left_out=board.left_out.get(threat_of(group.first) or ""),
        note="; ".join(group.notes.values()),
        status=status_of(records, status),
        rank=entry.rank,
        tied=entry.tied,
        overall=overall.mean if overall else None,
        overall_interval=overall.half if overall else None,
        best_known=best_known.mean if best_known else None,
        difference=entry.difference.mean if entry.difference else None,
        difference_interval=entry.difference.half if entry.difference else None,
    )
