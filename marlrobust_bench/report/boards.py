"""Boards: the teams that met the same attackers on one task."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from marlrobust_bench.catalog import ATTACKS, BOARD_SEEDS, ranked_attacks
from marlrobust_bench.catalog.ranked_cells import LEFT_OUT
from marlrobust_bench.report.entries import BOARD_SECTIONS, Attack, Entry, shapes_the_board, threat_of
from marlrobust_bench.report.groups import Group, frozen_json
from marlrobust_bench.report.ranking import compare, mean_over, objection, rank
from marlrobust_bench.results import BUILT_IN, OUTSIDE, PROTOCOL_VERSION, Record


@dataclass(eq=False)
class Board:
    entries: list[Entry]
    attacks: dict[Attack, str]
    """Those that are shown, with their threats."""
    left_out: dict[str, str]
    """The threats among those that stay out of the rank, and why."""
    calibrated: bool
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
    shipped = {key for key, group in groups if group.in_zoo}
    entries: dict[Hashable, Entry] = defaultdict(Entry)
    for key, group in groups:
        first = group.first
        other_pool = first.pool.sha256 if first.pool and first.pool.sha256 not in usual else None
        entry = entries[key, group.repeat, other_pool, group.in_zoo]
        entry.groups[first.attack, first.attack_version] = group
        reasons = {
            "met another pool": other_pool,
            "repeats seeds": group.repeat > 1,
            "other weights of a shipped team": key in shipped and not group.in_zoo,
        }
        entry.unranked = next(filter(reasons.get, reasons), None)
    return list(entries.values())


def _calibration(record: Record) -> dict[str, str] | None:
    """It holds only for the very attackers and steps that it was made with."""
    if record.protocol_version != PROTOCOL_VERSION or any(map(shapes_the_board, record.changed_settings)):
        return None
    return LEFT_OUT.get((record.task, record.task_version, record.track, record.budget))


def _board(entries: list[Entry], baseline: str) -> Board:
    track = entries[0].first.track
    wanted = {(name, BUILT_IN): str(ATTACKS[name].threat) for name in ranked_attacks(track)}
    met = {attack: threat_of(group.first) for entry in entries for attack, group in entry.groups.items()}
    shown = {attack: threat for attack, threat in wanted.items() if attack in met}
    calibration = _calibration(entries[0].first)
    left_out = {threat: reason for threat, reason in (calibration or {}).items() if threat in shown.values()}
    attacks = {attack: threat for attack, threat in shown.items() if threat not in left_out}
    users = {attack: t for attack, t in met.items() if attack[1] != BUILT_IN and t and t in attacks.values()}
    seeds = min(BOARD_SEEDS.get(entries[0].first.budget, 1), max(len(entry.teams) for entry in entries))
    complete = [entry for entry in entries if attacks and all(map(entry.has_met, attacks))]
    for entry in entries:
        entry.unranked = entry.unranked or objection(entry, attacks, seeds)
    rivals = [entry for entry in complete if not entry.unranked] or complete
    joined = {attack: t for attack, t in users.items() if rivals and all(entry.has_met(attack) for entry in rivals)}
    for entry in entries:
        entry.threats = entry.under(shown | {a: t for a, t in joined.items() if entry.has_met(a)})
    for entry in complete:
        entry.overall = mean_over({threat: each for threat, each in entry.threats.items() if threat not in left_out})
        also_met = {attack: users[attack] for attack in entry.groups if attack in users and entry.has_met(attack)}
        known = mean_over(entry.under(attacks | also_met))
        entry.best_known = known if known != entry.overall else {}
    entries.sort(key=lambda e: (bool(e.unranked), not e.overall, -fmean(e.overall.values() or [0]), e.label))
    rank([entry for entry in complete if not entry.unranked])
    compare(entries, baseline)
    lacking = [name for name, _ in wanted if (name, BUILT_IN) not in met]
    return Board(entries, shown | joined, left_out, calibration is not None, lacking, baseline)
