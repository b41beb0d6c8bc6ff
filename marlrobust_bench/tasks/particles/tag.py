"""mpe2's simple_tag: three predators chase a faster prey round two obstacles. The prey is scripted."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.settings.section import Section
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.tasks.particles.physics import (
    ACTIONS,
    IDLE,
    RADIUS,
    Body,
    coasting,
    coasting_distance,
    direction,
    make_bodies,
    move,
    scatter,
    thrust,
    touches,
)
from marlrobust_bench.tasks.particles.views import (
    join_observations,
    write_motion,
    write_offsets,
    write_positions,
    write_velocity,
)
from marlrobust_bench.tasks.simulator import Rules, Simulator

PREDATORS, PREY, FIRST_OBSTACLE, BODIES = 3, 3, 4, 6
KINDS = [*[Body(0.075, 3.0, 1.0)] * PREDATORS, Body(0.05, 4.0, 1.3), *[Body(0.2)] * 2]
HORIZON = 25
TOUCH_REWARD = 10.0
RETURN_BOUNDS = (0.0, 200.0)

FORESIGHT, PREY_STRIDE = 0.3, 0.12  # seconds that the prey looks ahead, and what one action moves it by then
PREDATOR_SCALE, OBSTACLE_SCALE = 0.25, 0.05  # distances over which its fear of each fades


class World(NamedTuple):
    kinds: Tensor  # the first four are `Bodies`
    position: Tensor
    velocity: Tensor
    force: Tensor
    prey_action: Tensor  # [env], the last one


@scalar
def start(env: int, world: Any, counters: Any) -> None:
    for body in range(BODIES):
        scatter(env, world, body, 1.0 if body < FIRST_OBSTACLE else 0.9, counters)


@scalar
def border_cost(coordinate: float) -> float:
    """What mpe2 charges its prey for leaving the middle."""
    far = abs(coordinate)
    return 0.0 if far < 0.9 else 10 * (far - 0.9) if far < 1 else math.exp(2 * far - 2)


@scalar
def prey_choice(env: int, world: Any) -> int:
    """The action that heads for the least danger: from predators, obstacles and the border."""
    best, least = IDLE, math.inf
    for action in range(ACTIONS):
        x = coasting(env, world, PREY, 0, FORESIGHT) + PREY_STRIDE * direction(action, 0)
        y = coasting(env, world, PREY, 1, FORESIGHT) + PREY_STRIDE * direction(action, 1)
        danger = border_cost(x) + border_cost(y)
        for body in range(BODIES):
            if body != PREY:
                gap = coasting_distance(env, world, body, x, y, FORESIGHT) - world.kinds[body, RADIUS]
                danger += math.exp(-gap / (PREDATOR_SCALE if body < PREY else OBSTACLE_SCALE))
        if danger < least:
            best, least = action, danger
    return best


@scalar
def play(env: int, world: Any, now: Any, actions: Any, counters: Any) -> None:
    world.prey_action[env] = prey_choice(env, world)
    thrust(env, world, PREY, world.prey_action[env])
    move(env, world, actions)
    now.reward[env] = TOUCH_REWARD * touches(env, world, PREY, PREDATORS)
    for agent in range(PREDATORS):
        now.agent_reward[env, agent] = now.reward[env]
    now.truncated[env] = now.clock[env] >= HORIZON


@scalar
def _write_view(env: int, world: Any, body: int, row: Any, at: int) -> int:
    at = write_motion(env, world, body, row, at)
    at = write_offsets(env, world, body, FIRST_OBSTACLE, BODIES, row, at)
    return write_offsets(env, world, body, 0, FIRST_OBSTACLE, row, at)


@scalar
def observe(env: int, world: Any, now: Any) -> None:
    for agent in range(PREDATORS):
        row = now.obs[env, agent]
        write_velocity(env, world, PREY, row, _write_view(env, world, agent, row, 0))
    _write_view(env, world, PREY, now.state[env], join_observations(env, now))
    write_positions(env, world, now, 2.0)


def build(settings: Section, envs: int, device: torch.device, seed: int, first_slot: int) -> Simulator:
    spec = TaskSpec(
        agents=PREDATORS,
        obs_size=16,
        state_size=62,
        actions=ACTIONS,
        horizon=HORIZON,
        has_win=False,
        return_bounds=RETURN_BOUNDS,
    )
    world = World(*make_bodies(KINDS, envs), torch.zeros(envs, dtype=torch.int64))
    return Simulator(spec, Rules(start, play, observe), world, envs, device, seed, first_slot)
