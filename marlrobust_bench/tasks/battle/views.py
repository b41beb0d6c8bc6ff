"""SMAC's observation, legal actions and state, field for field."""

import math
from typing import Any

from marlrobust_bench.catalog.armies import FIXED_ACTIONS
from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.tasks.battle.world import (
    COOLDOWN,
    COOLDOWN_SCALE,
    EAST,
    ENERGY,
    FULL_HEALTH,
    FULL_SHIELD,
    HEALS,
    HEALTH,
    HEALTH_SHARE,
    MAP_SIZE,
    NO_OP,
    NOBODY,
    NORTH,
    SHIELD,
    SHIELD_SHARE,
    SOUTH,
    STOP,
    TICKS_A_SECOND,
    WEST,
    X,
    Y,
    list_living,
)

SIGHT_RANGE, SHOOT_RANGE = 9.0, 6.0
PLAYABLE_SIZE = 28.0
MOVES = 4


@scalar
def _clear(row: Any) -> None:
    for index in range(row.shape[0]):
        row[index] = 0


@scalar
def _write_traits(world: Any, units: Any, unit: int, row: Any, health_at: int, shield_at: int) -> None:
    """Health, shield and type, into a row of zeros."""
    health, shield, kind = units[unit, HEALTH_SHARE], units[unit, SHIELD_SHARE], world.type_offset[unit]
    row[health_at] = health
    if shield:
        row[shield_at] = shield
    if kind != NOBODY:
        row[shield_at + kind] = 1


@scalar
def _write_legal(world: Any, units: Any, agent: int, allies: int, legal: Any) -> None:
    x, y, ground, stats = units[agent, X], units[agent, Y], world.ground, world.stats
    legal[STOP] = True
    legal[NORTH], legal[SOUTH] = y + 1 < ground[1, Y], y - 1 >= ground[0, Y]
    legal[EAST], legal[WEST] = x + 1 < ground[1, X], x - 1 >= ground[0, X]
    heals = stats[agent, HEALS] > 0
    first, end = (0, allies) if heals else (allies, units.shape[0])
    for other in range(first, end):
        if not (heals and stats[other, HEALS]):
            near = (units[other, X] - x) ** 2 + (units[other, Y] - y) ** 2 <= SHOOT_RANGE**2
            legal[FIXED_ACTIONS + other - first] = near & (units[other, HEALTH] > 0)


@scalar
def _write_others(world: Any, units: Any, living: Any, agent: int, allies: int, legal: Any, row: Any) -> None:
    """A block for each enemy, then for each other ally. It stays zero unless the unit is in sight."""
    x, y, ally_width, enemy_width = units[agent, X], units[agent, Y], 4 + world.traits[0], 4 + world.traits[1]
    first_ally = MOVES + (units.shape[0] - allies) * enemy_width
    for place in range(living.shape[0]):
        other = living[place]
        east, north = (units[other, X] - x) * (1 / SIGHT_RANGE), (units[other, Y] - y) * (1 / SIGHT_RANGE)
        squared = east * east + north * north
        if squared < 1 and other != agent:
            if other < allies:
                at, flag = first_ally + (other - (other > agent)) * ally_width, True
            else:
                at, flag = MOVES + (other - allies) * enemy_width, legal[FIXED_ACTIONS + other - allies]
            block = row[at:]
            block[0], block[1], block[2], block[3] = flag, math.sqrt(squared), east, north
            _write_traits(world, units, other, block, 4, 5)


@scalar
def _write_state(env: int, world: Any, allies: int, actions: int, row: Any) -> None:
    units, stats, at = world.units[env], world.stats, 0
    _clear(row)
    for unit in range(units.shape[0]):
        traits, place = (world.traits[0], at + 2) if unit < allies else (world.traits[1], at + 1)
        if units[unit, HEALTH] > 0:
            units[unit, HEALTH_SHARE] = units[unit, HEALTH] / stats[unit, FULL_HEALTH]
            units[unit, SHIELD_SHARE] = units[unit, SHIELD] / max(stats[unit, FULL_SHIELD], 1.0)
            if unit < allies:
                ticks = max(units[unit, COOLDOWN], 0.0) * TICKS_A_SECOND
                row[at + 1] = (units[unit, ENERGY] if stats[unit, HEALS] else ticks) / stats[unit, COOLDOWN_SCALE]
            for axis in range(2):
                row[place + axis] = (units[unit, axis] - MAP_SIZE / 2) * (1 / PLAYABLE_SIZE)
            _write_traits(world, units, unit, row, at, place + 2)
        at = place + 1 + traits
    for ally in range(allies):
        if world.last_action[env, ally] != NOBODY:
            row[at + ally * actions + world.last_action[env, ally]] = 1


@scalar
def observe(env: int, world: Any, now: Any) -> None:
    units, allies = world.units[env], now.obs.shape[1]
    living = world.living[env, : list_living(units, world.living[env])]
    _write_state(env, world, allies, now.legal.shape[2], now.state[env])
    for agent in range(allies):
        row, legal, alive = now.obs[env, agent], now.legal[env, agent], units[agent, HEALTH] > 0
        _clear(row)
        _clear(legal)
        now.alive[env, agent], legal[NO_OP] = alive, not alive
        for axis in range(2):
            now.position[env, agent, axis] = units[agent, axis] * (1 / SIGHT_RANGE) if alive else 0.0
        if alive:
            _write_legal(world, units, agent, allies, legal)
            for move in range(MOVES):
                row[move] = legal[NORTH + move]
            _write_others(world, units, living, agent, allies, legal, row)
            own = row.shape[0] - world.traits[0]
            _write_traits(world, units, agent, row, own, own + 1)
