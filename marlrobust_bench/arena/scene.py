"""What a threat sees at a step, and the few services that it may use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.tasks.contract import Step, TaskSpec
from marlrobust_bench.teams.channel import Speech, Tampering, deliver
from marlrobust_bench.teams.guard import Guarding
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.policies import Policy
from marlrobust_bench.teams.team import Team


class Turn(NamedTuple):
    """One decision of a player that is learning."""

    inputs: Any
    """A tensor, or named tuples of tensors, for `Player.replay`."""
    active: Tensor
    """[env, unit], bool: the units whose choice counted."""
    context: Tensor | None
    """[env, unit, feature], for the critic."""
    action: Tensor
    log_prob: Tensor | None


Explorers = Mapping[Player, Callable[[Any, RandomStream], tuple[Tensor, Tensor | None]]]
"""The players that are learning, and how each one's learner picks actions and their log-probabilities."""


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

    def keep(self, name: str, uniform: Tensor) -> Tensor:
        """The positive numbers that were first given in this episode."""
        drawn = self(name, *uniform.shape[1:])
        return drawn.copy_(drawn.where(drawn > 0, uniform))

    def wipe(self, finished: Tensor) -> None:
        for tensor in self.tensors.values():
            tensor.masked_fill_(finished.view(-1, *[1] * (tensor.ndim - 1)), 0)


@dataclass
class Scene:
    now: Step
    spec: TaskSpec
    team: Team
    guarding: Guarding
    recalled: Tensor
    """The team's memory before this step."""
    remembers: Tensor
    """[env, agent], bool: false at the first step of an episode or of an agent."""
    random: RandomStream
    memory: EpisodeMemory
    explorers: Explorers
    features: Tensor = field(init=False)
    """What each agent has made of its own history."""
    speech: Speech | None = field(init=False)
    """What the team is honestly saying."""
    turns: dict[Player, Turn] = field(default_factory=dict)

    def episode_uniform(self, name: str, *shape: int) -> Tensor:
        """[env, *shape] random numbers that stay the same throughout an episode."""
        return self.memory.keep(name, self.random.uniform(*shape))

    def hold(self, name: str, fresh: Tensor, period: int | None = None) -> Tensor:
        """What `fresh`, [env, n], was at the episode's first step, or at the last multiple of `period`."""
        clock, kept = self.now.clock[:, None], self.memory(name, fresh.shape[1])
        return kept.copy_(fresh.where((clock % period if period else clock) == 0, kept))

    def preferences_under(self, tampering: Tampering, soft: bool = False) -> Tensor:
        """What the team, or its soft stand-in, would prefer at this step, [env, agent, action]. It changes nothing."""
        inbox = deliver(self.speech, self.now.alive, tampering) if self.speech else None
        return self.team.decide(self.features, inbox, self.guarding, soft).preferences

    def undisturbed(self, name: str, team: Team) -> Tensor:
        """The preferences of a team that has seen the true observations and honest messages of this episode.

        It has a memory of its own, so ask once at every step.
        """
        memory = self.memory(name, team.units, team.memory_size)
        decision = team.step(self.now.obs, self.now.alive, memory * self.remembers[..., None], guarding=self.guarding)
        memory.copy_(decision.memory)
        return decision.preferences

    def act(self, player: Player, policy: Policy, inputs: Any, active: Tensor, context: Tensor | None = None) -> Tensor:
        """A frozen player acts greedily, as when it is scored. A learning one explores, and its turn is kept."""
        if player not in self.explorers:
            return policy.sample(self.random) if player.samples else policy.greedy()
        self.turns[player] = Turn(inputs, active, context, *self.explorers[player](policy, self.random))
        return self.turns[player].action
