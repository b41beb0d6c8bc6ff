"""About how long some jobs will take, from timing one update of each kind of team on this machine."""

import time
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.benchmark.attacker_job import AttackerJob
from marlrobust_bench.benchmark.jobs import Job
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.benchmark.record_job import RecordJob
from marlrobust_bench.benchmark.team_jobs import new_learning_team
from marlrobust_bench.compute.devices import one_thread
from marlrobust_bench.compute.graphs import graphed
from marlrobust_bench.teams.player import Player

# What a step costs, in steps of a rollout. See docs/performance.md.
ATTACKER, SCORING, GRADIENT_STEP = 2.2, 0.6, 1.2
DEFENDED = 1.2  # in steps of the undefended team's training


class Pace(NamedTuple):
    """Seconds for one environment step."""

    rollout: float
    training: float
    horizon: int


def _pace(job: Job) -> Pace:
    plan = job.plan.undefended
    if job.plan.defense.is_policy:
        plan = make_plan(task=plan.task, track=plan.track, budget=plan.budget)
    make_task, settings = plan.task_maker(job.space.device), plan.team_learner
    team, learner = new_learning_team(plan, make_task)
    arena = Episodes(make_task, 0, settings.envs, settings.envs).arena(team, None, 0, settings.envs)
    rollouts: dict[Player, Rollout] = {}

    def collect() -> Tensor:
        rollouts.update(arena.collect(settings.length, {team: learner.explore}))
        return rollouts[team].after.reward.sum()

    def update() -> Tensor:
        return torch.stack([each.update(rollouts[team]) for each in (learner, *learner.tutors)])

    device = make_task.device
    first, second = (graphed(part, device) if arena.capturable else part for part in (collect, update))
    with one_thread():
        for _ in range(2 + (device.type == "cuda")):  # one to warm up, and on a GPU one to capture
            began = time.perf_counter()
            first().tolist()
            collected = time.perf_counter()
            second().tolist()
    steps = settings.steps_per_update
    return Pace((collected - began) / steps, (time.perf_counter() - began) / steps, make_task.spec.horizon)


def _seconds(job: Job, pace: Pace) -> float:
    settings = job.plan.settings
    if isinstance(job, AttackerJob):
        return job.steps * pace.rollout * ATTACKER
    if not isinstance(job, RecordJob):
        return job.steps * pace.training * (1 if job.plan.defense.name == "none" else DEFENDED)
    suite = job.attack.suite
    plays = 2 + len(suite.scripted) + len(suite.checks) + len(suite.built) + 2 * len(job.attackers) + 3 * suite.pool
    searches = (len(suite.gradient) + bool(suite.search)) * settings.attack.gradient_steps
    return settings.score.episodes * pace.horizon * pace.rollout * SCORING * (plays + GRADIENT_STEP * searches)


def estimate_seconds(jobs: Iterable[Job], workers: int) -> float:
    paces: dict[tuple[str, ...], Pace] = {}
    seconds = [0.0]
    for job in jobs:
        kind = job.plan.task, job.plan.comm, job.plan.backbone, job.plan.budget
        if kind not in paces:
            try:
                paces[kind] = _pace(job)
            except Exception:  # its cells will fail with the same error, and be listed
                paces[kind] = Pace(0, 0, 0)
        seconds.append(_seconds(job, paces[kind]))
    return max(sum(seconds) / workers, *seconds)
