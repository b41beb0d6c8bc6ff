"""Cooperative navigation (Ding et al. 2020): seven agents, who each see only what is nearest, cover seven landmarks.

The team's reward is I2C's. Each agent is also credited with its own progress, which is what MAPPO learns from.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.settings.tasks import NavigationSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.tasks.particles.physics import (
    ACTIONS,
    Body,
    coasting_distance,
    distance,
    make_bodies,
    move,
    next_nearest,
    scatter,
    touches,
)
from marlrobust_bench.tasks.particles.views import write_motion, write_nearest, write_positions
from marlrobust_bench.tasks.simulator import Rules, Simulator

AGENTS, SEEN = 7, 3
KINDS = [Body(radius=0.05, acceleration=5.0)] * AGENTS + [Body(radius=0.05, solid=False)] * AGENTS
START_GAP = 0.22
FORESIGHT = 0.3  # seconds
PROGRESS_REWARD, COVER_REWARD, TOUCH_REWARD = 5.0, 0.3, -0.3
OWN_STATE = 6


class World(NamedTuple):
    kinds: Tensor  # the first four are `Bodies`
    position: Tensor
    velocity: Tensor
    force: Tensor
    match: Tensor  # [env, body]: an agent's landmark, and a landmark's agent
    touched: Tensor  # [env]
    cover_radius: Tensor  # [1]
    horizon: Tensor  # [1]
    strict: Tensor  # [1]


@scalar
def pair_off(env: int, world: Any) -> None:
    """Match agents with landmarks, the closest pair first."""
    for body in range(2 * AGENTS):
        world.match[env, body] = -1
    for _ in range(AGENTS):
        pair, shortest = (0, AGENTS), math.inf
        for agent in range(AGENTS):
            for landmark in range(AGENTS, 2 * AGENTS):
                if world.match[env, agent] < 0 and world.match[env, landmark] < 0:
                    gap = distance(env, world, agent, landmark)
                    if gap < shortest:
                        pair, shortest = (agent, landmark), gap
        world.match[env, pair[0]], world.match[env, pair[1]] = pair[1], pair[0]


@scalar
def start(env: int, world: Any, counters: Any) -> None:
    for body in range(2 * AGENTS):
        crowded = True
        while crowded:
            scatter(env, world, body, 1.0, counters)
            crowded = False
            for other in range(body - body % AGENTS, body):
                crowded = crowded or distance(env, world, body, other) <= START_GAP
    world.touched[env] = False
    pair_off(env, world)


@scalar
def way_to_go(env: int, world: Any, agent: int) -> float:
    goal = world.position[env, world.match[env, agent]]
    return coasting_distance(env, world, agent, goal[0], goal[1], FORESIGHT)


@scalar
def play(env: int, world: Any, now: Any, actions: Any, counters: Any) -> None:
    radius = world.cover_radius[0]
    for agent in range(AGENTS):
        now.agent_reward[env, agent] = PROGRESS_REWARD * way_to_go(env, world, agent)
    move(env, world, actions)
    total, touching, covered = 0.0, 0, True
    for agent in range(AGENTS):
        left, own_touches = way_to_go(env, world, agent), touches(env, world, agent, AGENTS)
        now.agent_reward[env, agent] += (
            COVER_REWARD * (left < radius) + TOUCH_REWARD * own_touches - PROGRESS_REWARD * left
        )
        touching += own_touches
    for landmark in range(AGENTS, 2 * AGENTS):
        gap = distance(env, world, landmark, next_nearest(env, world, landmark, 0, AGENTS, -1))
        total, covered = total + gap, covered and gap < radius
    now.reward[env] = -total - touching / 2
    world.touched[env] = touching > 0 or (world.strict[0] and world.touched[env])
    now.terminated[env] = now.clock[env] >= world.horizon[0]
    now.won[env] = now.terminated[env] and covered and not world.touched[env]
    pair_off(env, world)


@scalar
def observe(env: int, world: Any, now: Any) -> None:
    state = now.state[env]
    for agent in range(AGENTS):
        row = now.obs[env, agent]
        at = write_motion(env, world, agent, row, 0)
        at = write_nearest(env, world, agent, AGENTS, 2 * AGENTS, SEEN, row, at)
        write_nearest(env, world, agent, 0, AGENTS, SEEN, row, at)
        at = write_motion(env, world, agent, state, agent * OWN_STATE)
        for axis in range(2):
            state[at + axis] = world.position[env, world.match[env, agent], axis]
    state[AGENTS * OWN_STATE] = now.clock[env] / world.horizon[0]
    write_positions(env, world, now, 2.0)


def build(settings: NavigationSettings, envs: int, device: torch.device, seed: int, first_slot: int) -> Simulator:
    spec = TaskSpec(
        agents=AGENTS,
        obs_size=4 + 4 * SEEN,
        state_size=AGENTS * OWN_STATE + 1,
        actions=ACTIONS,
        horizon=settings.horizon,
        has_agent_rewards=True,
    )
    world = World(
        *make_bodies(KINDS, envs),
        match=torch.zeros(envs, 2 * AGENTS, dtype=torch.int64),
        touched=torch.zeros(envs, dtype=torch.bool),
        cover_radius=torch.tensor([settings.cover_radius], dtype=torch.float64),
        horizon=torch.tensor([settings.horizon]),
        strict=torch.tensor([settings.strict]),
    )
    return Simulator(spec, Rules(start, play, observe), world, envs, device, seed, first_slot)
