"""mpe2's simple_spread: cover as many landmarks as there are agents, without touching one another."""

from typing import Any

import torch

from marlrobust_bench.compute.kernels import scalar
from marlrobust_bench.settings.tasks import SpreadSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.tasks.particles.physics import (
    ACTIONS,
    Body,
    distance,
    make_bodies,
    move,
    next_nearest,
    scatter,
    touches,
)
from marlrobust_bench.tasks.particles.views import join_observations, write_motion, write_offsets, write_positions
from marlrobust_bench.tasks.simulator import Rules, Simulator

AGENT, LANDMARK = Body(radius=0.15, acceleration=5.0), Body(radius=0.05, solid=False)
HORIZON = 25
LOCAL_RATIO = 0.5
WORST_RETURN_EACH = -20.0  # for each agent of the team: 0 points


@scalar
def start(env: int, bodies: Any, counters: Any) -> None:
    for body in range(bodies.kinds.shape[0]):
        scatter(env, bodies, body, 1.0, counters)


@scalar
def play(env: int, bodies: Any, now: Any, actions: Any, counters: Any) -> None:
    agents = actions.shape[1]
    move(env, bodies, actions)
    uncovered, total = 0.0, 0.0
    for landmark in range(agents, 2 * agents):
        uncovered += distance(env, bodies, landmark, next_nearest(env, bodies, landmark, 0, agents, -1))
    for agent in range(agents):
        reward = -(1 - LOCAL_RATIO) * uncovered - LOCAL_RATIO * touches(env, bodies, agent, agents)
        now.agent_reward[env, agent] = reward
        total += reward
    now.reward[env] = total / agents
    now.truncated[env] = now.clock[env] >= HORIZON


@scalar
def observe(env: int, bodies: Any, now: Any) -> None:
    """An observation ends with two zeros for each other agent, where mpe2 keeps room for speech."""
    agents = now.obs.shape[1]
    for agent in range(agents):
        row = now.obs[env, agent]
        at = write_motion(env, bodies, agent, row, 0)
        at = write_offsets(env, bodies, agent, agents, 2 * agents, row, at)
        write_offsets(env, bodies, agent, 0, agents, row, at)
    join_observations(env, now)
    write_positions(env, bodies, now, 2.0)


def build(settings: SpreadSettings, envs: int, device: torch.device, seed: int, first_slot: int) -> Simulator:
    agents = settings.agents
    spec = TaskSpec(
        agents=agents,
        obs_size=6 * agents,
        state_size=6 * agents**2,
        actions=ACTIONS,
        horizon=HORIZON,
        has_win=False,
        return_bounds=(WORST_RETURN_EACH * agents, 0.0),
        has_agent_rewards=True,
    )
    bodies = make_bodies([AGENT] * agents + [LANDMARK] * agents, envs)
    return Simulator(spec, Rules(start, play, observe), bodies, envs, device, seed, first_slot)
