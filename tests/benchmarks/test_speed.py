"""Timings: `.venv/bin/pytest tests/benchmarks/test_speed.py`."""

import pytest
from support import CPU, arena_for, collect, random_legal

from marlrobust_bench import make_task
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.catalog import TASKS
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.teams.t2mac import T2macTeam

ENVS = 1024


@pytest.mark.parametrize("name", TASKS.entries)
def test_simulator_step(benchmark, name):
    task = make_task(name, envs=ENVS)
    benchmark.extra_info["steps"] = ENVS
    benchmark.pedantic(task.advance, setup=lambda: ((random_legal(task.now),), {}), rounds=100, warmup_rounds=2)


@pytest.mark.parametrize("name", TASKS.entries)
def test_rollout_and_update(benchmark, name):
    plan = make_plan(task=name)
    settings, make = plan.settings.ppo, plan.task_maker(CPU)
    team = T2macTeam(make.spec, plan.settings.team)
    learner, arena = make_learner(team, settings, make), arena_for(make, team, envs=settings.envs)
    benchmark.extra_info["steps"] = settings.steps_per_update
    benchmark(lambda: learner.update(collect(arena, learner, settings.length)))
