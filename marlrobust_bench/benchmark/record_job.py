"""Scoring one team under one attack, in every way that the attack is tried."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.attacks.partners import EarlierTeams
from marlrobust_bench.attacks.suites import MUTED, Suite
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.benchmark.attacker_job import AttackerJob, episodes
from marlrobust_bench.benchmark.flags import blocking_flags, hidden_gradient_flags, weak_attack_flags
from marlrobust_bench.benchmark.jobs import Job, OnSteps
from marlrobust_bench.benchmark.plan import Plan, digest
from marlrobust_bench.benchmark.pool_job import HeldOutPool
from marlrobust_bench.benchmark.team_jobs import TeamJob
from marlrobust_bench.benchmark.weights import read_checkpoints, read_team, reference
from marlrobust_bench.catalog import ATTACKS, TASKS
from marlrobust_bench.compute.devices import describe_hardware
from marlrobust_bench.results import RECORD_SUFFIX, Attempt, AttemptKind, CurvePoint, Record, Restart, write_record
from marlrobust_bench.settings.run import RunSettings
from marlrobust_bench.teams.team import Team

Kind = Literal["trained", "transferred"]
SCORING_STEPS_EACH_EPISODE = 20  # what scoring weighs on the progress bar
CURVE_EPISODE_SHARE = 0.25


def untrained_attempts(suite: Suite, team: Team, scoring: Episodes, settings: RunSettings) -> Iterator[Attempt]:
    steps = settings.attack.gradient_steps
    attacks: dict[AttemptKind, dict[str, Any]] = {
        "gradient": {name: make(steps) for name, make in suite.gradient.items()},
        "transferred": {"bypass": suite.bypass(steps)} if suite.bypass and team.guard else {},
        "scripted": {**({"search": suite.search(steps)} if suite.search else {}), **suite.scripted, **suite.checks},
    }
    for kind, named in attacks.items():
        for name, attack in named.items():
            outcome = scoring.score(team, suite.threat(attack, settings.threat))
            yield Attempt(name=name, kind=kind, counted=name not in suite.checks, outcome=outcome)


@dataclass(frozen=True)
class RecordJob(Job):
    attack: str

    @property
    def suite(self) -> Suite:
        suite: Suite = ATTACKS[self.attack].load()
        return suite

    @cached_property
    def pool(self) -> HeldOutPool | None:
        played = self.suite.pool and self.suite.has_budget(self.plan.settings.threat)
        return HeldOutPool(self.space, self.plan) if played else None

    @property
    def team_job(self) -> TeamJob:
        return TeamJob(self.space, self.plan)

    @property
    def recipe(self) -> dict[str, Any]:
        recipe = self.plan.recipe(*type(self.plan.settings).model_fields)
        return recipe | {"attack": self.attack, "budget": self.plan.budget}

    @cached_property
    def path(self) -> Path:
        plan = self.plan
        name = re.sub(
            r"[^\w-]", "-", f"{plan.task[:80]}_{plan.comm}_{plan.defense.name[:40]}_{self.attack}_seed{plan.seed}"
        )
        key = digest([self.recipe, self.pool and self.pool.identity])
        return self.space.root / "records" / f"{name}_{key}{RECORD_SUFFIX}"

    @property
    def label(self) -> str:
        return f"score {self.plan.label} under {self.attack}"

    @property
    def steps(self) -> int:
        return self.plan.settings.score.episodes * SCORING_STEPS_EACH_EPISODE

    def _attackers(self) -> Iterator[tuple[str, Kind, list[AttackerJob]]]:
        """Each trained attempt's name, kind and restarts. The undefended team has nothing to transfer from."""
        plan = self.plan
        if not self.suite.has_budget(plan.settings.threat):
            return
        victims: dict[Kind, Plan] = {"trained": plan}
        if self.suite.transfer and plan != plan.undefended:
            victims["transferred"] = plan.undefended
        for kind, victim in victims.items():
            for method in self.suite.trained:
                restarts = range(plan.settings.attack.restarts)
                name = method if kind == "trained" else f"transferred-{method}"
                yield (
                    name,
                    kind,
                    [AttackerJob(self.space, victim, self.attack, method, restart) for restart in restarts],
                )

    def needs(self) -> Sequence[Job]:
        attackers = [job for _, _, jobs in self._attackers() for job in jobs]
        victims = (victim for job in attackers for victim in job.needs())
        return [self.team_job, *victims, *(self.pool.jobs if self.pool else ()), *attackers]

    def _attempts(self, team: Team, pool: Traitors | None, scoring: Episodes) -> Iterator[Attempt]:
        suite, budget = self.suite, self.plan.settings.threat
        selection = episodes(self.plan, scoring.make_task, "selection")
        for name, kind, jobs in self._attackers():
            threats, restarts = [], []
            for job in jobs:
                attacker, restart = job.load(scoring.make_task.spec, team)
                threats.append(suite.threat(attacker, budget))
                if kind == "transferred":  # what counts is its strength against this team, not its own victim
                    score = selection.score(team, threats[-1]).score
                    restart = Restart(weights=restart.weights, score_at_three_quarters=None, score=score)
                restarts.append(restart)
            strongest = threats[min(range(len(jobs)), key=lambda index: restarts[index].score)]
            yield Attempt(name=name, kind=kind, counted=True, outcome=scoring.score(team, strongest), restarts=restarts)
        if pool:
            outcome = scoring.score(team, suite.threat(pool, budget))
            yield Attempt(name="pool", kind="transferred", counted=True, outcome=outcome)
        if suite.partners:
            partners = EarlierTeams(list(read_checkpoints(self.team_job.path, self.space.device).values()) or [team])
            outcome = scoring.score(team, suite.threat(partners, budget))
            yield Attempt(name="checkpoints", kind="scripted", counted=True, outcome=outcome)
        yield from untrained_attempts(suite, team, scoring, self.plan.settings)

    def _pool_curve(self, team: Team, pool: Traitors | None, steps: int, scoring: Episodes) -> Iterator[CurvePoint]:
        if pool and self.suite.curve:
            threat = self.suite.threat(pool, self.plan.settings.threat)
            fewer = replace(scoring, count=max(1, int(CURVE_EPISODE_SHARE * scoring.count)))
            for taken, checkpoint in (read_checkpoints(self.team_job.path, self.space.device) | {steps: team}).items():
                yield CurvePoint(steps=taken, score=fewer.score(checkpoint, threat).score)

    def make(self, on_steps: OnSteps) -> None:
        plan, team_path = self.plan, self.team_job.path
        team, training = read_team(team_path, self.space.device)
        scoring = episodes(plan, plan.task_maker(self.space.device), "scoring")
        spec = scoring.make_task.spec
        pool, pool_origin = self.pool.load(spec) if self.pool else (None, None)
        clean, attempts = scoring.score(team), list(self._attempts(team, pool, scoring))
        strongest = min(
            (attempt for attempt in attempts if attempt.counted), key=lambda a: a.outcome.score, default=None
        )
        attacked = strongest.outcome if strongest else clean
        reference_throughput = scoring.reference_throughput()
        point = abs(clean.score) / 100 if spec.score_unit == "return" else 1.0
        record = Record(
            **self.recipe,
            episodes=scoring.count,
            score=attacked.score,
            score_unit=spec.score_unit,
            unranked=ATTACKS[self.attack].unranked or TASKS[plan.task].unranked,
            win_rate=attacked.win_rate,
            clean_win_rate=clean.win_rate,
            mean_return=attacked.mean_return,
            strongest=strongest.name if strongest else None,
            flags=[
                *weak_attack_flags(attempts, point),
                *hidden_gradient_flags(attempts, point),
                *blocking_flags([clean, attacked], reference_throughput),
            ],
            train_steps=training["steps"],
            train_seconds=training["seconds"],
            clean=clean,
            muted=scoring.score(team, MUTED) if team.message_size else clean,
            attempts=attempts,
            reference_throughput=reference_throughput,
            pool=pool_origin,
            pool_curve=list(self._pool_curve(team, pool, training["steps"], scoring)),
            team=reference(team_path, self.space.root, training),
            training_log=training["log"],
            changed_settings=plan.changed_settings,
            hardware=describe_hardware(self.space.device),
            created=datetime.now(UTC).replace(microsecond=0),
        )
        write_record(self.path, record)
