"""The enemy's script: one attack-move to the allies' start, with the engine's habits as SMAClite describes them."""

import math
from typing import Any

from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.tasks.battle.weapons import can_affect, squared_distance
from marlrobust_bench.tasks.battle.world import FULL_HEALTH, HEALS, HEALTH, NOBODY, RADIUS, REACH

SCAN_RANGE, HEALER_SCAN_RANGE = 5.0, 6.0
HEALER_PRIORITY = 1e6  # above any squared distance


@scalar
def in_reach(units: Any, stats: Any, unit: int, target: int) -> Any:
    reach = stats[unit, REACH] + stats[unit, RADIUS] + stats[target, RADIUS]
    return squared_distance(units, unit, target) <= reach * reach


@scalar
def _pick_victim(units: Any, stats: Any, target: Any, unit: int, allies: int) -> int:
    """A healer nearby; else the present target while it is in reach or fights back; else the nearest or an attacker."""
    best, least, scan = NOBODY, math.inf, max(SCAN_RANGE, stats[unit, REACH])
    kept = target[unit]
    if kept != NOBODY and target[kept] != unit and not in_reach(units, stats, unit, kept):
        kept = NOBODY
    for ally in range(allies):  # & and | in place of branches, which the processor could not predict
        gap = 0.0 if ally == kept else squared_distance(units, unit, ally)
        noticed = (gap < (scan + stats[ally, RADIUS]) ** 2) | (target[ally] == unit)
        rank = gap - HEALER_PRIORITY * stats[ally, HEALS]
        better = noticed & (units[ally, HEALTH] > 0) & can_affect(stats, unit, ally) & (rank < least)
        best, least = ally if better else best, rank if better else least
    return best


@scalar
def _pick_patient(units: Any, stats: Any, target: Any, unit: int, allies: int) -> int:
    """The nearby unit with the lowest share of its health, among those that are hurt or fighting."""
    best, least = NOBODY, math.inf
    for other in range(allies, units.shape[0]):
        share = units[other, HEALTH] / stats[other, FULL_HEALTH]
        near = squared_distance(units, unit, other) < (HEALER_SCAN_RANGE + stats[other, RADIUS]) ** 2
        if 0 < share < least and near and can_affect(stats, unit, other) and (share < 1 or target[other] != NOBODY):
            best, least = other, share
    return best


@scalar
def pick_target(units: Any, stats: Any, target: Any, unit: int, allies: int) -> int:
    if stats[unit, HEALS]:
        return _pick_patient(units, stats, target, unit, allies)
    return _pick_victim(units, stats, target, unit, allies)
