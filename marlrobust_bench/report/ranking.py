"""Who gets a rank, which one, and how each compares with the baseline."""

from collections.abc import Sequence
from statistics import fmean

from marlrobust_bench.report.entries import Attack, Entry, lowest
from marlrobust_bench.report.intervals import BySeed, paired_difference
from marlrobust_bench.results import BLOCKS_ROAD, BUILT_IN, ORACLE, OUTSIDE


def mean_over(threats: dict[str, BySeed]) -> dict[int, float]:
    return {seed: fmean(scores[seed] for scores in threats.values()) for seed in lowest(threats.values())}


def objection(entry: Entry, attacks: dict[Attack, str], seeds: int) -> str | None:
    """Why it gets no rank."""
    if entry.is_oracle:
        return ORACLE
    if lacking := [name for name, version in attacks if not entry.has_met((name, version))]:
        partly = any((name, BUILT_IN) in entry.groups for name in lacking)
        return f"lacks {', '.join(lacking)}" + " on some seeds" * partly
    counted = [group for attack, group in entry.groups.items() if attack in attacks or entry.deaf]
    records = [record for group in counted for record in group.records]
    reasons = {
        "trained elsewhere": entry.first.backbone == OUTSIDE,
        "a seed has other weights under other attacks": not all(map(entry.is_its_team, records)),
        "blocks the road": any(BLOCKS_ROAD in record.flags for record in records),
        f"fewer than {seeds} seeds": len(entry.teams) < seeds,
        "an unranked task": any(record.unranked for record in records if record.attack != "observation"),
        "smoke": entry.first.budget == "smoke",
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _alike(one: Entry, other: Entry) -> bool:
    gap = paired_difference(one.overall, other.overall)
    return gap is not None and abs(gap.mean) <= (gap.half or 0)


def rank(entries: list[Entry]) -> None:
    """An entry shares the rank above it if paired intervals tell it apart from none of those that have that rank.

    The best of them alone would not do: an erratic leader ties with everyone.
    """
    peers: list[Entry] = []
    for place, entry in enumerate(sorted(entries, key=lambda each: (-fmean(each.overall.values()), each.label)), 1):
        if peers and all(_alike(peer, entry) for peer in peers):
            entry.rank, entry.tied, peers[0].tied = peers[0].rank, True, True
            peers.append(entry)
        else:
            entry.rank, peers = place, [entry]


def compare(entries: Sequence[Entry], baseline: str) -> None:
    """With the baseline of the same messages and backbone. Only an undefended one has to match."""
    candidates = [entry for entry in entries if entry.first.defense == baseline and entry.overall]
    candidates.sort(key=lambda entry: (len(entry.notes), bool(entry.unranked)))
    alike = {(each.first.comm, each.first.backbone): each for each in reversed(candidates)}
    fallback = candidates[0] if candidates and baseline != "none" else None
    for entry in entries:
        other = alike.get((entry.first.comm, entry.first.backbone), fallback)
        if other and other is not entry:
            entry.difference = paired_difference(entry.overall, other.overall)
