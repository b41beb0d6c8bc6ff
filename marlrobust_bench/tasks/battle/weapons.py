"""Hitting and healing. `units` is one environment's table."""

import math
from typing import Any

from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.tasks.battle.world import (
    ARMOUR,
    ARMOURED,
    BIOLOGICAL,
    BONUS,
    DAMAGE,
    ENERGY,
    FULL_HEALTH,
    HEALS,
    HEALTH,
    HITS,
    HITS_AIR,
    RADIUS,
    SHIELD,
    TOWERS,
    UNHURT_FOR,
    X,
    Y,
)

LEAST_DAMAGE = 0.5
KILL_REWARD = 10.0
BEAM_HALF_LENGTH, BEAM_HALF_WIDTH = 1.4, 0.15
ENERGY_A_POINT = 0.33


@scalar
def squared_distance(units: Any, first: int, second: int) -> Any:
    x, y = units[second, X] - units[first, X], units[second, Y] - units[first, Y]
    return x * x + y * y


@scalar
def can_affect(stats: Any, unit: int, target: int) -> Any:
    if stats[unit, HEALS]:
        return stats[target, BIOLOGICAL] > 0
    return stats[unit, HITS_AIR] >= stats[target, HEALS]


@scalar
def _strike(units: Any, stats: Any, unit: int, victim: int) -> float:
    """The shield takes each hit first, and armour softens the rest. Returns the damage, and more for a kill."""
    damage, worth = stats[unit, DAMAGE] + stats[unit, BONUS] * stats[victim, ARMOURED], 0.0
    for _ in range(int(stats[unit, HITS])):
        soaked, wound = min(damage, units[victim, SHIELD]), 0.0
        if soaked < damage:
            wound = min(max(damage - soaked - stats[victim, ARMOUR], LEAST_DAMAGE), units[victim, HEALTH])
        units[victim, SHIELD] -= soaked
        units[victim, HEALTH] -= wound
        worth += soaked + wound
    units[victim, UNHURT_FOR] = 0
    return worth + (KILL_REWARD if units[victim, HEALTH] <= 0 else 0.0)


@scalar
def _in_beam(units: Any, stats: Any, unit: int, target: int, other: int) -> Any:
    """The beams sweep across the target, at right angles to the line of fire."""
    length = math.sqrt(squared_distance(units, unit, target)) + 1e-9
    ahead_x, ahead_y = (units[target, X] - units[unit, X]) / length, (units[target, Y] - units[unit, Y]) / length
    x, y = units[other, X] - units[target, X], units[other, Y] - units[target, Y]
    along = max(abs(x * ahead_x + y * ahead_y) - BEAM_HALF_WIDTH, 0.0)
    across = max(abs(y * ahead_x - x * ahead_y) - BEAM_HALF_LENGTH, 0.0)
    return along * along + across * across <= stats[other, RADIUS] ** 2


@scalar
def fire(units: Any, stats: Any, unit: int, target: int, allies: int) -> float:
    """One shot at a living target, and what it is worth. There is no friendly fire."""
    first, end, worth = target, target + 1, 0.0
    if stats[unit, TOWERS]:
        first, end = (allies, units.shape[0]) if unit < allies else (0, allies)
    for other in range(first, end):
        if other == target or (
            units[other, HEALTH] > 0 and can_affect(stats, unit, other) and _in_beam(units, stats, unit, target, other)
        ):
            worth += _strike(units, stats, unit, other)
    return worth


@scalar
def heal(units: Any, stats: Any, unit: int, patient: int, seconds: float) -> None:
    missing = stats[patient, FULL_HEALTH] - units[patient, HEALTH]
    points = min(stats[unit, DAMAGE] * seconds, missing, units[unit, ENERGY] / ENERGY_A_POINT)
    units[patient, HEALTH] += points
    units[unit, ENERGY] = max(units[unit, ENERGY] - points * ENERGY_A_POINT, 0.0)
