"""A learner trains a player from the player's own choices and their rewards."""

from abc import abstractmethod
from typing import Any

from torch import Tensor

from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.learners.moments import RunningMoments
from marlrobust_bench.learners.student import Observer, Student
from marlrobust_bench.settings.learners import LearnerSettings
from marlrobust_bench.teams.player import Player


class Learner(Student):
    settings: LearnerSettings

    def __init__(self, player: Player, settings: LearnerSettings) -> None:
        super().__init__(settings)
        self.player = player
        self.rewards = RunningMoments()
        self.tutors: list[Observer] = []
        """They teach the parts of its player that do not learn from reward, from the same rollouts."""

    @abstractmethod
    def explore(self, policy: Any, random: RandomStream) -> tuple[Tensor, Tensor | None]:
        """The actions to try, and their log-probabilities if the update needs them."""

    def schedule(self, progress: float) -> None:
        super().schedule(progress)
        self.player.schedule(progress)

    def paid(self, reward: Tensor, action: Tensor) -> Tensor:
        """Rewards [time, env, unit or 1] as this player feels them: negated for an adversary, less its own cost."""
        cost = self.player.cost(action)[..., None] * self.rewards.deviation
        return (-reward if self.player.adversarial else reward) - cost
