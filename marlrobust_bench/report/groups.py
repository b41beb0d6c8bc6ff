"""Sets of records that differ only in their seed. Unlike things are never averaged."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from marlrobust_bench.results import Record

CELL = ("task", "budget", "track", "attack", "defense", "comm", "backbone")
VERSIONS = ("protocol_version", "task_version", "package_version", "defense_version", "attack_version", "engine")
_cell, _versions = attrgetter(*CELL), attrgetter(*VERSIONS)


@dataclass(eq=False)
class Group:
    records: list[Record]
    repeat: int
    """1, or more for seeds of which there is a shipped or newer result."""
    in_zoo: bool
    """Whether its teams are shipped ones. No other weights or seeds ever join those."""
    notes: dict[str, str] = field(default_factory=dict)
    """What keeps it apart from others, under the name of the setting or field that differs."""

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def scores(self) -> dict[int, float]:
        return {record.seed: record.score for record in self.records}


def frozen_json(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def make_groups(records: Iterable[Record], shipped: Callable[[Record], bool] = lambda _: False) -> list[Group]:
    """Of two results for one seed the shipped one comes first, and otherwise the newer."""
    records = sorted(records, key=lambda r: (shipped(r), r.created, r.team.sha256, r.score), reverse=True)
    zoo = {record.team.sha256 for record in filter(shipped, records)}
    like: dict[Hashable, list[Record]] = defaultdict(list)
    for record in records:
        pool = record.pool and record.pool.sha256
        like[_cell(record), _versions(record), pool, frozen_json(record.settings), record.team.sha256 in zoo].append(
            record
        )
    groups = [
        Group(repeat, number, each[0].team.sha256 in zoo)
        for each in like.values()
        for number, repeat in enumerate(_repeats(each), 1)
    ]
    _explain(groups)
    return groups


def _repeats(like: Sequence[Record]) -> Iterator[list[Record]]:
    """Sets in which no seed occurs twice. A copy of a result counts once."""
    by_seed: dict[int, dict[Hashable, Record]] = defaultdict(dict)
    for record in like:
        result = record.team.sha256, record.score, record.attacked.mean_return
        by_seed[record.seed].setdefault(result, record)
    runs = [list(results.values()) for _, results in sorted(by_seed.items())]
    for index in range(max(map(len, runs))):
        yield [each[index] for each in runs if index < len(each)]


def _traits(record: Record) -> Iterator[tuple[str, Hashable, Hashable, str]]:
    """What may differ: its name, the records among which that matters, its value, and the note that then says so."""
    twins = _cell(record), frozen_json(record.changed_settings)
    yield "defaults", twins, frozen_json(record.settings), f"defaults of source {record.source_digest}"
    if record.pool:
        yield "pool", (record.task, record.budget), record.pool.sha256, f"pool {record.pool.sha256[:8]}"
    for name, version in zip(VERSIONS, _versions(record), strict=True):
        owner = {"defense_version": record.defense, "attack_version": record.attack}.get(name)
        yield name, (record.task, owner), version, f"{name.replace('_', ' ')} {version}"


def _explain(groups: Sequence[Group]) -> None:
    traits = [list(_traits(group.first)) for group in groups]
    values: dict[Hashable, set[Hashable]] = defaultdict(set)
    for name, among, value, _ in (trait for each in traits for trait in each):
        values[name, among].add(value)
    for group, own in zip(groups, traits, strict=True):
        group.notes = {key: f"{key}={value}" for key, value in group.first.changed_settings.items()}
        group.notes |= {name: note for name, among, _, note in own if len(values[name, among]) > 1}
        if group.repeat > 1:
            group.notes["repeat"] = f"repeat {group.repeat} of seeds already shown"
