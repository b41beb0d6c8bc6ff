"""Predator-prey after Ding et al. (2020): eight short-sighted predators, three of whom it takes to catch a prey.

Each predator is credited with its own progress towards the nearest free prey, which is what MAPPO learns from.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.settings.tasks import PredatorPreySettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.tasks.particles.physics import (
    ACCELERATION,
    ACTIONS,
    Body,
    coasting,
    coasting_distance,
    distance,
    make_bodies,
    move,
    next_nearest,
    offset,
    scatter,
    touches,
)
from marlrobust_bench.tasks.particles.views import (
    write_motion,
    write_nearest,
    write_offsets,
    write_positions,
    write_velocity,
)
from marlrobust_bench.tasks.simulator import Rules, Simulator

PREDATORS, PREY = 8, 3
BODIES = PREDATORS + PREY
KINDS = [Body(radius=0.04, acceleration=5.0)] * PREDATORS + [Body(radius=0.05, acceleration=7.0, solid=False)] * PREY
HORIZON = 40
SIGHT, MATES_SEEN, PREY_FEATURES = 0.4, 3, 6
COMPANY = 3
BORDER, BORDER_FORCE = 0.8, 2.0
CAPTURE_REWARD = 10.0
FORESIGHT = 0.3  # seconds
PROGRESS_REWARD, OWN_CAPTURE_REWARD = 5.0, 1.0


class World(NamedTuple):
    kinds: Tensor  # the first four are `Bodies`
    position: Tensor
    velocity: Tensor
    force: Tensor
    caught: Tensor  # [env, body]
    quarry: Tensor  # [env, predator, axis]: where its nearest free prey was headed before the step
    capture_radius: Tensor  # [1]


@scalar
def start(env: int, world: Any, counters: Any) -> None:
    for body in range(BODIES):
        scatter(env, world, body, 1.0, counters)
        world.caught[env, body] = False


@scalar
def flee(env: int, world: Any, prey: int) -> None:
    """Away from the nearest predator along the axis on which they are further apart, and back from the border."""
    hunter, acceleration = next_nearest(env, world, prey, 0, PREDATORS, -1), world.kinds[prey, ACCELERATION]
    axis = 0 if abs(offset(env, world, hunter, prey, 0)) > abs(offset(env, world, hunter, prey, 1)) else 1
    world.force[env, prey, axis] = math.copysign(acceleration, offset(env, world, hunter, prey, axis))
    place = world.position[env, prey]
    axis = 0 if abs(place[0]) > abs(place[1]) else 1
    if abs(place[axis]) > BORDER:
        world.force[env, prey, axis] -= math.copysign(BORDER_FORCE * acceleration, place[axis])


@scalar
def pick_quarry(env: int, world: Any, predator: int) -> None:
    shortest = math.inf
    for prey in range(PREDATORS, BODIES):
        gap = distance(env, world, predator, prey)
        if not world.caught[env, prey] and gap < shortest:
            shortest = gap
            for axis in range(2):
                world.quarry[env, predator, axis] = coasting(env, world, prey, axis, FORESIGHT)


@scalar
def way_to_go(env: int, world: Any, predator: int) -> float:
    quarry = world.quarry[env, predator]
    return coasting_distance(env, world, predator, quarry[0], quarry[1], FORESIGHT)


@scalar
def hunt(env: int, world: Any, now: Any, prey: int) -> float:
    """Catch a free prey if enough predators are near, and return the team's reward for it."""
    radius = world.capture_radius[0]
    hunter, total, gap = -1, 0.0, 0.0
    for _ in range(COMPANY):
        hunter = next_nearest(env, world, prey, 0, PREDATORS, hunter)
        gap = distance(env, world, prey, hunter)
        total += gap
    if gap >= radius:
        return -total / COMPANY
    world.caught[env, prey] = True
    world.velocity[env, prey, 0] = world.velocity[env, prey, 1] = 0
    for predator in range(PREDATORS):
        if distance(env, world, prey, predator) < radius:
            now.agent_reward[env, predator] += OWN_CAPTURE_REWARD
    return CAPTURE_REWARD


@scalar
def play(env: int, world: Any, now: Any, actions: Any, counters: Any) -> None:
    for prey in range(PREDATORS, BODIES):
        if not world.caught[env, prey]:
            flee(env, world, prey)
    for predator in range(PREDATORS):
        pick_quarry(env, world, predator)
        now.agent_reward[env, predator] = PROGRESS_REWARD * way_to_go(env, world, predator)
    move(env, world, actions)
    reward, won = 0.0, True
    for predator in range(PREDATORS):
        now.agent_reward[env, predator] -= PROGRESS_REWARD * way_to_go(env, world, predator)
        reward -= touches(env, world, predator, PREDATORS) / 2
    for prey in range(PREDATORS, BODIES):
        if not world.caught[env, prey]:
            reward += hunt(env, world, now, prey)
        won = won and world.caught[env, prey]
    now.reward[env], now.won[env] = reward, won
    now.terminated[env] = won or now.clock[env] >= HORIZON


@scalar
def observe(env: int, world: Any, now: Any) -> None:
    state = now.state[env]
    for predator in range(PREDATORS):
        row = now.obs[env, predator]
        at = write_motion(env, world, predator, row, 0)
        for prey in range(PREDATORS, BODIES):
            for feature in range(PREY_FEATURES):
                row[at + feature] = 0
            if distance(env, world, predator, prey) < SIGHT:
                row[at] = 1
                end = write_offsets(env, world, predator, prey, prey + 1, row, at + 1)
                row[write_velocity(env, world, prey, row, end)] = world.caught[env, prey]
            at += PREY_FEATURES
        write_nearest(env, world, predator, 0, PREDATORS, MATES_SEEN, row, at)
    at = 0
    for body in range(BODIES):
        at = write_motion(env, world, body, state, at)
    for prey in range(PREY):
        state[at + prey] = world.caught[env, PREDATORS + prey]
    state[at + PREY] = now.clock[env] / HORIZON
    write_positions(env, world, now, SIGHT)


def build(settings: PredatorPreySettings, envs: int, device: torch.device, seed: int, first_slot: int) -> Simulator:
    spec = TaskSpec(
        agents=PREDATORS,
        obs_size=4 + PREY * PREY_FEATURES + 2 * MATES_SEEN,
        state_size=4 * BODIES + PREY + 1,
        actions=ACTIONS,
        horizon=HORIZON,
        has_agent_rewards=True,
    )
    world = World(
        *make_bodies(KINDS, envs),
        caught=torch.zeros(envs, BODIES, dtype=torch.bool),
        quarry=torch.zeros(envs, PREDATORS, 2, dtype=torch.float64),
        capture_radius=torch.tensor([settings.capture_radius], dtype=torch.float64),
    )
    return Simulator(spec, Rules(start, play, observe), world, envs, device, seed, first_slot)
