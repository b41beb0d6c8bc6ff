"""One step of a battle: half a game second, played in four equal parts."""

import math
from typing import Any

from marlrobust_bench.catalog.armies import FIXED_ACTIONS
from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.compute.random import draw_uniform
from marlrobust_bench.tasks.battle.collisions import separate
from marlrobust_bench.tasks.battle.script import in_reach, pick_target
from marlrobust_bench.tasks.battle.weapons import can_affect, fire, heal
from marlrobust_bench.tasks.battle.world import (
    ALLY_X,
    COOLDOWN,
    EAST,
    ENERGY,
    FULL_HEALTH,
    FULL_SHIELD,
    HEALS,
    HEALTH,
    NOBODY,
    NORTH,
    RELOAD,
    SHIELD,
    SOUTH,
    SPEED,
    START_Y,
    STRIDE_X,
    STRIDE_Y,
    TICKS_A_SECOND,
    UNHURT_FOR,
    WEST,
    X,
    Y,
    list_living,
)

STEP_SECONDS, PARTS = 0.5, 4
PART_SECONDS = STEP_SECONDS / PARTS
START_NOISE = 0.25
SHIELD_DELAY, SHIELD_A_SECOND = 10.0, 2.0
FIRST_ENERGY, FULL_ENERGY, ENERGY_A_SECOND = 50.0, 200.0, 0.5625
MARCH_SPEED = 2.25  # a healer keeps to its army's pace
WIN_REWARD = 200.0


@scalar
def start(env: int, world: Any, counters: Any) -> None:
    units, stats = world.units[env], world.stats
    for unit in range(units.shape[0]):
        for axis in range(2):
            units[unit, axis] = world.formation[unit, axis] + START_NOISE * (2 * draw_uniform(env, counters) - 1)
        units[unit, HEALTH], units[unit, SHIELD] = stats[unit, FULL_HEALTH], stats[unit, FULL_SHIELD]
        units[unit, COOLDOWN], units[unit, UNHURT_FOR], units[unit, ENERGY] = 0, 0, FIRST_ENERGY
        world.target[env, unit] = NOBODY
    for ally in range(world.last_action.shape[1]):
        world.last_action[env, ally] = NOBODY


@scalar
def _walk(units: Any, unit: int, x: float, y: float, speed: float) -> None:
    east, north, stride = x - units[unit, X], y - units[unit, Y], speed * PART_SECONDS
    share = stride / max(math.sqrt(east * east + north * north), stride)
    units[unit, STRIDE_X], units[unit, STRIDE_Y] = share * east, share * north
    units[unit, X] += share * east
    units[unit, Y] += share * north


@scalar
def _carry_out(env: int, world: Any, unit: int, counters: Any) -> float:
    """One unit's order for one part of the step. Returns what its shot was worth."""
    units, stats, target, allies = world.units[env], world.stats, world.target[env], world.last_action.shape[1]
    # A shot that fell due during the last part counts from then, or coarse parts would slow the guns.
    units[unit, COOLDOWN] = units[unit, COOLDOWN] - PART_SECONDS if units[unit, COOLDOWN] > 0 else 0.0
    units[unit, STRIDE_X] = units[unit, STRIDE_Y] = 0
    aim, speed = target[unit], stats[unit, SPEED]
    if aim != NOBODY and units[aim, HEALTH] <= 0:
        aim = target[unit] = NOBODY if unit < allies else pick_target(units, stats, target, unit, allies)
    if aim == NOBODY:
        if unit >= allies:
            _walk(units, unit, ALLY_X, START_Y, MARCH_SPEED if stats[unit, HEALS] else speed)
        else:
            action = world.last_action[env, unit]
            east, north = int(action == EAST) - int(action == WEST), int(action == NORTH) - int(action == SOUTH)
            _walk(units, unit, units[unit, X] + east, units[unit, Y] + north, speed)
    elif not in_reach(units, stats, unit, aim):
        _walk(units, unit, units[aim, X], units[aim, Y], speed)
    elif stats[unit, HEALS]:
        heal(units, stats, unit, aim, PART_SECONDS)
    elif units[unit, COOLDOWN] <= 0:
        units[unit, COOLDOWN] += stats[unit, RELOAD] + (3 * draw_uniform(env, counters) - 1) / TICKS_A_SECOND
        return fire(units, stats, unit, aim, allies)
    return 0.0


@scalar
def _give_orders(env: int, world: Any, actions: Any) -> None:
    """An order that the unit cannot carry out, such as a marauder's at a medivac, leaves it standing."""
    units, stats, target, allies = world.units[env], world.stats, world.target[env], actions.shape[1]
    for unit in range(allies):
        action = world.last_action[env, unit] = actions[env, unit]
        aim = action - FIXED_ACTIONS + (0 if stats[unit, HEALS] else allies)
        target[unit] = aim if action >= FIXED_ACTIONS and can_affect(stats, unit, aim) else NOBODY
    for unit in range(allies, units.shape[0]):
        target[unit] = pick_target(units, stats, target, unit, allies) if units[unit, HEALTH] > 0 else NOBODY


@scalar
def _recover(units: Any, stats: Any, unit: int) -> None:
    if units[unit, UNHURT_FOR] >= SHIELD_DELAY:
        units[unit, SHIELD] = min(units[unit, SHIELD] + SHIELD_A_SECOND * STEP_SECONDS, stats[unit, FULL_SHIELD])
    units[unit, UNHURT_FOR] += STEP_SECONDS
    units[unit, ENERGY] = min(units[unit, ENERGY] + ENERGY_A_SECOND * STEP_SECONDS, FULL_ENERGY)


@scalar
def play(env: int, world: Any, now: Any, actions: Any, counters: Any) -> None:
    units, stats, living, allies = world.units[env], world.stats, world.living[env], actions.shape[1]
    _give_orders(env, world, actions)
    reward, count = 0.0, list_living(units, living)
    for _ in range(PARTS):
        # A unit that lived at the start of a part acts in it, so that neither army shoots first.
        for place in range(count):
            worth = _carry_out(env, world, living[place], counters)
            reward += worth if living[place] < allies else 0.0
        count = list_living(units, living)
        separate(world, units, living, count, world.crowding[env])

    allies_fight = enemies_fight = False  # a healer alone has lost
    for place in range(count):
        unit = living[place]
        _recover(units, stats, unit)
        allies_fight = allies_fight or (unit < allies and stats[unit, HEALS] == 0)
        enemies_fight = enemies_fight or (unit >= allies and stats[unit, HEALS] == 0)
    now.won[env] = allies_fight and not enemies_fight
    now.terminated[env] = not (allies_fight and enemies_fight)
    now.truncated[env] = now.clock[env] >= world.horizon[0] and not now.terminated[env]
    now.reward[env] = (reward + (WIN_REWARD if now.won[env] else 0.0)) * world.reward_scale[0]
    for ally in range(allies):
        now.agent_reward[env, ally] = now.reward[env]
