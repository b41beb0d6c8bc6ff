"""What stands between the channel and a trained team: a vote, or a filter."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from marlrobust_bench.errors import UsageError
from marlrobust_bench.teams.channel import Inbox


class Guarding(NamedTuple):
    """What a guard needs at a step, beside the inbox."""

    legal: Tensor | None = None
    """[env, agent, action]; None allows every action."""
    lots: Tensor | None = None
    """[env, `Guard.lots`]: uniform numbers for a guard that draws, so that the step itself stays pure."""


class Verdict(NamedTuple):
    """What the agents made of their inbox."""

    preferences: Tensor
    """[..., agent, action]"""
    heard: Tensor | None = None
    """[..., agent, feature]: what they carry into the next step."""
    certified: Tensor | None = None
    """[..., agent], bool: whether a subset without forgers must have chosen the vote's action."""
    flagged: Tensor | None = None
    """[..., receiver, sender], bool: the messages that a filter replaced."""

    def merged(self) -> "Verdict":
        """The mean over an axis of subsets, which follows that of the agents."""
        return Verdict(self.preferences.mean(-2), None if self.heard is None else self.heard.mean(-2))


Weigh = Callable[[Tensor, Tensor], Verdict]
"""`Team.weigh` for given features."""


class Guard(nn.Module, ABC):
    """Acts whenever its team is not learning, or always."""

    lots = 0
    """How many uniform numbers it needs."""
    lots_last_an_episode = False
    acts_in_training = False
    """Whether the team also learns behind it. Such a guard gets neither lots nor legal actions in an update."""

    @abstractmethod
    def forward(self, weigh: Weigh, features: Tensor, inbox: Inbox, guarding: Guarding, soft: bool) -> Verdict:
        """With `soft`, a stand-in that lets gradients through, for white-box attacks."""

    def drawn(self, guarding: Guarding) -> Tensor:
        if guarding.lots is None:
            kept = "kept for the episode" if self.lots_last_an_episode else "new at each step"
            raise UsageError(
                f"this team draws lots: pass guarding=Guarding(legal, torch.rand(envs, {self.lots})), {kept}"
            )
        return guarding.lots

    def certifies(self, forgers: int) -> bool:
        """Whether `Verdict.certified` means anything against this many forging senders."""
        return False
