"""Training teams: the undefended first half that defenses share, and each defense's own."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from torch import Tensor

from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.benchmark.jobs import Job, OnSteps
from marlrobust_bench.benchmark.plan import Plan, digest
from marlrobust_bench.benchmark.weights import history_path, load_weights, save_weights
from marlrobust_bench.catalog import BACKBONES
from marlrobust_bench.compute.files import weights_digest
from marlrobust_bench.compute.random import derive_seed, seeded_weights
from marlrobust_bench.compute.records import prefixed, under
from marlrobust_bench.defenses.interface import TrainingContext
from marlrobust_bench.learners.curve import Curve
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.tasks.contract import TaskMaker
from marlrobust_bench.teams.team import Team

CHECKPOINTS, CURVE_POINTS = 10, 40
PROBE_ENVS, PROBE_STEPS = 8, 8


def _trainer(job: Job, make_task: TaskMaker, purpose: str, on_steps: OnSteps) -> Trainer:
    steps, seed = job.plan.settings.team.steps, derive_seed(purpose, job.plan.seed)
    curve = Curve(every=max(1, steps // CURVE_POINTS))
    return Trainer(make_task, seed, job.checkpoints, on_steps, snapshot_every=steps // CHECKPOINTS, curve=curve)


def new_learning_team(plan: Plan, make_task: TaskMaker) -> tuple[Team, Learner]:
    with seeded_weights(derive_seed("team", plan.seed)):
        team = plan.new_team(make_task.spec.sizes)
        return team, make_learner(team, plan.team_learner, make_task)


def fingerprint(plan: Plan, make_task: TaskMaker) -> str:
    """Of a policy's tensors and of what it does, for it may keep its weights where torch does not see them."""
    with seeded_weights(0):
        team = plan.new_team(make_task.spec.sizes).to(make_task.device)
        arena = Episodes(make_task, 0, PROBE_ENVS, PROBE_ENVS).arena(team, None, 0, PROBE_ENVS)
        actions = [arena.play(arena.task.snapshot()).actions.tolist() for _ in range(PROBE_STEPS)]
    return digest([weights_digest(team.state_dict()), actions])[:8]


class TrainsTeam(Job):
    @property
    def sections(self) -> Sequence[str]:
        return BACKBONES.get(self.plan.backbone, "team"), "defense"


class HalfwayJob(TrainsTeam):
    """The undefended team at half its budget, with its critic and optimiser."""

    @cached_property
    def path(self) -> Path:
        return self.space.root / "teams" / f"halfway-{digest(self.plan.recipe())}.safetensors"

    @property
    def label(self) -> str:
        return f"pre-train team (seed {self.plan.seed})"

    @property
    def steps(self) -> int:
        return self.plan.settings.team.steps // 2

    def make(self, on_steps: OnSteps) -> None:
        make_task = self.plan.task_maker(self.space.device)
        team, learner = new_learning_team(self.plan, make_task)
        trainer = _trainer(self, make_task, "first half", on_steps)
        TrainingContext(trainer, team, learner, self.plan.settings.team.steps).train(team, self.steps)
        state = learner.state() | prefixed("snapshots", trainer.snapshots)
        for index, tutor in enumerate(learner.tutors):
            state |= prefixed(f"tutor {index}", {name: tensor.clone() for name, tensor in tutor.state().items()})
        save_weights(self.path, state, "halfway checkpoint", trainer, recipe=self.plan.recipe())


class TeamJob(TrainsTeam):
    @cached_property
    def path(self) -> Path:
        return self.space.root / "teams" / f"{digest(self.plan.recipe())}.safetensors"

    @property
    def label(self) -> str:
        return f"{'store' if self.plan.defense.is_policy else 'train'} team ({self.plan.label})"

    @property
    def steps(self) -> int:
        inherited = sum(job.steps for job in self.needs())
        return 1 if self.plan.defense.is_policy else self.plan.settings.team.steps - inherited

    def needs(self) -> Sequence[Job]:
        pretrained = not self.plan.defense.is_policy and self.plan.defense.load().pretrained
        return [HalfwayJob(self.space, self.plan.undefended)] if pretrained else []

    def make(self, on_steps: OnSteps) -> None:
        plan, make_task = self.plan, self.plan.task_maker(self.space.device)
        inherited = plan.settings.team.steps - self.steps
        trainer = _trainer(self, make_task, "defense", lambda steps: on_steps(steps - inherited))
        if plan.defense.is_policy:
            with seeded_weights(0):
                self.store(plan.new_team(make_task.spec.sizes), trainer, {})
        else:
            context = self.train(trainer)
            self.store(context.team, trainer, context.kept)

    def train(self, trainer: Trainer) -> TrainingContext:
        plan = self.plan
        team, learner = new_learning_team(plan, trainer.make_task)
        for halfway in self.needs():
            state, work = load_weights(halfway.path, "halfway checkpoint")
            learner.restore(state)
            for index, tutor in enumerate(learner.tutors):
                tutor.restore(under(f"tutor {index}", state))
            trainer.steps, trainer.seconds, trainer.log = work["steps"], work["seconds"], work["log"]
            trainer.snapshots = under("snapshots", state)
            trainer.curve = trainer.curve and Curve(every=trainer.curve.every, points=work["curve"])
        context = TrainingContext(trainer, team, learner, plan.settings.team.steps)
        with seeded_weights(trainer.seed):
            plan.make_defense().train(context)
        return context

    def store(self, team: Team, trainer: Trainer, kept: Mapping[str, Tensor]) -> None:
        blueprint = self.plan.blueprint(trainer.make_task.spec.sizes)
        blueprint.own_code = self.plan.defense.is_policy or type(team.guard) is not blueprint.guard_type
        about = {"recipe": self.plan.recipe(), "blueprint": blueprint.model_dump(mode="json")}
        history = prefixed("snapshots", trainer.snapshots) | prefixed("kept", kept)
        save_weights(history_path(self.path), history, "history", trainer, **about)
        save_weights(self.path, team.state_dict(), "team", trainer, **about)
