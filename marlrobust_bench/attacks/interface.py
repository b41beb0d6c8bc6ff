"""What a user's attack is."""

from abc import ABC
from typing import ClassVar

from torch import nn

from marlrobust_bench.settings.run import ThreatSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.team import Team


class Attack(nn.Module, ABC):
    """Its `forward` gets the scene and what its threat model offers, and proposes. The threat model keeps the budget.

    Whatever it must remember within an episode belongs in `scene.memory`, and its randomness in `scene.random`.
    """

    threat: ClassVar[str]
    """swap, switch, multi, forced, forgery, mask or observation."""
    capturable: ClassVar[bool] = False
    """Whether it never makes the host wait, and so can be part of a CUDA graph."""

    def __init__(self, spec: TaskSpec, team: Team, budget: ThreatSettings) -> None:
        super().__init__()


class LearnedAttack(Attack, Player):
    """Trained by PPO against each team, with the steps and restarts that built-in attackers get.

    It sets `units`, takes its decisions through `scene.act`, and takes them again in `replay`.
    """

    adversarial = True
