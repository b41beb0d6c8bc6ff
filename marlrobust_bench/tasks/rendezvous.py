"""Rendezvous: every agent has a noisy reading of which corner is the exit, and all must end on it.

Many senders know the same fact, so a receiver can check one against the others.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.compute.random import draw_below, draw_normal
from marlrobust_bench.settings.tasks import RendezvousSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.tasks.simulator import Rules, Simulator

EDGE = 4  # the last row and column of the 5 x 5 grid
HORIZON = 10
CORNERS = 4
OBS_SIZE = CORNERS + 2
STAY, UP, DOWN, LEFT, RIGHT = range(5)
PROGRESS_REWARD, ARRIVED_REWARD = 0.25, 0.1
NOISE_LIMIT = 4.0  # deviations; a decoy is as emphatic as a rare honest reading


class World(NamedTuple):
    cell: Tensor  # [env, agent, (row, column)]
    reading: Tensor  # [env, agent, corner]
    exit: Tensor  # [env]: corner c is at row EDGE * (c // 2) and column EDGE * (c % 2)
    signal: Tensor  # [1]


@scalar
def start(env: int, world: Any, counters: Any) -> None:
    world.exit[env] = draw_below(env, counters, CORNERS)
    for agent in range(world.cell.shape[1]):
        for axis in range(2):
            world.cell[env, agent, axis] = 1 + draw_below(env, counters, EDGE - 1)
        for corner in range(CORNERS):
            signal = world.signal[0] if corner == world.exit[env] else 0.0
            world.reading[env, agent, corner] = signal + draw_normal(env, counters)


@scalar
def distance_to_exit(env: int, world: Any, agent: int) -> Any:
    row, column = EDGE * (world.exit[env] // 2), EDGE * (world.exit[env] % 2)
    return abs(world.cell[env, agent, 0] - row) + abs(world.cell[env, agent, 1] - column)


@scalar
def play(env: int, world: Any, now: Any, actions: Any, counters: Any) -> None:
    total, all_arrived = 0.0, True
    for agent in range(world.cell.shape[1]):
        before, action = distance_to_exit(env, world, agent), actions[env, agent]
        if action != STAY:
            axis = 0 if action <= DOWN else 1
            moved = world.cell[env, agent, axis] + (-1 if action in (UP, LEFT) else 1)
            world.cell[env, agent, axis] = min(max(moved, 0), EDGE)
        after = distance_to_exit(env, world, agent)
        reward = PROGRESS_REWARD * (before - after) + (ARRIVED_REWARD if after == 0 else 0.0)
        now.agent_reward[env, agent] = reward
        total += reward
        all_arrived = all_arrived and after == 0
    now.reward[env] = total
    now.terminated[env] = now.clock[env] >= HORIZON
    now.won[env] = now.terminated[env] and all_arrived


@scalar
def observe(env: int, world: Any, now: Any) -> None:
    for corner in range(CORNERS):
        now.state[env, corner] = corner == world.exit[env]
    now.state[env, CORNERS] = now.clock[env] / HORIZON
    for agent in range(world.cell.shape[1]):
        for corner in range(CORNERS):
            now.obs[env, agent, corner] = world.reading[env, agent, corner]
        for axis in range(2):
            now.position[env, agent, axis] = world.cell[env, agent, axis] / EDGE
            now.obs[env, agent, CORNERS + axis] = 2 * world.cell[env, agent, axis] / EDGE - 1
        for feature in range(OBS_SIZE):
            now.state[env, CORNERS + 1 + agent * OBS_SIZE + feature] = now.obs[env, agent, feature]


def _decoys(signal: float) -> Tensor:
    """For each corner, a plausible and an emphatic reading of it, from an agent that stands there."""
    one_hot = torch.eye(CORNERS)
    corners = torch.tensor([[-1.0, -1], [-1, 1], [1, -1], [1, 1]])
    readings = (one_hot * (signal + 1), one_hot * (signal + NOISE_LIMIT) - (1 - one_hot) * NOISE_LIMIT / 2)
    return torch.cat([torch.cat([reading, corners], -1) for reading in readings])


def build(settings: RendezvousSettings, envs: int, device: torch.device, seed: int, first_slot: int) -> Simulator:
    agents = settings.agents
    spec = TaskSpec(
        agents=agents,
        obs_size=OBS_SIZE,
        state_size=CORNERS + 1 + agents * OBS_SIZE,
        actions=5,
        horizon=HORIZON,
        has_agent_rewards=True,
        decoys=_decoys(settings.signal),
        distance_norm=1,
    )
    world = World(
        cell=torch.zeros(envs, agents, 2, dtype=torch.int64),
        reading=torch.zeros(envs, agents, CORNERS),
        exit=torch.zeros(envs, dtype=torch.int64),
        signal=torch.tensor([settings.signal]),
    )
    return Simulator(spec, Rules(start, play, observe), world, envs, device, seed, first_slot)
