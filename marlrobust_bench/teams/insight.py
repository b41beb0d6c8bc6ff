"""What an agent infers about its teammates from its own observations."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class Insight(nn.Module, ABC):
    """Part of a team that has a loss of its own. The team's reward sends no gradient into it."""

    size: int
    """Numbers in an agent's code."""
    memory_size: int
    context_size: int
    """Numbers that the critic is told for each agent."""
    shown: bool = True
    """Whether the actor gets the code."""

    @abstractmethod
    def forward(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Each agent's code and next memory. A memory of zeros is an empty history."""

    @abstractmethod
    def context(self, codes: Tensor, loyal: Tensor) -> Tensor:
        """For the critic, [env, agent, context_size]. Only training calls it, so it may know who is loyal."""
