"""False observations for a lying sender, on tasks that bring no list of their own."""

import torch
from torch import Tensor

from marlrobust_bench.arena.rollout import Arena
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.tasks.contract import TaskMaker
from marlrobust_bench.teams.team import Team

DECOYS = 24
WATCHED_ENVS, WATCHED_STEPS = 8, 50


def far_apart(points: Tensor, count: int) -> Tensor:
    """Farthest-point sampling: each choice is the point least like those chosen so far."""
    chosen, gaps = [], (points - points.mean(0)).norm(dim=-1)
    for index in range(count):
        chosen.append(points[gaps.argmax()])
        to_latest = (points - chosen[-1]).norm(dim=-1)
        gaps = torch.minimum(gaps, to_latest) if index else to_latest
    return torch.stack(chosen)


def observed_decoys(make_task: TaskMaker, team: Team, seed: int) -> Tensor:
    """Varied observations that the team really meets, so that every lie is a plausible one."""
    arena = Arena(make_task(WATCHED_ENVS, seed), team, None, RandomStream(seed, WATCHED_ENVS, make_task.device))
    seen = (arena.play(arena.task.snapshot()).before for _ in range(WATCHED_STEPS))
    return far_apart(torch.cat([step.obs[step.alive] for step in seen]), DECOYS).cpu()
