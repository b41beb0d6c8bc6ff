"""Setting up a battle: the tables of its units, their formation and the ground."""

import math
from functools import partial

import torch
from torch import Tensor

from marlrobust_bench.catalog.armies import UNITS, Battle
from marlrobust_bench.settings.section import Section
from marlrobust_bench.tasks.battle.rules import WIN_REWARD, play, start
from marlrobust_bench.tasks.battle.views import observe
from marlrobust_bench.tasks.battle.weapons import KILL_REWARD
from marlrobust_bench.tasks.battle.world import (
    ALLY_X,
    ENEMY_X,
    FULL_HEALTH,
    FULL_SHIELD,
    HEALS,
    MAP_SIZE,
    NOBODY,
    RADIUS,
    START_Y,
    STOP,
    TOWERS,
    UNIT_FIELDS,
    WEST,
    World,
)
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.tasks.simulator import Rules, Simulator

STRIP, OPEN_GROUND = ((0, 8), (MAP_SIZE, 24)), ((3, 3), (29, 29))
FORMATION_GAP = 0.05
FULL_RETURN = 20.0


def formation(army: str) -> list[tuple[float, float]]:
    """A square of rows round (0, 0), with each type's units in the order of x, then y."""
    side = math.ceil(math.sqrt(len(army)))
    rows = [
        [2 * UNITS[letter].radius + FORMATION_GAP for letter in army[at : at + side]]
        for at in range(0, len(army), side)
    ]
    left, y, places = -max(map(sum, rows)) / 2, -sum(map(max, rows)) / 2, []
    for row in rows:
        places += [(left + sum(row[:index]) + width / 2, y + max(row) / 2) for index, width in enumerate(row)]
        y += max(row)
    return [place for _, place in sorted(zip(map(army.index, army), places, strict=True))]


def _type_offsets(battle: Battle) -> list[int]:
    """Among stalkers and zealots alone, SMAC numbers the enemy's types the other way round."""
    sides = ((battle.allies, battle.types), (battle.enemies, "zs" if battle.types == "sz" else battle.types))
    return [
        battle.traits(army) - 1 - len(types) + types.index(letter) if types else NOBODY
        for army, types in sides
        for letter in army
    ]


def _spacing(stats: Tensor) -> Tensor:
    """Units collide within their own layer: on the ground, striding above it, or in the air."""
    layer = stats[:, TOWERS] + 2 * stats[:, HEALS]
    return (stats[:, None, RADIUS] + stats[:, RADIUS]) * (layer[:, None] == layer)


def build(battle: Battle, settings: Section, envs: int, device: torch.device, seed: int, first_slot: int) -> Simulator:
    allies, count = len(battle.allies), len(battle.allies + battle.enemies)
    stats = torch.tensor([UNITS[letter] for letter in battle.allies + battle.enemies], dtype=torch.float64)
    stats[allies:, [FULL_HEALTH, FULL_SHIELD]] *= battle.enemy_health / 100
    total_reward = stats[allies:, [FULL_HEALTH, FULL_SHIELD]].sum() + KILL_REWARD * len(battle.enemies) + WIN_REWARD
    places = [(ALLY_X + x, START_Y + y) for x, y in formation(battle.allies)]
    places += [(ENEMY_X - x, START_Y - y) for x, y in formation(battle.enemies)]
    world = World(
        stats=stats,
        formation=torch.tensor(places, dtype=torch.float64),
        type_offset=torch.tensor(_type_offsets(battle)),
        spacing=_spacing(stats),
        ground=torch.tensor(OPEN_GROUND if battle.kiting else STRIP, dtype=torch.float64),
        traits=torch.tensor([battle.traits(battle.allies), battle.traits(battle.enemies)]),
        horizon=torch.tensor([battle.horizon]),
        reward_scale=FULL_RETURN / total_reward[None],
        units=torch.zeros(envs, count, UNIT_FIELDS, dtype=torch.float64),
        target=torch.zeros(envs, count, dtype=torch.int64),
        living=torch.zeros(envs, count, dtype=torch.uint8),
        crowding=torch.zeros(envs, count * (count - 1) // 2, 2, dtype=torch.uint8),
        last_action=torch.zeros(envs, allies, dtype=torch.int64),
    )
    ally_width = 3 + battle.traits(battle.allies)
    health = slice(0, len(battle.allies) * ally_width, ally_width)
    spec = TaskSpec(
        **battle.sizes._asdict(), has_illegal_actions=True, idle_action=STOP, retreat_action=WEST, health=health
    )
    return Simulator(spec, Rules(start, play, observe), world, envs, device, seed, first_slot)


def builder(battle: Battle) -> partial[Simulator]:
    return partial(build, battle)
