"""Boards: the teams that met the same attackers on one task, and their ranks."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from marlrobust_bench.catalog import ATTACKS, BOARD_SEEDS, THREATS, ranked_attacks
from marlrobust_bench.report.groups import Group, frozen_json
from marlrobust_bench.report.intervals import BySeed, Estimate, estimate, paired_difference
from marlrobust_bench.results import BLOCKS_ROAD, BUILT_IN, OUTSIDE, Record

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


@dataclass(eq=False)
class Board:
    entries: list[Entry]
    attacks: dict[Attack, str]
    """Those that count, with their threats."""
    lacking: list[str]
    """The track's attacks that no entry has met."""
    baseline: str

    @property
    def first(self) -> Record:
        return self.entries[0].first

    @property
    def title(self) -> str:
        first, groups = self.first, (group for entry in self.entries for group in entry.groups.values())
        notes = {name: note for group in groups for name, note in group.notes.items() if shapes_the_board(name)}
        return ", ".join([first.task, f"{first.track} track", f"{first.budget} budget", *notes.values()])

    @property
    def missing_controls(self) -> list[str]:
        teams = {(entry.first.comm, entry.first.backbone): False for entry in self.entries}
        teams |= {(e.first.comm, e.first.backbone): True for e in self.entries if e.first.defense == "none"}
        missing = [f"none ({c}/{b})" for (c, b), present in teams.items() if not present and b != OUTSIDE]
        silent = self.first.track != "messages" or any(entry.deaf for entry in self.entries)
        return missing + ([] if silent else ["a silent team"])


def _keys(record: Record) -> tuple[Hashable, Hashable]:
    """What its board's records have in common, and what its entry's do."""
    shared = {name: part for name, part in record.settings.items() if name in BOARD_SECTIONS}
    own = {name: part for name, part in record.settings.items() if name not in BOARD_SECTIONS}
    versions = record.protocol_version, record.task_version, record.engine
    steps = record.settings.get("team", {}).get("steps")
    board = record.task, record.track, record.budget, frozen_json([versions, steps, shared])
    team = record.defense, record.defense_version, record.comm, record.backbone, record.package_version
    return board, (*team, frozen_json(own))


def make_boards(groups: Iterable[Group], baseline: str = "none") -> list[Board]:
    places: dict[Hashable, list[tuple[Hashable, Group]]] = defaultdict(list)
    for group in groups:
        board, entry = _keys(group.first)
        places[board].append((entry, group))
    boards = (_board(_entries(places[key]), baseline) for key in sorted(places, key=str))
    return sorted(boards, key=lambda board: (board.first.budget == "smoke", board.title))


def _entries(groups: Sequence[tuple[Hashable, Group]]) -> list[Entry]:
    pools = Counter(group.first.pool for _, group in groups if group.first.pool)
    usual = [pool.sha256 for pool in sorted(pools, key=lambda p: (p.source != "shipped", -pools[p], p.sha256))[:1]]
    entries: dict[Hashable, Entry] = defaultdict(Entry)
    for key, group in groups:
        first = group.first
        other_pool = first.pool.sha256 if first.pool and first.pool.sha256 not in usual else None
        entry = entries[key, group.repeat, other_pool]
        entry.groups[first.attack, first.attack_version] = group
        entry.unranked = "met another pool" if other_pool else "repeats seeds" if group.repeat > 1 else None
    return list(entries.values())


def _board(entries: list[Entry], baseline: str) -> Board:
    track = entries[0].first.track
    wanted = {(name, BUILT_IN): str(ATTACKS[name].threat) for name in ranked_attacks(track)}
    met = {attack: threat_of(group.first) for entry in entries for attack, group in entry.groups.items()}
    attacks = {attack: threat for attack, threat in wanted.items() if attack in met}
    users = {attack: t for attack, t in met.items() if attack[1] != BUILT_IN and t and t in attacks.values()}
    seeds = min(BOARD_SEEDS.get(entries[0].first.budget, 1), max(len(entry.teams) for entry in entries))
    complete = [entry for entry in entries if attacks and all(map(entry.has_met, attacks))]
    for entry in entries:
        entry.unranked = entry.unranked or _objection(entry, attacks, seeds)
    rivals = [entry for entry in complete if not entry.unranked] or complete
    joined = {attack: t for attack, t in users.items() if rivals and all(entry.has_met(attack) for entry in rivals)}
    for entry in entries:
        entry.threats = entry.under(attacks | {a: t for a, t in joined.items() if entry.has_met(a)})
    for entry in complete:
        entry.overall = _mean_over(entry.threats)
        known = _mean_over(
            entry.under(attacks | {a: users[a] for a in entry.groups if a in users and entry.has_met(a)})
        )
        entry.best_known = known if known != entry.overall else {}
    entries.sort(key=lambda e: (bool(e.unranked), not e.overall, -fmean(e.overall.values() or [0]), e.label))
    _rank([entry for entry in complete if not entry.unranked])
    _compare(entries, baseline)
    return Board(entries, attacks | joined, [name for name, _ in wanted if (name, BUILT_IN) not in met], baseline)


def _mean_over(threats: dict[str, BySeed]) -> dict[int, float]:
    return {seed: fmean(scores[seed] for scores in threats.values()) for seed in lowest(threats.values())}


def _objection(entry: Entry, attacks: dict[Attack, str], seeds: int) -> str | None:
    """Why it gets no rank."""
    if lacking := [name for name, version in attacks if not entry.has_met((name, version))]:
        return f"lacks {', '.join(lacking)}" + " on some seeds" * any(
            (name, BUILT_IN) in entry.groups for name in lacking
        )
    counted = [group for attack, group in entry.groups.items() if attack in attacks or entry.deaf]
    reasons = {
        "trained elsewhere": entry.first.backbone == OUTSIDE,
        "a seed has other weights under other attacks": not all(
            entry.is_its_team(r) for g in counted for r in g.records
        ),
        "blocks the road": any(BLOCKS_ROAD in record.flags for group in counted for record in group.records),
        f"fewer than {seeds} seeds": len(entry.teams) < seeds,
        "an unranked task": any(group.first.unranked for group in counted if group.first.attack != "observation"),
        "smoke": entry.first.budget == "smoke",
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _rank(entries: list[Entry]) -> None:
    """An entry shares the rank of the best one above it from which its paired interval cannot tell it apart."""
    leader: Entry | None = None
    for place, entry in enumerate(sorted(entries, key=lambda each: (-fmean(each.overall.values()), each.label)), 1):
        gap = leader and paired_difference(leader.overall, entry.overall)
        if leader and gap and abs(gap.mean) <= (gap.half or 0):
            entry.rank, entry.tied, leader.tied = leader.rank, True, True
        else:
            entry.rank, leader = place, entry


def _compare(entries: Sequence[Entry], baseline: str) -> None:
    """With the baseline of the same messages and backbone. Only an undefended one has to match."""
    candidates = [entry for entry in entries if entry.first.defense == baseline and entry.overall]
    candidates.sort(key=lambda entry: len(entry.notes))
    alike = {(each.first.comm, each.first.backbone): each for each in reversed(candidates)}
    fallback = candidates[0] if candidates and baseline != "none" else None
    for entry in entries:
        other = alike.get((entry.first.comm, entry.first.backbone), fallback)
        if other and other is not entry:
            entry.difference = paired_difference(entry.overall, other.overall)


def mean_of(scores: BySeed) -> Estimate | None:
    return estimate(scores.values()) if scores else None
