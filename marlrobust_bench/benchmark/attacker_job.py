"""Training one attacker against one frozen team."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.attacks.decoys import observed_decoys
from marlrobust_bench.attacks.suites import Suite, Trainable
from marlrobust_bench.benchmark.jobs import Job, OnSteps
from marlrobust_bench.benchmark.plan import Plan, digest
from marlrobust_bench.benchmark.team_jobs import TeamJob
from marlrobust_bench.benchmark.weights import frozen, load_weights, read_team, reference, save_weights
from marlrobust_bench.catalog import ATTACKS
from marlrobust_bench.compute.random import derive_seed, seeded_weights
from marlrobust_bench.errors import UsageError
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.results import Restart
from marlrobust_bench.tasks.contract import TaskMaker, TaskSpec
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.team import Team


def episodes(plan: Plan, make_task: TaskMaker, purpose: str) -> Episodes:
    """The same for every defense with this seed, and apart from training and from any other purpose."""
    return Episodes(make_task, derive_seed(purpose, plan.seed), plan.settings.score.episodes, plan.settings.score.batch)


@dataclass(frozen=True)
class AttackerJob(Job):
    attack: str
    method: str
    restart: int

    @property
    def suite(self) -> Suite:
        suite: Suite = ATTACKS[self.attack].load()
        return suite

    @property
    def trainable(self) -> Trainable:
        return self.suite.trained[self.method]

    @property
    def recipe(self) -> dict[str, Any]:
        settings = self.plan.settings
        own = {"attack": self.attack, "method": self.method, "restart": self.restart}
        sizes = {"steps": self.steps, "episodes": settings.score.episodes}
        return self.plan.recipe("threat", self.trainable.settings) | own | sizes

    @property
    def path(self) -> Path:
        return self.space.root / "attackers" / f"{digest(self.recipe)}.safetensors"

    @property
    def label(self) -> str:
        return f"train attacker {self.method} {self.restart + 1} against {self.plan.label}"

    @property
    def steps(self) -> int:
        budget = self.plan.settings.attack
        return budget.steps * (budget.masker_factor if self.trainable.settings == "masker" else 1)

    def needs(self) -> Sequence[Job]:
        return [TeamJob(self.space, self.plan)]

    def make(self, on_steps: OnSteps) -> None:
        plan, settings = self.plan, self.plan.settings
        make_task = plan.task_maker(self.space.device)
        team, victim = read_team(self.needs()[0].path, self.space.device)
        trainer = Trainer(
            make_task, derive_seed("attacker", plan.seed, self.method, self.restart), self.checkpoints, on_steps
        )
        spec = make_task.spec
        if spec.decoys is None and self.trainable.needs_decoys:
            spec = replace(spec, decoys=observed_decoys(make_task, team, derive_seed(trainer.seed, "decoys")))
        with seeded_weights(trainer.seed):
            attacker = self._build(spec, team)
            if self.restart == 0 and self.trainable.first_restart:
                self.trainable.first_restart(attacker)
            learner = make_learner(attacker, getattr(settings, self.trainable.settings), make_task)
        threat, selection, scores = (
            self.suite.threat(attacker, settings.threat),
            episodes(plan, make_task, "selection"),
            [],
        )
        for start, end in ((0, 0.75), (0.75, 1)):
            trainer.train(learner, team, threat, int(self.steps * end) - trainer.steps, (start, end))
            scores.append(selection.score(team, threat).score)
        save_weights(
            self.path,
            attacker.state_dict(),
            "attacker",
            trainer,
            recipe=self.recipe,
            victim=victim["sha256"],
            scores=scores,
        )

    def _build(self, spec: TaskSpec, team: Team) -> Player:
        settings = self.plan.settings
        return self.trainable.build(spec, team, settings.threat, getattr(settings, self.trainable.settings).hidden)

    def load(self, spec: TaskSpec, team: Team) -> tuple[Player, Restart]:
        tensors, description = load_weights(self.path, "attacker")
        if description["victim"] != load_weights(self.needs()[0].path, "team")[1]["sha256"]:
            raise UsageError(
                f"{self.path} was trained against other weights than its team now has; remove it to train it again"
            )
        with seeded_weights(0):
            attacker = frozen(self._build(spec, team), tensors, self.space.device)
        early, final = description["scores"]
        return attacker, Restart(
            weights=reference(self.path, self.space.root, description), score_at_three_quarters=early, score=final
        )
