"""What a defense is, and what it is handed. Built-in defenses use nothing more."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, SupportsFloat

from torch import Tensor, nn

from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.arena.threats import Threat
from marlrobust_bench.catalog import BACKBONES
from marlrobust_bench.catalog.entries import Sizes
from marlrobust_bench.compute.random import derive_seed
from marlrobust_bench.compute.records import prefixed
from marlrobust_bench.errors import UsageError
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.off_policy import OffPolicy
from marlrobust_bench.learners.qmix import Qmix
from marlrobust_bench.learners.student import Observer
from marlrobust_bench.learners.trainer import Lesson, Trainer
from marlrobust_bench.results import Outcome
from marlrobust_bench.settings.learners import LearnerSettings
from marlrobust_bench.settings.section import Section
from marlrobust_bench.settings.teams import (
    BeliefSettings,
    CapeSettings,
    EnsembleSettings,
    FilterSettings,
    OracleSettings,
    TrustSettings,
)
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.guard import Guard
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.team import Team


@dataclass
class _Enrolled:
    learner: Learner
    planned_steps: int
    steps: int = 0

    def lesson(self, steps: int) -> Lesson:
        return Lesson(self.learner, *(min(1, done / self.planned_steps) for done in (self.steps, self.steps + steps)))


class _Course(NamedTuple):
    """The steps over which the team's schedules run from `start` to their end."""

    first: int
    last: int
    start: float

    def progress(self, steps: int) -> float:
        return min(1, self.start + (1 - self.start) * (steps - self.first) / (self.last - self.first))


class TrainingContext:
    """Trains players, counts every step against the budget, saves and resumes."""

    def __init__(self, trainer: Trainer, team: Team, learner: Learner, budget: int) -> None:
        self.team = team
        self.spec, self.device = trainer.make_task.spec, trainer.make_task.device
        self.envs = learner.settings.envs
        """Environments in a rollout that trains the team."""
        self.prefers_values = isinstance(learner, Qmix)
        """Whether the team's preferences are action values, and not logits."""
        self.kept: dict[str, Tensor] = {}
        self._trainer, self._learner, self._budget = trainer, learner, budget
        self._others: dict[nn.Module, _Enrolled] = {}
        self._course = _Course(0, budget, 0.0)

    @property
    def steps_left(self) -> int:
        return self._budget - self._trainer.steps

    def reschedule(self, start: float, steps: int | None = None) -> None:
        """Run the team's step size and exploration from `start` (0 to 1) to their ends over the next `steps`.

        By default those are all that are left. Without this call, pre-training has used up half of each schedule.
        """
        steps = self.steps_left if steps is None else steps
        if not (0 <= start <= 1 and steps > 0):
            raise UsageError(f"reschedule needs a start from 0 to 1 and at least one step, got {start} and {steps}")
        self._course = _Course(self._trainer.steps, self._trainer.steps + steps, start)

    def enrol(self, player: Player, learner: LearnerSettings | Learner, planned_steps: int) -> None:
        """Give a player other than the team a learner, whose schedules run their course over `planned_steps`."""
        if isinstance(learner, LearnerSettings):
            learner = make_learner(player, learner, self._trainer.make_task)
        self._others[player] = _Enrolled(learner, planned_steps)

    def train(self, player: Player, steps: int, threat: Threat | None = None, beside: Sequence[nn.Module] = ()) -> None:
        """Train a player under a threat, for whole updates of at most `steps` in all.

        Enrolled PPO players and observers `beside` it learn from the same steps. Everything else stays frozen.
        """
        self._afford(steps)
        trainer = self._trainer
        if player is self.team:
            lead = Lesson(self._learner, *map(self._course.progress, (trainer.steps, trainer.steps + steps)))
        else:
            lead = self._enrolled(player).lesson(steps)
        lessons = [
            lead._replace(observer=each) if isinstance(each, Observer) else self._enrolled(each).lesson(steps)
            for each in beside
        ]
        if any(isinstance(lesson.observer, OffPolicy) for lesson in lessons):
            raise UsageError("a player with a replay buffer cannot learn beside another; give it a phase of its own")
        assert isinstance(lead.observer, Learner)
        spent = trainer.train(lead.observer, self.team, threat, steps, (lead.start, lead.end), lessons)
        for each in self._others.keys() & {player, *beside}:
            self._others[each].steps += spent

    def _enrolled(self, player: nn.Module) -> _Enrolled:
        if player not in self._others:
            raise UsageError(f"call context.enrol on the {type(player).__name__} before training it")
        return self._others[player]

    def assume_worst(self, step: float) -> None:
        """From now on the team learns as if each agent's teammates moved against it by `step`, as in M3DDPG."""
        if not isinstance(self._learner, OffPolicy):
            raise UsageError("a minimax step needs a critic of actions; use --backbone maddpg or qmix")
        self._learner.minimax = step

    def evaluate(self, threat: Threat | None, episodes: int) -> Outcome:
        """Score the team on fresh training episodes. Each is charged its full horizon."""
        with self._charged(episodes, self.envs) as fresh:
            return fresh.score(self.team, threat)

    def play(self, threat: Threat | None, episodes: int, series: str | None = None) -> dict[str, Tensor]:
        """As `evaluate`, in one batch, but gives each episode's "return", "won" and other tallies.

        Calls that name the same `series` play the same episodes, so that their differences are not luck.
        """
        with self._charged(episodes, episodes, series) as fresh:
            return fresh.play(self.team, threat)

    @contextmanager
    def _charged(self, count: int, batch: int, series: str | None = None) -> Iterator[Episodes]:
        trainer, steps, began = self._trainer, count * self.spec.horizon, time.monotonic()
        self._afford(steps)
        seed = derive_seed(trainer.seed, "evaluation", series or trainer.steps)
        trainer.steps += steps
        yield Episodes(trainer.make_task, seed, count, batch)
        trainer.seconds += time.monotonic() - began

    def keep(self, name: str, network: nn.Module) -> None:
        """Store a network's present weights beside the team's, for later study."""
        self.kept |= prefixed(name, {key: tensor.clone() for key, tensor in network.state_dict().items()})

    def log(self, **values: SupportsFloat | str | None) -> None:
        """Add a line to the `training_log` of this team's records."""
        plain = {name: v.item() if isinstance(v, Tensor) else v for name, v in values.items()}
        self._trainer.log.append(
            {name: v if isinstance(v, str | int | None) else float(v) for name, v in plain.items()}
        )

    def _afford(self, steps: int) -> None:
        if steps > self.steps_left:
            raise UsageError(f"the defense asked for {steps} steps, but only {self.steps_left} of team.steps are left")


class Defense(ABC):
    """A schedule of who trains against whom.

    `train` must depend only on its context and settings, and on torch's seeded generator: a killed run calls it again.
    """

    Settings: ClassVar[type[Section]] = Section
    """Subclass it; its fields are set with `--set defense.NAME=VALUE`."""
    pretrained: ClassVar[bool] = True
    """Start from the undefended team's halfway checkpoint, whose steps count. If false, start from scratch."""
    needs_messages = False
    default_track: ClassVar[str | None] = None
    """For a defense in a file, as are `backbones`; a built-in one's are in the catalog, which loads without torch."""
    backbones: ClassVar[tuple[str, ...]] = tuple(BACKBONES)
    """Those that it works on. The first is its default."""

    def __init__(self, settings: Any, track: str) -> None:
        self.settings, self.track = settings, track

    @property
    def insight(self) -> BeliefSettings | CapeSettings | OracleSettings | None:
        """Asks for a team whose actor and critic also get a belief or CAPE's embeddings. `train` must teach it."""
        return None

    @property
    def guard(self) -> EnsembleSettings | FilterSettings | TrustSettings | None:
        """Asks for a team that votes over its messages, filters them, or weighs them by its trust."""
        return None

    def own_guard(self, sizes: Sizes, team: Team) -> Guard | None:
        """A guard of the defense's own making, in place of `guard`. Its team loads only with the defense's file."""
        return None

    def objection(self, team: Team) -> str | None:
        """Why it cannot work on such a team, so that the run is refused before any training."""
        return None

    def fewest_steps(self, spec: TaskSpec, team_update: int) -> int:
        """The least that `train` can work with, so that a smaller budget is refused before any training."""
        return team_update

    @abstractmethod
    def train(self, context: TrainingContext) -> None:
        """Train `context.team`. Its final weights are the ones scored."""
