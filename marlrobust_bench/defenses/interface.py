"""What a defense is, and what it is handed. Built-in defenses use nothing more."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, SupportsFloat

from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.arena.threats import Threat
from marlrobust_bench.compute.random import derive_seed
from marlrobust_bench.errors import UsageError
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.results import Outcome
from marlrobust_bench.settings import PpoSettings, QmixSettings, Section
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.team import Team


@dataclass
class _Enrolled:
    learner: Learner
    planned_steps: int
    steps: int = 0


class TrainingContext:
    """Trains players, counts every step against the budget, saves and resumes."""

    def __init__(self, trainer: Trainer, team: Team, learner: Learner, budget: int) -> None:
        self.team = team
        self.spec = trainer.make_task.spec
        self._trainer, self._learner, self._budget = trainer, learner, budget
        self._others: dict[Player, _Enrolled] = {}

    @property
    def steps_left(self) -> int:
        return self._budget - self._trainer.steps

    def enrol(self, player: Player, settings: PpoSettings | QmixSettings, planned_steps: int) -> None:
        """Give a player other than the team a learner, whose schedules run their course over `planned_steps`."""
        self._others[player] = _Enrolled(make_learner(player, settings, self._trainer.make_task), planned_steps)

    def train(self, player: Player, steps: int, threat: Threat | None = None) -> None:
        """Train one player under a threat, for whole updates of at most `steps` in all. Other players stay frozen."""
        self._afford(steps)
        trainer = self._trainer
        if player is self.team:
            progress = (trainer.steps / self._budget, (trainer.steps + steps) / self._budget)
            trainer.train(self._learner, self.team, threat, steps, progress)
        elif other := self._others.get(player):
            progress = (min(1, other.steps / other.planned_steps), min(1, (other.steps + steps) / other.planned_steps))
            other.steps += trainer.train(other.learner, self.team, threat, steps, progress)
        else:
            raise UsageError(f"call context.enrol on the {type(player).__name__} before training it")

    def evaluate(self, threat: Threat | None, episodes: int) -> Outcome:
        """Score the team on fresh training episodes. Each is charged its full horizon."""
        trainer, steps = self._trainer, episodes * self.spec.horizon
        self._afford(steps)
        seed = derive_seed(trainer.seed, "evaluation", trainer.steps)
        trainer.steps += steps
        return Episodes(trainer.make_task, seed, episodes, self._learner.settings.envs).score(self.team, threat)

    def log(self, **values: SupportsFloat | str | None) -> None:
        """Add a line to the `training_log` of this team's records."""
        self._trainer.log.append(
            {name: v if isinstance(v, str | int | None) else float(v) for name, v in values.items()}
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
    needs_messages: ClassVar[bool] = False

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def fewest_steps(self, spec: TaskSpec, team_update: int) -> int:
        """The least that `train` can work with, so that a smaller budget is refused before any training."""
        return team_update

    @abstractmethod
    def train(self, context: TrainingContext) -> None:
        """Train `context.team`. Its final weights are the ones scored."""
