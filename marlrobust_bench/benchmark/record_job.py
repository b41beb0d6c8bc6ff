"""Making one record: a team's trial under one attack, with all that produced it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from marlrobust_bench.benchmark.attacker_job import AttackerJob
from marlrobust_bench.benchmark.jobs import Job, OnSteps
from marlrobust_bench.benchmark.plan import digest
from marlrobust_bench.benchmark.pool_job import HeldOutPool
from marlrobust_bench.benchmark.sources import AttackSource
from marlrobust_bench.benchmark.trial import Trial
from marlrobust_bench.benchmark.zoo import ZooJob, team_job
from marlrobust_bench.catalog import TASKS
from marlrobust_bench.compute.devices import describe_hardware
from marlrobust_bench.errors import UsageError
from marlrobust_bench.names import file_name
from marlrobust_bench.results import ORACLE, RECORD_SUFFIX, TRANSFERRED, Record, read_record, write_record

SCORING_STEPS_EACH_EPISODE = 20  # what scoring weighs on the progress bar


@dataclass(frozen=True)
class RecordJob(Job):
    attack: AttackSource

    @cached_property
    def pool(self) -> HeldOutPool | None:
        suite = self.attack.suite
        return (
            HeldOutPool(self.space, self.plan) if suite.pool and suite.has_budget(self.plan.settings.threat) else None
        )

    @cached_property
    def team_job(self) -> Job:
        return team_job(self.space, self.plan)

    @property
    def recipe(self) -> dict[str, Any]:
        recipe = self.plan.recipe(*type(self.plan.settings).model_fields)
        if isinstance(self.team_job, ZooJob):  # a row belongs to the release that trained its team
            recipe["package_version"] = self.team_job.record.package_version
        return recipe | {"attack": self.attack.name, "attack_version": self.attack.version, "budget": self.plan.budget}

    @cached_property
    def path(self) -> Path:
        plan = self.plan
        name = file_name(plan.task, plan.comm, plan.defense.name[:40], self.attack.name[:40], f"seed{plan.seed}")
        key = digest([self.recipe, self.team_job.path.name, self.pool and self.pool.identity])
        return self.space.root / "records" / f"{name}_{key}{RECORD_SUFFIX}"

    @property
    def label(self) -> str:
        return f"score {self.plan.label} under {self.attack.name}"

    @property
    def steps(self) -> int:
        return self.plan.settings.score.episodes * SCORING_STEPS_EACH_EPISODE

    @cached_property
    def attackers(self) -> dict[str, list[AttackerJob]]:
        """Each trained attempt's restarts. They transfer only from an undefended team that has the same messages."""
        plan, suite = self.plan, self.attack.suite
        victims = {"": plan} if suite.has_budget(plan.settings.threat) else {}
        if victims and suite.transfer and not plan.defense.is_policy and plan != plan.undefended:
            victims[TRANSFERRED] = plan.undefended
        restarts = range(plan.settings.attack.restarts)
        return {
            prefix + method: [AttackerJob(self.space, victim, self.attack, method, restart) for restart in restarts]
            for prefix, victim in victims.items()
            for method in suite.trained
        }

    def needs(self) -> Sequence[Job]:
        attackers = (job for jobs in self.attackers.values() for job in jobs)
        return [self.team_job, *(self.pool.jobs if self.pool else ()), *attackers]

    def read(self) -> Record:
        try:
            return read_record(self.path)
        except UsageError as error:
            raise UsageError(f"{error}; remove it to score it again") from None

    def make(self, on_steps: OnSteps) -> None:
        plan, pool, entry = self.plan, self.pool, self.attack.entry
        attackers = {name: [job.path for job in jobs] for name, jobs in self.attackers.items()}
        trial = Trial(self.space, plan, self.attack.suite, self.team_job.path, attackers, pool.file if pool else None)
        record = Record(
            **self.recipe,
            **trial.measure(),
            threat=entry.threat,
            unranked=ORACLE if trial.team.oracle else entry.unranked or TASKS[plan.task].unranked,
            pool=pool.origin if pool else None,
            pool_curve=[] if plan.zoo else list(trial.pool_curve()),
            changed_settings=plan.changed_settings,
            hardware=describe_hardware(self.space.device),
            created=datetime.now(UTC).replace(microsecond=0),
        )
        write_record(self.path, record)
