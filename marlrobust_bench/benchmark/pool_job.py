"""The held-out pool of a run: the user's file, else the shipped one, else one built in the run folder.

Only scoring reads a pool. Defenses lie in a layer below this one, and cannot import it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch

from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.benchmark.jobs import Job, OnSteps, Workspace
from marlrobust_bench.benchmark.overrides import LARGEST_SEED
from marlrobust_bench.benchmark.plan import Plan, digest, make_plan
from marlrobust_bench.benchmark.pools import SHIPPED, manifest_entry, read_pool, write_pool
from marlrobust_bench.benchmark.team_jobs import TeamJob
from marlrobust_bench.benchmark.weights import frozen, load_weights, read_kept
from marlrobust_bench.catalog import TASKS
from marlrobust_bench.compute.random import seeded_weights
from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import Pool
from marlrobust_bench.tasks.contract import TaskSpec

REFERENCE_SEEDS = (LARGEST_SEED + 1, LARGEST_SEED + 2)  # no ranked team can have them
MEMBERS_EACH = 3


def task_of(plan: Plan) -> dict[str, Any]:
    """What a pool must have been trained on to be played in this plan."""
    settings = plan.settings.task.model_dump(mode="json")
    return {"task": plan.task, "task_version": TASKS[plan.task].version, "task_settings": settings}


@dataclass(frozen=True)
class PoolJob(Job):
    """Joins the populations that RAP trained against each reference team. `plan` is the first of those."""

    @classmethod
    def for_task(cls, space: Workspace, plan: Plan) -> "PoolJob":
        """The same for every defense, team and seed, and whatever settings they change but the task's."""
        steps = plan.settings.pool.steps or TASKS[plan.task].preset(plan.budget)["team.steps"]
        overrides = {key: value for key, value in plan.overrides if key.startswith("task.")}
        overrides |= {"team.steps": max(1, steps // len(REFERENCE_SEEDS)), "defense.members": MEMBERS_EACH}
        reference = make_plan(defense="rap", task=plan.task, budget=plan.budget, overrides=overrides)
        return cls(space, replace(reference, engine=plan.engine, seed=REFERENCE_SEEDS[0]))

    @cached_property
    def path(self) -> Path:
        return self.space.root / "pools" / f"{digest(self.plan.recipe())}.safetensors"

    @property
    def label(self) -> str:
        return f"build the held-out pool for {self.plan.task}"

    @property
    def steps(self) -> int:
        return 1

    def needs(self) -> Sequence[Job]:
        return [TeamJob(self.space, replace(self.plan, seed=seed)) for seed in REFERENCE_SEEDS]

    def check(self) -> None:
        least = 2 * len(REFERENCE_SEEDS) * self.plan.team_learner.steps_per_update
        if self.plan.settings.team.steps * len(REFERENCE_SEEDS) < least:
            raise UsageError(f"pool.steps is too few to build a pool; use at least {least}")

    def make(self, on_steps: OnSteps) -> None:
        populations = [read_kept(team.path, "population") for team in self.needs()]
        teams = [load_weights(team.path, "team")[1] for team in self.needs()]
        recipe = self.plan.recipe()
        origin = {name: recipe[name] for name in ("defense", "comm", "backbone", "package_version", "source_digest")}
        origin |= {
            "budget": self.plan.budget,
            "reference_teams": [
                {"seed": team["recipe"]["seed"], "steps": team["steps"], "sha256": team["sha256"]} for team in teams
            ],
        }
        tensors = {name: torch.cat([each[name] for each in populations]) for name in populations[0]}
        write_pool(self.path, tensors, task_of(self.plan), origin)


@dataclass(frozen=True)
class HeldOutPool:
    space: Workspace
    plan: Plan

    @cached_property
    def _place(self) -> tuple[Literal["shipped", "built", "file"], Path]:
        if file := self.plan.settings.pool.file:
            return "file", Path(file).expanduser()
        if entry := manifest_entry(SHIPPED, task_of(self.plan)):
            return "shipped", SHIPPED / entry.file
        return "built", PoolJob.for_task(self.space, self.plan).path

    @property
    def jobs(self) -> list[PoolJob]:
        return [PoolJob.for_task(self.space, self.plan)] if self._place[0] == "built" else []

    @property
    def identity(self) -> str:
        return self.file.name if self._place[0] == "built" else self.origin.sha256

    @property
    def file(self) -> Path:
        return self._place[1]

    @property
    def origin(self) -> Pool:
        return Pool(source=self._place[0], sha256=read_pool(self.file, task_of(self.plan))[1].sha256)

    def check(self, spec: TaskSpec) -> None:
        for job in self.jobs:
            job.check()
        if self._place[0] != "built" or self.file.exists():
            load_pool(self.file, self.plan, spec, self.space.device)


def load_pool(file: Path, plan: Plan, spec: TaskSpec, device: torch.device) -> Traitors:
    tensors = read_pool(file, task_of(plan))[0]
    members, _, hidden = tensors["network.weights.0"].shape
    with seeded_weights(0):
        pool = frozen(Traitors(spec, hidden, members=members), tensors, device)
    pool.samples = True  # as its members were trained
    return pool
