"""Training a user's method briefly, and putting it through the checks of its kind."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from safetensors.torch import load, save
from torch import nn

from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.arena.takeovers import Force, Swap
from marlrobust_bench.arena.threats import Cut, Deceive, Forge, Threat
from marlrobust_bench.benchmark.record_job import RecordJob
from marlrobust_bench.benchmark.running import run_jobs
from marlrobust_bench.benchmark.team_jobs import TeamJob
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.benchmark.weights import frozen, read_team
from marlrobust_bench.compute.files import weights_digest
from marlrobust_bench.compute.random import seeded_weights
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.teams.team import Team
from marlrobust_bench.workshop.attack_checks import Audit
from marlrobust_bench.workshop.team_checks import TeamChecks

ENVS = 16
LEGAL, APART, RELOADS = "legal actions", "no state between episodes", "weights reload"
Checks = dict[str, Callable[[], Iterator[str]]]
"""Each yields the faults that it finds."""


@dataclass
class _NotingTrainer(Trainer):
    threats: list[Threat | None] = field(default_factory=list)

    def train(self, learner: Learner, team: Team, threat: Threat | None, *others: Any, **named: Any) -> int:
        self.threats.append(threat)
        return super().train(learner, team, threat, *others, **named)


def _built(build: Callable[[], Any], seed: int) -> Any:
    with seeded_weights(seed):
        return build()


def _reloaded(network: nn.Module, build: Callable[[], Any]) -> Any:
    stored = save({name: tensor.clone().contiguous() for name, tensor in network.state_dict().items()})
    return frozen(_built(build, 1), load(stored), torch.device("cpu"))


def team_checks(goal: RecordJob) -> Checks:
    plan, make_task = goal.plan, goal.plan.task_maker(goal.space.device)
    build, episodes = partial(plan.new_team, make_task.spec.sizes), Episodes(make_task, 0, ENVS, ENVS)
    trainer = _NotingTrainer(make_task, 0)
    job = TeamJob(goal.space, plan)
    list(run_jobs(job.needs(), 1, Watcher()))
    team = _built(build, 0) if plan.defense.is_policy else job.train(trainer).team
    checks = TeamChecks(team.requires_grad_(False), episodes)

    def legal() -> Iterator[str]:
        yield from checks.legal_actions()
        known = (threat for threat in trainer.threats if isinstance(threat, Swap | Force | Forge | Cut | Deceive))
        for threat in {id(threat.attack): threat for threat in known}.values():
            yield from (f"its attack in training: {fault}" for fault in Audit(threat, team, episodes).illegal)

    def reloads() -> Iterator[str]:
        yield from checks.reloads_as(_reloaded(team, build))
        if plan.defense.is_policy and len({weights_digest(_built(build, seed).state_dict()) for seed in (0, 1)}) > 1:
            yield "its weights are new random ones each time; load them in __init__"

    def no_peeking() -> Iterator[str]:
        yield from checks.no_peeking()
        text = plan.defense.file.read_bytes() if plan.defense.file else b""
        if re.search(rb"^\s*(from|import)\s+marlrobust_bench\.benchmark\b", text, re.MULTILINE):
            yield "it imports marlrobust_bench.benchmark, which holds the test pools and the scoring episodes"

    return {LEGAL: legal, APART: checks.episodes_apart, RELOADS: reloads, "no peeking at the attacker": no_peeking}


def attack_checks(goal: RecordJob) -> Checks:
    plan, suite, make_task = goal.plan, goal.attack.suite, goal.plan.task_maker(goal.space.device)
    list(run_jobs([goal.team_job], 1, Watcher()))
    team, budget = read_team(goal.team_job.path, goal.space.device)[0], plan.settings.threat
    build, episodes = partial(goal.attack.load(), make_task.spec, team, budget), Episodes(make_task, 0, ENVS, ENVS)
    attack = _built(build, 0)
    for trainable in suite.trained.values():
        learner = _built(partial(make_learner, attack, getattr(plan.settings, trainable.settings), make_task), 0)
        Trainer(make_task, 0).train(learner, team, suite.threat(attack, budget), plan.settings.attack.steps, (0, 1))

    def audit(attack: Any, episodes: Episodes = episodes) -> Audit:
        return Audit(suite.threat(attack, budget), team, episodes)

    reloaded, first = partial(_reloaded, attack, build), audit(attack)

    def apart() -> Iterator[str]:
        audit(attack, replace(episodes, seed=1))
        if not first.same_as(audit(attack)):
            yield "it plays the same episodes differently after others; use scene.memory and scene.random"

    def reloads() -> Iterator[str]:
        if not (any(apart()) or first.same_as(audit(reloaded()))):
            yield "the stored attack acts differently; keep all that it needs in parameters or buffers"

    def keeps_to_its_threat() -> Iterator[str]:
        if first.meddled:
            yield "it changes the team, or the tensors that it is shown; work on copies"

    return {LEGAL: first.illegal.__iter__, APART: apart, RELOADS: reloads, "keeps to its threat": keeps_to_its_threat}
