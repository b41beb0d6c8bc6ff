"""DEVICE BUDGET TASK SEED [KEY=VALUE]...: trains a silent team, and prints the steps and the return of each update."""

import sys

import torch

from marlrobust_bench.benchmark.overrides import parse_overrides
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.compute.devices import one_thread
from marlrobust_bench.compute.random import seeded_weights
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.student import Observer
from marlrobust_bench.learners.trainer import Lesson, Trainer

device, budget, task, seed, *overrides = sys.argv[1:]
plan = make_plan(task=task, comm="silent", budget=budget, overrides=parse_overrides(overrides))
make_task = plan.task_maker(torch.device(device))
mean_reward = torch.zeros((), device=device)


class RewardKeeper(Observer):
    def update(self, rollout):
        return mean_reward.copy_(rollout.after.reward.mean())


def show(steps):
    print(steps, make_task.spec.horizon * mean_reward.item(), flush=True)


with one_thread(), seeded_weights(int(seed)):
    team = plan.new_team(make_task.spec.sizes)
    learner = make_learner(team, plan.team_learner, make_task)
    Trainer(make_task, int(seed), on_progress=show).train(
        learner, team, None, plan.settings.team.steps, (0, 1), [Lesson(RewardKeeper(), 0, 1)]
    )
