"""The pieces that particle observations are made of. Each writes into `row` at `at`, and returns where it stopped."""

from typing import Any

from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.tasks.particles.physics import next_nearest, offset


@scalar
def write_velocity(env: int, bodies: Any, body: int, row: Any, at: int) -> int:
    for axis in range(2):
        row[at + axis] = bodies.velocity[env, body, axis]
    return at + 2


@scalar
def write_motion(env: int, bodies: Any, body: int, row: Any, at: int) -> int:
    """Velocity, then position."""
    at = write_velocity(env, bodies, body, row, at)
    for axis in range(2):
        row[at + axis] = bodies.position[env, body, axis]
    return at + 2


@scalar
def write_offsets(env: int, bodies: Any, origin: int, first: int, end: int, row: Any, at: int) -> int:
    """Where bodies `first` to `end` are, seen from `origin`, which is left out."""
    for other in range(first, end):
        if other != origin:
            for axis in range(2):
                row[at + axis] = offset(env, bodies, origin, other, axis)
            at += 2
    return at


@scalar
def write_nearest(env: int, bodies: Any, origin: int, first: int, end: int, count: int, row: Any, at: int) -> int:
    """The same for only the `count` nearest, nearest first."""
    other = -1
    for _ in range(count):
        other = next_nearest(env, bodies, origin, first, end, other)
        at = write_offsets(env, bodies, origin, other, other + 1, row, at)
    return at


@scalar
def write_positions(env: int, bodies: Any, now: Any, unit: float) -> None:
    for agent in range(now.position.shape[1]):
        for axis in range(2):
            now.position[env, agent, axis] = bodies.position[env, agent, axis] / unit


@scalar
def join_observations(env: int, now: Any) -> int:
    """Begin the state with every agent's observation."""
    agents, width = now.obs.shape[1], now.obs.shape[2]
    for agent in range(agents):
        for feature in range(width):
            now.state[env, agent * width + feature] = now.obs[env, agent, feature]
    return int(agents * width)
