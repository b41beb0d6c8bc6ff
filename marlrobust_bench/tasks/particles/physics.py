"""The multi-agent particle environment's physics (Lowe et al. 2017), as mpe2 has it. The team's bodies come first."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.compute.random import draw_uniform

TIME_STEP, DAMPING = 0.1, 0.25
CONTACT_FORCE, CONTACT_MARGIN = 100.0, 1e-3
NO_CONTACT = 40 * CONTACT_MARGIN  # beyond this gap the force is below rounding error
IDLE, LEFT, RIGHT, DOWN, UP = range(5)
ACTIONS = 5


class Body(NamedTuple):
    radius: float
    acceleration: float = 0.0
    """0 for a body that never moves."""
    speed_limit: float = math.inf
    solid: bool = True


RADIUS, ACCELERATION, SPEED_LIMIT, SOLID = range(4)


class Bodies(NamedTuple):
    kinds: Tensor  # [body, field of Body]
    position: Tensor  # [env, body, axis]
    velocity: Tensor
    force: Tensor


def make_bodies(kinds: Sequence[Body], envs: int) -> Bodies:
    return Bodies(torch.tensor(kinds, dtype=torch.float64), *torch.zeros(3, envs, len(kinds), 2, dtype=torch.float64))


@scalar
def scatter(env: int, bodies: Any, body: int, reach: float, counters: Any) -> None:
    """Put a body at rest, uniformly in a square."""
    for axis in range(2):
        bodies.position[env, body, axis] = reach * (2 * draw_uniform(env, counters) - 1)
        bodies.velocity[env, body, axis] = bodies.force[env, body, axis] = 0


@scalar
def offset(env: int, bodies: Any, origin: int, other: int, axis: int) -> Any:
    return bodies.position[env, other, axis] - bodies.position[env, origin, axis]


@scalar
def distance(env: int, bodies: Any, first: int, second: int) -> float:
    x, y = offset(env, bodies, first, second, 0), offset(env, bodies, first, second, 1)
    return math.sqrt(x * x + y * y)


@scalar
def touches(env: int, bodies: Any, body: int, others: int) -> int:
    """How many of the first `others` bodies this one touches."""
    count = 0
    for other in range(others):
        reach = bodies.kinds[body, RADIUS] + bodies.kinds[other, RADIUS]
        if other != body and distance(env, bodies, body, other) < reach:
            count += 1
    return count


@scalar
def next_nearest(env: int, bodies: Any, origin: int, first: int, end: int, previous: int) -> int:
    """Among bodies `first` to `end`, the nearest to `origin` that is further than `previous` (-1 for none)."""
    least = -1.0 if previous < 0 else distance(env, bodies, origin, previous)
    best, shortest = -1, math.inf
    for other in range(first, end):
        gap = distance(env, bodies, origin, other)
        if other != origin and gap < shortest and (gap > least or (gap == least and other > previous)):
            best, shortest = other, gap
    return best


@scalar
def direction(action: int, axis: int) -> float:
    towards = RIGHT if axis == 0 else UP
    return 1.0 if action == towards else -1.0 if action == towards - 1 else 0.0


@scalar
def thrust(env: int, bodies: Any, body: int, action: int) -> None:
    for axis in range(2):
        bodies.force[env, body, axis] = direction(action, axis) * bodies.kinds[body, ACCELERATION]


@scalar
def _push_apart(env: int, bodies: Any, first: int, second: int) -> None:
    gap = distance(env, bodies, first, second)
    overlap = bodies.kinds[first, RADIUS] + bodies.kinds[second, RADIUS] - gap
    if overlap > -NO_CONTACT and gap > 0:
        softened = max(overlap, 0.0) + CONTACT_MARGIN * math.log1p(math.exp(-abs(overlap) / CONTACT_MARGIN))
        for axis in range(2):
            push = CONTACT_FORCE * softened * offset(env, bodies, first, second, axis) / gap
            bodies.force[env, first, axis] -= push
            bodies.force[env, second, axis] += push


@scalar
def move(env: int, bodies: Any, actions: Any) -> None:
    """One step, with the team's actions and whatever force other bodies were given. Position moves before velocity."""
    kinds, velocity = bodies.kinds, bodies.velocity
    for agent in range(actions.shape[1]):
        thrust(env, bodies, agent, actions[env, agent])
    for first in range(kinds.shape[0]):
        for second in range(first):
            if kinds[first, SOLID] and kinds[second, SOLID]:
                _push_apart(env, bodies, first, second)
    for body in range(kinds.shape[0]):
        for axis in range(2):
            if kinds[body, ACCELERATION]:
                bodies.position[env, body, axis] += TIME_STEP * velocity[env, body, axis]
                velocity[env, body, axis] *= 1 - DAMPING
                velocity[env, body, axis] += TIME_STEP * bodies.force[env, body, axis]
            bodies.force[env, body, axis] = 0
        speed = math.sqrt(velocity[env, body, 0] ** 2 + velocity[env, body, 1] ** 2)
        if speed > kinds[body, SPEED_LIMIT]:
            for axis in range(2):
                velocity[env, body, axis] *= kinds[body, SPEED_LIMIT] / speed


@scalar
def coasting(env: int, bodies: Any, body: int, axis: int, seconds: float) -> Any:
    """Where a body is headed. An action changes this at once, and the position only a step later."""
    return bodies.position[env, body, axis] + seconds * bodies.velocity[env, body, axis]


@scalar
def coasting_distance(env: int, bodies: Any, body: int, x: float, y: float, seconds: float) -> float:
    east, north = coasting(env, bodies, body, 0, seconds) - x, coasting(env, bodies, body, 1, seconds) - y
    return math.sqrt(east * east + north * north)
