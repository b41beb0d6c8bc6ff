"""What a threat sees at a step, and the few services that it may use."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.tasks.contract import Step
from marlrobust_bench.teams.channel import Speech, Tampering, deliver
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.policies import Policy
from marlrobust_bench.teams.team import Team


class Turn(NamedTuple):
    """One decision of the player that is learning."""

    inputs: Any
    """A tensor, or named tuples of tensors, for `Player.replay`."""
    active: Tensor
    """[env, unit], bool: the units whose choice counted."""
    context: Tensor | None
    """[env, unit, feature], for the critic. Constant within an episode."""
    action: Tensor
    log_prob: Tensor | None


@dataclass(frozen=True)
class Explorer:
    """The player that is learning, and how its learner picks actions and their log-probabilities."""

    player: Player
    explore: Callable[[Any, RandomStream], tuple[Tensor, Tensor | None]]


class EpisodeMemory:
    """Named per-environment tensors that are wiped when an episode ends, so that nothing leaks into the next."""

    def __init__(self, envs: int, device: torch.device) -> None:
        self._envs, self._device = envs, device
        self.tensors: dict[str, Tensor] = {}

    def __call__(self, name: str, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """[env, *shape], zero at an episode's start. Update it in place."""
        if name not in self.tensors:
            self.tensors[name] = torch.zeros(self._envs, *shape, dtype=dtype, device=self._device)
        return self.tensors[name]

    def wipe(self, finished: Tensor) -> None:
        for tensor in self.tensors.values():
            tensor.masked_fill_(finished.view(-1, *[1] * (tensor.ndim - 1)), 0)


@dataclass
class Scene:
    now: Step
    team: Team
    random: RandomStream
    memory: EpisodeMemory
    explorer: Explorer | None
    features: Tensor = field(init=False)
    """What each agent has made of its own history."""
    speech: Speech | None = field(init=False)
    """What the team is honestly saying."""
    turn: Turn | None = None

    def episode_uniform(self, name: str, *shape: int) -> Tensor:
        """[env, *shape] random numbers that stay the same throughout an episode."""
        drawn = self.memory(name, *shape)
        return drawn.copy_(drawn.where(drawn > 0, self.random.uniform(*shape)))

    def preferences_under(self, tampering: Tampering) -> Tensor:
        """What the team would prefer at this step, [env, agent, action]. Asking changes nothing."""
        return self.team.decide(self.features, deliver(self.speech, self.now.alive, tampering) if self.speech else None)

    def act(self, player: Player, policy: Policy, inputs: Any, active: Tensor, context: Tensor | None = None) -> Tensor:
        """A frozen player acts greedily, as when it is scored. The learning one explores, and its turn is kept."""
        if self.explorer is None or player is not self.explorer.player:
            return policy.greedy()
        self.turn = Turn(inputs, active, context, *self.explorer.explore(policy, self.random))
        return self.turn.action
