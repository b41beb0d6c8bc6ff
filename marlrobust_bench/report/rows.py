"""Grouping records into table rows. Unlike things are never averaged."""

import json
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import BLOCKS_ROAD, RECORD_SUFFIX, Record, read_record

CELL = ("task", "budget", "track", "attack", "defense", "comm", "backbone")
VERSIONS = ("protocol_version", "task_version", "package_version", "defense_version", "engine")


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
    note: str
    """What keeps this row apart from others."""


def find_records(places: Iterable[Path]) -> list[Record]:
    """Every record in or below these folders. A record's own file may be named too."""
    files: list[Path] = []
    for place in places:
        if not place.exists():
            raise UsageError(f"{place} does not exist; name a folder that 'mrbench run' wrote to")
        found = [place] if place.is_file() else sorted(place.rglob(f"[!.]*{RECORD_SUFFIX}"))
        if not found:
            raise UsageError(f"no records in {place}; 'mrbench run' writes them")
        files += found
    return [read_record(file) for file in files]


def interval(values: Sequence[float]) -> float | None:
    """Half the width of Student's 95% interval for the mean. One value has none."""
    if len(values) < 2:
        return None
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, 0.975)) * statistics.stdev(values) / math.sqrt(len(values))


def make_rows(records: Iterable[Record]) -> list[Row]:
    """One row for each set of like records, the best score first within each task, budget and attack."""
    like: dict[str, list[Record]] = defaultdict(list)
    for record in sorted(records, key=lambda record: record.created):
        like[json.dumps(record.model_dump(include={*CELL, *VERSIONS, "settings", "pool"}), sort_keys=True)].append(
            record
        )
    firsts = [group[0] for group in like.values()]
    rows = [
        _row(
            repeat,
            [*_differences(group[0], firsts), *([f"repeat {number} of seeds already shown"] if number > 1 else [])],
        )
        for group in like.values()
        for number, repeat in enumerate(_repeats(group), 1)
    ]
    return sorted(
        rows,
        key=lambda row: (
            row.task,
            row.budget,
            row.unranked or "",
            row.attack,
            BLOCKS_ROAD in row.flags,
            -row.score,
            row.defense,
        ),
    )


def _repeats(group: Sequence[Record]) -> Iterable[list[Record]]:
    """Sets in which no seed occurs twice. A copy of a result counts once."""
    by_seed: dict[int, list[Record]] = defaultdict(list)
    for record in group:
        if all(
            (record.team.sha256, record.attacked) != (seen.team.sha256, seen.attacked) for seen in by_seed[record.seed]
        ):
            by_seed[record.seed].append(record)
    for index in range(max(map(len, by_seed.values()))):
        yield [runs[index] for runs in by_seed.values() if index < len(runs)]


def _differences(record: Record, others: Sequence[Record]) -> list[str]:
    notes = [f"{key}={value}" for key, value in record.changed_settings.items()]
    cell = record.model_dump(include=set(CELL))
    twins = (
        o for o in others if o.model_dump(include=set(CELL)) == cell and o.changed_settings == record.changed_settings
    )
    if any(twin.settings != record.settings for twin in twins):
        notes.append(f"defaults of source {record.source_digest}")
    if record.pool and any(
        o.pool not in (None, record.pool) for o in others if o.task == record.task and o.budget == record.budget
    ):
        notes.append(f"pool {record.pool.sha256[:8]}")
    for version in VERSIONS:
        rivals = (other for other in others if other.task == record.task)
        if version == "defense_version":
            rivals = (other for other in rivals if other.defense == record.defense)
        if any(getattr(other, version) != getattr(record, version) for other in rivals):
            notes.append(f"{version.replace('_', ' ')} {getattr(record, version)}")
    return notes


def _mean(values: Iterable[float | None]) -> Any:
    known = [value for value in values if value is not None]
    return round(statistics.fmean(known), 10) if known else None


def _attempt_score(records: Sequence[Record], name: str) -> Any:
    return _mean(attempt.outcome.score for record in records for attempt in record.attempts if attempt.name == name)


def _row(records: Sequence[Record], notes: Sequence[str]) -> Row:
    return Row(
        **records[0].model_dump(include={*CELL, "score_unit", "unranked"}),
        seeds=len(records),
        score=_mean(record.score for record in records),
        score_interval=interval([record.score for record in records]),
        clean_score=_mean(record.clean.score for record in records),
        muted_score=_mean(record.muted.score for record in records),
        open_links=_mean(record.clean.open_links for record in records),
        certified=_mean(record.attacked.certified for record in records),
        false_alarms=_mean(record.clean.false_alarms for record in records),
        idle_score=_attempt_score(records, "idle"),
        pool_score=_attempt_score(records, "pool"),
        slot_scores=[_mean(scores) for scores in zip_longest(*(record.attacked.slot_scores for record in records))],
        train_seconds=_mean(record.train_seconds for record in records),
        win_rate=_mean(record.win_rate for record in records),
        clean_win_rate=_mean(record.clean_win_rate for record in records),
        mean_return=_mean(record.mean_return for record in records),
        throughput=_mean(record.attacked.throughput for record in records),
        reference_throughput=_mean(record.reference_throughput for record in records),
        flags=sorted({flag for record in records for flag in record.flags}),
        note="; ".join(notes),
    )
