"""Keeping units out of each other and inside the walls."""

import math
from typing import Any

from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.tasks.battle.world import RADIUS, STRIDE_X, STRIDE_Y, X, Y

AT_REST = 1e-9  # not 0, so that two units at rest share an overlap alike


@scalar
def _list_overlaps(world: Any, units: Any, living: Any, count: int, pairs: Any) -> int:
    """Write the pairs that overlap, and count them. No branch: this is the innermost loop."""
    found = 0
    for place in range(count):
        unit = living[place]
        x, y, spacing = units[unit, X], units[unit, Y], world.spacing[unit]
        for earlier in range(place):
            other = living[earlier]
            close = (units[other, X] - x) ** 2 + (units[other, Y] - y) ** 2 < spacing[other] ** 2
            pairs[found, 0], pairs[found, 1] = unit, other
            found += close
    return found


@scalar
def _give_way(units: Any, unit: int, other: int, spacing: float) -> None:
    """An overlap is undone by whoever walked into it, so nobody is shoved, and a front rank holds up those behind."""
    x, y = units[other, X] - units[unit, X], units[other, Y] - units[unit, Y]
    squared = x * x + y * y
    if squared < spacing * spacing:
        own = max(x * units[unit, STRIDE_X] + y * units[unit, STRIDE_Y], AT_REST)
        others = max(-x * units[other, STRIDE_X] - y * units[other, STRIDE_Y], AT_REST)
        gap = math.sqrt(squared) + AT_REST
        push = (spacing - gap) / (gap * (own + others))
        units[unit, X], units[unit, Y] = units[unit, X] - push * own * x, units[unit, Y] - push * own * y
        units[other, X], units[other, Y] = units[other, X] + push * others * x, units[other, Y] + push * others * y


@scalar
def separate(world: Any, units: Any, living: Any, count: int, pairs: Any) -> None:
    for pair in range(_list_overlaps(world, units, living, count, pairs)):
        _give_way(units, pairs[pair, 0], pairs[pair, 1], world.spacing[pairs[pair, 0], pairs[pair, 1]])
    west, east, south, north = world.ground[0, X], world.ground[1, X], world.ground[0, Y], world.ground[1, Y]
    for place in range(count):
        unit = living[place]
        x, y, radius = units[unit, X], units[unit, Y], world.stats[unit, RADIUS]
        units[unit, X], units[unit, Y] = (
            min(max(x, west + radius), east - radius),
            min(max(y, south + radius), north - radius),
        )
