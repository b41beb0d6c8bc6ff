"""A player is anything that learns from the rollout: the team, a traitor, a forger, a masker."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from marlrobust_bench.teams.policies import Policy


class Replay(NamedTuple):
    policy: Policy
    """Over [time, env, unit, ...]."""
    loss: Callable[[Tensor], Tensor | float] = lambda action: 0.0
    """The player's own auxiliary loss, given the actions that it took. It is added to the learner's."""


class Player(nn.Module, ABC):
    """A network that decides for several units at each step: agents, receivers or pairs."""

    adversarial: ClassVar[bool] = False
    """Whether it is paid the negative of the team's reward."""
    shares_budget: ClassVar[bool] = False
    """Whether its units compete for a limited number of actions."""
    units_are_agents: ClassVar[bool] = True
    """Whether unit i stands for agent i, and so can be paid by that agent's own reward."""
    units: int
    context_size = 0
    """Width of what its critic is told for each unit, beyond the state and the observation."""
    samples = False
    """Whether it draws its actions even when frozen."""
    bonus_weight = 0.0
    """How much PPO weighs `bonus` against the task's reward."""
    bonus_has_critic = True
    """Whether `bonus` is valued apart, or else simply added to the task's reward."""

    @abstractmethod
    def replay(self, inputs: Any) -> Replay:
        """Decide again on the stored inputs of a chunk, [time, env, ...]. Unchanged weights give the same policy."""

    def cost(self, action: Tensor) -> Tensor:
        """What the player pays for its actions at each step, [time, env], in deviations of the team's reward."""
        return action.new_zeros(action.shape[:2])

    def shaped(self, reward: Tensor, state: Tensor, next_state: Tensor) -> Tensor:
        """The team's reward, [time, env, unit or 1], as PPO should count it for this player."""
        return reward

    def bonus(self, inputs: Any) -> Tensor:
        """A second reward, [time, env], that the player makes itself."""
        raise NotImplementedError(f"{type(self).__name__} has no bonus")

    def rewarded_parameters(self) -> list[nn.Parameter]:
        """Those that its learner trains."""
        return list(self.parameters())

    def schedule(self, progress: float) -> None:
        """Called between updates with the share of training done. May change buffers, in place."""


def linear(inputs: int, outputs: int, gain: float = math.sqrt(2), bias: bool = True) -> nn.Linear:
    """An orthogonally initialised layer, as MAPPO uses (Yu et al. 2022)."""
    layer = nn.Linear(inputs, outputs, bias=bias)
    nn.init.orthogonal_(layer.weight, gain)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean where `mask` holds, and 0 if it holds nowhere."""
    return values.where(mask, 0.0).sum() / mask.sum().clamp(min=1)
