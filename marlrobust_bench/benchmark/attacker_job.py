"""Training one attacker against one frozen team."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch

from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.attacks.decoys import observed_decoys
from marlrobust_bench.attacks.suites import Trainable
from marlrobust_bench.benchmark.jobs import Job, OnSteps
from marlrobust_bench.benchmark.migrations import migrate
from marlrobust_bench.benchmark.plan import Plan, digest
from marlrobust_bench.benchmark.sources import AttackSource
from marlrobust_bench.benchmark.weights import frozen, load_weights, read_team, save_weights
from marlrobust_bench.benchmark.zoo import team_job
from marlrobust_bench.compute.random import derive_seed, seeded_weights
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.tasks.contract import TaskMaker, TaskSpec
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.team import Team

SELECTED_AT = (0, 0.5, 0.75, 1)  # shares of the budget


def episodes(plan: Plan, make_task: TaskMaker, purpose: str) -> Episodes:
    """The same for every defense with this seed, and apart from training and from any other purpose."""
    return Episodes(make_task, derive_seed(purpose, plan.seed), plan.settings.score.episodes, plan.settings.score.batch)


def _new_attacker(trainable: Trainable, plan: Plan, spec: TaskSpec, team: Team) -> Player:
    return trainable.build(spec, team, plan.settings.threat, getattr(plan.settings, trainable.settings).hidden)


def read_attacker(
    path: Path, trainable: Trainable, plan: Plan, spec: TaskSpec, team: Team, device: torch.device
) -> tuple[Player, dict[str, Any]]:
    tensors, description = load_weights(path, "attacker")
    with seeded_weights(0):
        attacker = _new_attacker(trainable, plan, spec, team)
    migrate(attacker, description)
    return frozen(attacker, tensors, device), description


@dataclass(frozen=True)
class AttackerJob(Job):
    attack: AttackSource
    method: str
    restart: int

    @property
    def trainable(self) -> Trainable:
        return self.attack.suite.trained[self.method]

    @property
    def seed(self) -> int:
        return derive_seed("attacker", self.plan.seed, self.method, self.restart)

    @property
    def victim(self) -> Path:
        return self.needs()[0].path

    @property
    def recipe(self) -> dict[str, Any]:
        settings = self.plan.settings
        own = {"attack": [self.attack.name, self.attack.version], "method": self.method, "restart": self.restart}
        sizes = {"steps": self.steps, "episodes": settings.score.episodes}
        return self.plan.recipe("threat", self.trainable.settings) | own | sizes

    @cached_property
    def path(self) -> Path:
        return self.space.root / "attackers" / f"{digest([self.recipe, self.victim.name])}.safetensors"

    @property
    def label(self) -> str:
        return f"train attacker {self.method} {self.restart + 1} against {self.plan.label}"

    @property
    def steps(self) -> int:
        return self.plan.settings.attack.steps

    @property
    def sections(self) -> Sequence[str]:
        return self.trainable.settings, "score"

    def needs(self) -> Sequence[Job]:
        return [team_job(self.space, self.plan)]

    def make(self, on_steps: OnSteps) -> None:
        plan, settings = self.plan, self.plan.settings
        make_task = plan.task_maker(self.space.device)
        team, victim = read_team(self.victim, self.space.device, plan.new_team)
        trainer = Trainer(make_task, self.seed, self.checkpoints, on_steps)
        spec = make_task.spec
        if spec.decoys is None and self.trainable.needs_decoys:
            spec = replace(spec, decoys=observed_decoys(make_task, team, derive_seed(trainer.seed, "decoys")))
        with seeded_weights(trainer.seed):
            attacker = _new_attacker(self.trainable, plan, spec, team)
            if self.restart == 0 and self.trainable.first_restart:
                self.trainable.first_restart(attacker)
            learner = make_learner(attacker, getattr(settings, self.trainable.settings), make_task)
        threat, selection = self.attack.suite.threat(attacker, settings.threat), episodes(plan, make_task, "selection")

        def candidate() -> tuple[float, dict[str, torch.Tensor]]:
            return selection.score(team, threat).score, deepcopy(attacker.state_dict())

        # It is paid by the team's reward, not its score, and so can get worse: its best weights so far are kept.
        best = [candidate()]
        for start, end in pairwise(SELECTED_AT):
            trainer.train(learner, team, threat, int(self.steps * end) - trainer.steps, (start, end))
            best.append(min(candidate(), best[-1], key=itemgetter(0)))
        save_weights(
            self.path,
            best[-1][1],
            "attacker",
            trainer,
            recipe=self.recipe,
            victim=victim["sha256"],
            scores=[score for score, _ in best[-2:]],
        )
