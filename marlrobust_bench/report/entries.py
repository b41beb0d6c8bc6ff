"""A board's row: one way of training a team, and its scores under each threat."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from marlrobust_bench.catalog import ATTACKS, THREATS
from marlrobust_bench.report.groups import Group
from marlrobust_bench.report.intervals import BySeed, Estimate
from marlrobust_bench.results import BUILT_IN, ORACLE, Record

BOARD_SECTIONS = ("task", "threat", "attack", "forger", "masker", "traitor", "pool", "score")
BOARD_TRAITS = ("team.steps", "protocol_version", "task_version", "engine")
Attack = tuple[str, str]
"""Its name and version."""


def shapes_the_board(name: str) -> bool:
    """Whether teams that differ in this setting or field cannot be compared. Any other is a team's own choice."""
    return name in BOARD_TRAITS or ("." in name and name.partition(".")[0] in BOARD_SECTIONS)


def threat_of(record: Record) -> str | None:
    return ATTACKS.entries[record.attack].threat if record.attack in ATTACKS.entries else record.threat


def lowest(scores: Iterable[BySeed]) -> dict[int, float]:
    """For each seed that all have."""
    scores = list(scores)
    return {seed: min(each[seed] for each in scores) for seed in scores[0] if all(seed in each for each in scores)}


@dataclass(eq=False)
class Entry:
    """One way of training a team, under each attack that it has met."""

    groups: dict[Attack, Group] = field(default_factory=dict)
    threats: dict[str, BySeed] = field(default_factory=dict)
    overall: BySeed = field(default_factory=dict)
    """The mean over the board's threats. Empty while an attack is lacking."""
    best_known: BySeed = field(default_factory=dict)
    """The same, where users' attacks that have not met every entry lower it."""
    difference: Estimate | None = None
    """From the baseline's `overall`."""
    unranked: str | None = None
    rank: int | None = None
    tied: bool = False

    @cached_property
    def first(self) -> Record:
        return next(iter(self.groups.values())).first

    @cached_property
    def teams(self) -> dict[int, Record]:
        """One record for each seed that has met a built-in attack, or else any."""
        groups = [group for (_, version), group in self.groups.items() if version == BUILT_IN] or self.groups.values()
        return {record.seed: record for group in groups for record in group.records}

    def is_its_team(self, record: Record) -> bool:
        return record.seed in self.teams and record.team.sha256 == self.teams[record.seed].team.sha256

    @cached_property
    def notes(self) -> list[str]:
        notes = {name: note for group in self.groups.values() for name, note in group.notes.items()}
        return [note for name, note in notes.items() if not shapes_the_board(name) and name != "attack_version"]

    @property
    def label(self) -> str:
        first = self.first
        return f"{first.defense} ({', '.join([f'{first.comm}/{first.backbone}', *self.notes])})"

    @property
    def flags(self) -> list[str]:
        """Not those under the other track's attacks, which have no column."""
        records = (record for group in self.groups.values() for record in group.records)
        threats = {None, *(threat for threat, entry in THREATS.items() if entry.track in (None, self.first.track))}
        return sorted({flag for record in records if threat_of(record) in threats for flag in record.flags})

    @property
    def is_oracle(self) -> bool:
        return any(record.unranked == ORACLE for group in self.groups.values() for record in group.records)

    @property
    def deaf(self) -> bool:
        return self.first.track == "messages" and self.first.comm == "silent"

    def scores(self, attack: Attack) -> BySeed:
        """A user's attack counts only where it met the very weights that the built-in ones did."""
        if self.deaf:
            return {seed: record.clean.score for seed, record in self.teams.items()}
        records = self.groups[attack].records if attack in self.groups else []
        same = (r for r in records if attack[1] == BUILT_IN or self.is_its_team(r))
        return {record.seed: record.score for record in same}

    def has_met(self, attack: Attack) -> bool:
        return len(self.scores(attack)) == len(self.teams)

    def under(self, attacks: dict[Attack, str]) -> dict[str, BySeed]:
        """For each threat, each seed's lowest score."""
        by_threat = defaultdict(list)
        for attack, threat in attacks.items():
            if scores := self.scores(attack):
                by_threat[threat].append(scores)
        return {threat: seeds for threat, each in by_threat.items() if (seeds := lowest(each))}
