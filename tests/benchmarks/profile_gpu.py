"""[KEY=VALUE]...: prints the kernels in which MAPPO's training on 2s3z spends its time. `ci/gpu` calls it."""

import sys

import torch
from torch.profiler import ProfilerActivity, profile, schedule

from marlrobust_bench.benchmark.overrides import parse_overrides
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.benchmark.team_jobs import new_learning_team
from marlrobust_bench.learners.trainer import Trainer

WAIT, WARM_UP, PROFILED = 3, 1, 2  # updates

plan = make_plan(task="battle-2s3z", comm="silent", budget="full", overrides=parse_overrides(sys.argv[1:]))
make_task = plan.task_maker(torch.device("cuda"))
team, learner = new_learning_team(plan, make_task)
steps = (WAIT + WARM_UP + PROFILED) * plan.team_learner.steps_per_update
updates = schedule(wait=WAIT, warmup=WARM_UP, active=PROFILED, repeat=1)
with profile(activities=[ProfilerActivity.CUDA], schedule=updates) as profiler:
    Trainer(make_task, 0, on_progress=lambda _: profiler.step()).train(learner, team, None, steps, (0, 1))

kernels = sorted(profiler.key_averages(), key=lambda kernel: -kernel.device_time_total)
print("| ms an update | Launches | Kernel |")
rows = [(kernel.device_time_total / 1000, kernel.count, kernel.key[:110]) for kernel in kernels]
for milliseconds, launches, name in (sum(row[0] for row in rows), sum(row[1] for row in rows), "all"), *rows[:15]:
    print(f"| {milliseconds / PROFILED:.2f} | {launches // PROFILED} | {name} |")
