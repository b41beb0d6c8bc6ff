"""Training teams: the undefended first half that defenses share, and each defense's own."""

from collections.abc import Sequence
from pathlib import Path

from marlrobust_bench.benchmark.jobs import Job, OnSteps
from marlrobust_bench.benchmark.plan import Plan, digest
from marlrobust_bench.benchmark.weights import history_path, load_weights, save_weights
from marlrobust_bench.compute.random import derive_seed, seeded_weights
from marlrobust_bench.compute.records import prefixed, under
from marlrobust_bench.defenses.interface import TrainingContext
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.tasks.contract import TaskMaker
from marlrobust_bench.teams.team import Team

CHECKPOINTS = 10


def _trainer(job: Job, make_task: TaskMaker, purpose: str, on_steps: OnSteps) -> Trainer:
    every = job.plan.settings.team.steps // CHECKPOINTS
    return Trainer(make_task, derive_seed(purpose, job.plan.seed), job.checkpoints, on_steps, snapshot_every=every)


def _new_team(plan: Plan, make_task: TaskMaker) -> tuple[Team, Learner]:
    with seeded_weights(derive_seed("team", plan.seed)):
        team = plan.blueprint(make_task.spec).build()
        return team, make_learner(team, plan.team_learner, make_task)


class HalfwayJob(Job):
    """The undefended team at half its budget, with its critic and optimiser."""

    @property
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
        team, learner = _new_team(self.plan, make_task)
        trainer = _trainer(self, make_task, "first half", on_steps)
        TrainingContext(trainer, team, learner, self.plan.settings.team.steps).train(team, self.steps)
        state = learner.state() | prefixed("snapshots", trainer.snapshots)
        for index, tutor in enumerate(learner.tutors):
            state |= prefixed(f"tutor {index}", {name: tensor.clone() for name, tensor in tutor.state().items()})
        save_weights(self.path, state, "halfway checkpoint", trainer, recipe=self.plan.recipe())


class TeamJob(Job):
    @property
    def path(self) -> Path:
        return self.space.root / "teams" / f"{digest(self.plan.recipe())}.safetensors"

    @property
    def label(self) -> str:
        return f"train team ({self.plan.label})"

    @property
    def steps(self) -> int:
        return self.plan.settings.team.steps - sum(job.steps for job in self.needs())

    def needs(self) -> Sequence[Job]:
        return [HalfwayJob(self.space, self.plan.undefended)] if self.plan.defense.load().pretrained else []

    def make(self, on_steps: OnSteps) -> None:
        plan = self.plan
        make_task = plan.task_maker(self.space.device)
        team, learner = _new_team(plan, make_task)
        inherited = plan.settings.team.steps - self.steps
        trainer = _trainer(self, make_task, "defense", lambda steps: on_steps(steps - inherited))
        for halfway in self.needs():
            state, work = load_weights(halfway.path, "halfway checkpoint")
            learner.restore(state)
            for index, tutor in enumerate(learner.tutors):
                tutor.restore(under(f"tutor {index}", state))
            trainer.steps, trainer.seconds, trainer.log = work["steps"], work["seconds"], work["log"]
            trainer.snapshots = under("snapshots", state)
        context = TrainingContext(trainer, team, learner, plan.settings.team.steps)
        with seeded_weights(trainer.seed):
            plan.make_defense().train(context)
        about = {"recipe": plan.recipe(), "blueprint": plan.blueprint(make_task.spec).model_dump(mode="json")}
        history = prefixed("snapshots", trainer.snapshots) | prefixed("kept", context.kept)
        save_weights(history_path(self.path), history, "history", trainer, **about)
        save_weights(self.path, team.state_dict(), "team", trainer, **about)
