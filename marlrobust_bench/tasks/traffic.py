"""Traffic Junction (Singh, Jain and Sukhbaatar 2019) at vision 0: cars see only their own cell."""

from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.compute.random import draw_below, draw_uniform
from marlrobust_bench.settings.tasks import TrafficSettings
from marlrobust_bench.tasks import roads
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.tasks.simulator import Rules, Simulator

GAS, BRAKE = range(2)
AGE_REWARD, COLLISION_REWARD = -0.01, -10.0
EMPTY = -1
LAST_ACTION, ROUTE, FIRST_CELL = range(3)  # an observation ends with the count of cars on the cell
SLOT_STATE = 4


class Roads(NamedTuple):
    routes: Tensor  # [route, index]: road cell numbers, then EMPTY
    coordinates: Tensor  # [road cell, (row, column)], as shares of the map
    entry_routes: Tensor  # [entry, choice]
    horizon: Tensor  # [1]


class World(NamedTuple):
    routes: Tensor  # the first four are `Roads`
    coordinates: Tensor
    entry_routes: Tensor
    horizon: Tensor
    arrival: Tensor  # [1]
    route: Tensor  # [env, slot], or EMPTY
    travelled: Tensor  # [env, slot], cells along the route
    age: Tensor  # [env, slot]
    last_action: Tensor  # [env, slot]
    occupancy: Tensor  # [env, road cell]
    crashed: Tensor  # [env]


@scalar
def start(env: int, world: Any, counters: Any) -> None:
    for slot in range(world.route.shape[1]):
        world.route[env, slot] = EMPTY
    for cell in range(world.occupancy.shape[1]):
        world.occupancy[env, cell] = 0
    world.crashed[env] = False


@scalar
def cell_of(env: int, world: Any, slot: int) -> Any:
    return world.routes[world.route[env, slot], world.travelled[env, slot]]


@scalar
def drive(env: int, world: Any, slot: int, action: int) -> bool:
    """Move one car, and say whether it left the map."""
    world.age[env, slot] += 1
    world.last_action[env, slot] = action
    if action == BRAKE:
        return False
    world.occupancy[env, cell_of(env, world, slot)] -= 1
    world.travelled[env, slot] += 1
    if cell_of(env, world, slot) == EMPTY:
        world.route[env, slot] = EMPTY
        return True
    world.occupancy[env, cell_of(env, world, slot)] += 1
    return False


@scalar
def admit(env: int, world: Any, entry: int, counters: Any) -> None:
    """Perhaps start a car in a random free slot, even on an occupied cell."""
    free = 0
    for slot in range(world.route.shape[1]):
        if world.route[env, slot] == EMPTY:
            free += 1
    # Always three draws, so that every team meets the same stream of arrivals.
    arrives = draw_uniform(env, counters) < world.arrival[0]
    route = world.entry_routes[entry, draw_below(env, counters, world.entry_routes.shape[1])]
    skip = draw_below(env, counters, free)
    for slot in range(world.route.shape[1]):
        if arrives and world.route[env, slot] == EMPTY:
            if skip == 0:
                world.route[env, slot] = route
                world.travelled[env, slot] = world.age[env, slot] = 0
                world.last_action[env, slot] = GAS
                world.occupancy[env, cell_of(env, world, slot)] += 1
            skip -= 1


@scalar
def play(env: int, world: Any, now: Any, actions: Any, counters: Any) -> None:
    through, total = 0, 0.0
    for slot in range(world.route.shape[1]):
        now.departed[env, slot] = world.route[env, slot] != EMPTY and drive(env, world, slot, actions[env, slot])
        if now.departed[env, slot]:
            through += 1
    for entry in range(world.entry_routes.shape[0]):
        admit(env, world, entry, counters)
    for slot in range(world.route.shape[1]):
        reward = 0.0
        if world.route[env, slot] != EMPTY:
            reward = AGE_REWARD * world.age[env, slot]
            if world.occupancy[env, cell_of(env, world, slot)] > 1:
                reward += COLLISION_REWARD
                world.crashed[env] = True
        total += reward
        # A car that has only just arrived chose nothing, and its slot's last car is not to blame.
        now.agent_reward[env, slot] = reward if world.age[env, slot] > 0 else 0.0
    now.reward[env] = total
    now.throughput[env] = through
    now.truncated[env] = now.clock[env] >= world.horizon[0]
    now.won[env] = now.truncated[env] and not world.crashed[env]


@scalar
def observe(env: int, world: Any, now: Any) -> None:
    cells, width = world.occupancy.shape[1], now.obs.shape[2]
    for cell in range(cells):
        now.state[env, cell] = world.occupancy[env, cell]
    for slot in range(world.route.shape[1]):
        for feature in range(width):
            now.obs[env, slot, feature] = 0
        alive = world.route[env, slot] != EMPTY
        now.alive[env, slot] = alive
        now.position[env, slot, 0] = now.position[env, slot, 1] = 0
        if alive:
            cell = cell_of(env, world, slot)
            now.obs[env, slot, LAST_ACTION] = world.last_action[env, slot]
            now.obs[env, slot, ROUTE] = world.route[env, slot] / (world.routes.shape[0] - 1)
            now.obs[env, slot, FIRST_CELL + cell] = 1
            now.obs[env, slot, width - 1] = world.occupancy[env, cell]
            for axis in range(2):
                now.position[env, slot, axis] = world.coordinates[cell, axis]
        first = cells + slot * SLOT_STATE
        now.state[env, first] = alive
        now.state[env, first + 1] = now.obs[env, slot, ROUTE]
        for axis in range(2):
            now.state[env, first + 2 + axis] = now.position[env, slot, axis]


@cache
def _tables(road_map: roads.RoadMap) -> tuple[Roads, Tensor]:
    """The map as tensors, and its decoys: a moving and a waiting car on every cell."""
    routes = road_map.routes()
    cells = sorted({cell for route in routes for cell in route})
    table = torch.full((len(routes), max(map(len, routes)) + 1), EMPTY)
    decoys = torch.zeros(2, len(cells), FIRST_CELL + road_map.channels)
    for number, route in enumerate(routes):
        numbered = torch.tensor([cells.index(cell) for cell in route])
        table[number, : len(route)] = numbered
        decoys[:, numbered, ROUTE] = number / (len(routes) - 1)
    decoys[..., FIRST_CELL : FIRST_CELL + len(cells)] = torch.eye(len(cells))
    decoys[..., -1] = decoys[BRAKE, :, LAST_ACTION] = 1
    entry_routes = torch.arange(len(routes)).view(len(road_map.entries), -1)
    coordinates = torch.tensor(cells) / (road_map.size - 1)
    return Roads(table, coordinates, entry_routes, torch.tensor([road_map.horizon])), decoys.flatten(0, 1)


def build(
    road_map: roads.RoadMap, settings: TrafficSettings, envs: int, device: torch.device, seed: int, first_slot: int
) -> Simulator:
    tables, decoys = _tables(road_map)
    cells, slots = len(tables.coordinates), road_map.slots
    spec = TaskSpec(
        agents=slots,
        obs_size=FIRST_CELL + road_map.channels,
        state_size=cells + slots * SLOT_STATE,
        actions=2,
        horizon=road_map.horizon,
        has_agent_rewards=True,
        decoys=decoys,
        distance_norm=1,
        idle_action=BRAKE,
        throughput_action=GAS,
    )
    route, travelled, age, last_action = torch.zeros(4, envs, slots, dtype=torch.int64)
    occupancy, crashed = torch.zeros(envs, cells, dtype=torch.int64), torch.zeros(envs, dtype=torch.bool)
    world = World(*tables, torch.tensor([settings.arrival]), route, travelled, age, last_action, occupancy, crashed)
    return Simulator(spec, Rules(start, play, observe), world, envs, device, seed, first_slot)


build_easy = partial(build, roads.EASY)
build_medium = partial(build, roads.MEDIUM)
build_hard = partial(build, roads.HARD)
