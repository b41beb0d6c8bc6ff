"""Teams that were trained elsewhere."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from marlrobust_bench.catalog.entries import Sizes
from marlrobust_bench.errors import UsageError
from marlrobust_bench.teams.channel import Inbox
from marlrobust_bench.teams.guard import Guarding, Verdict
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.team import Team

RULED_OUT = -1e6


class TeamPolicy(nn.Module, ABC):
    """One agent's policy, on a batch of rows. Each row is one agent of one environment, and must stand alone."""

    default_task: ClassVar[str | None] = None
    message_size: ClassVar[int] = 0
    """Numbers in a message; 0 for a silent team."""
    memory_size = 0

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()

    def observe(self, obs: Tensor, slot: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Features [row, feature] and the next memory. `slot` [row] is the agent's number; memory starts as zeros."""
        return obs, memory

    def speak(self, features: Tensor) -> Tensor:
        """[row, message_size], from -1 to 1. Every living teammate is told."""
        raise UsageError(f"{type(self).__name__} sets message_size, so it must define speak")

    @abstractmethod
    def act(self, features: Tensor, messages: Tensor, heard: Tensor) -> Tensor:
        """Preferences [row, action], from messages [row, sender, message_size] that are zero unless `heard`."""


class PolicyTeam(Team):
    """Lets a `TeamPolicy` play as any other team does."""

    capturable = False

    def __init__(self, sizes: Sizes, policy: TeamPolicy) -> None:
        Player.__init__(self)  # it has none of a built-in team's networks
        self.policy, self.units, self.actions = policy.eval(), sizes.agents, sizes.actions
        self.insight, self.guard, self.heard_size = None, None, 0
        self.message_size, self.memory_size = policy.message_size, policy.memory_size
        self._memory_parts = [policy.memory_size, 0, 0]

    def encode(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.encode_as(torch.arange(self.units, device=obs.device), obs, memory)

    def encode_as(self, slots: Tensor, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        rows = obs.shape[:-1]
        features, memory = self.policy.observe(obs.flatten(0, -2), slots.expand(rows).flatten(), memory.flatten(0, -2))
        return features.unflatten(0, rows), _checked("observe", "memory", memory, rows, self.memory_size)

    def message(self, features: Tensor) -> Tensor:
        said = self.policy.speak(features.flatten(0, -2))
        return _checked("speak", "messages", said, features.shape[:-1], self.message_size)

    def decide(
        self, features: Tensor, inbox: Inbox | None, guarding: Guarding | None = None, soft: bool = False
    ) -> Verdict:
        rows = features.shape[:-1]
        heard = inbox.open if inbox else features.new_zeros(*rows, self.units, dtype=torch.bool)
        messages = inbox.messages.where(heard[..., None], 0.0) if inbox else features.new_zeros(*heard.shape, 0)
        preferences = self.policy.act(features.flatten(0, -2), messages.flatten(0, -3), heard.flatten(0, -2))
        preferences = _checked("act", "preferences", preferences, rows, self.actions)
        # Attackers read the preferences, and would drown in the huge numbers with which policies rule actions out.
        ruled_out = preferences < RULED_OUT
        return Verdict(preferences.where(~ruled_out, preferences.where(~ruled_out, torch.inf).amin(-1, True) - 10))


def _checked(method: str, name: str, values: Tensor, rows: torch.Size, width: int) -> Tensor:
    if values.shape != (rows.numel(), width):
        raise UsageError(
            f"the policy's {method} must give {name} of shape [row, {width}], "
            f"but gave {list(values.shape)} for {rows.numel()} rows"
        )
    return values.float().reshape(*rows, width)
