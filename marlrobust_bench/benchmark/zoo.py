"""Taking a leaderboard's own team in place of training one."""

from functools import cached_property
from pathlib import Path

from marlrobust_bench.atomic import write_atomically
from marlrobust_bench.benchmark.jobs import Job, OnSteps, Workspace
from marlrobust_bench.benchmark.plan import Plan
from marlrobust_bench.benchmark.team_jobs import TeamJob
from marlrobust_bench.benchmark.weights import file_of
from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import Record
from marlrobust_bench.shipped import LEADERBOARDS, zoo_name, zoo_path, zoo_record


class ZooJob(Job):
    """Copies the team into the run folder, which then stands alone."""

    @cached_property
    def record(self) -> Record:
        plan, recipe = self.plan, self.plan.recipe()
        name = zoo_name(plan.task, plan.defense.name, plan.comm, plan.backbone, plan.budget, plan.seed)
        record = zoo_record(name)
        others = [key for key in ("track", "task_version") if recipe[key] != getattr(record, key)]
        for section, values in recipe["settings"].items():
            others += [f"{section}.{key}" for key in values if values[key] != record.settings[section].get(key)]
        if others:
            raise UsageError(f"{name} was trained with another {', '.join(others)}; leave out that or --zoo")
        return record

    @property
    def path(self) -> Path:
        return self.space.root / zoo_path(self.record)

    @property
    def label(self) -> str:
        return f"take team from the zoo ({self.plan.label})"

    @property
    def steps(self) -> int:
        return 1

    def make(self, on_steps: OnSteps) -> None:
        write_atomically(self.path, file_of(self.record.team, LEADERBOARDS, "team").read_bytes())


def team_job(space: Workspace, plan: Plan) -> Job:
    return (ZooJob if plan.zoo else TeamJob)(space, plan)
