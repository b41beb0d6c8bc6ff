"""What an oracle team is told: who has turned traitor, and whose messages are forged."""

import torch
from torch import Tensor

from marlrobust_bench.teams.belief import in_view_order
from marlrobust_bench.teams.channel import Tampering
from marlrobust_bench.teams.insight import Insight


class Told(Insight):
    """A belief that is always right. The rollout writes the traitors into its memory, so it knows from step two."""

    def __init__(self, agents: int) -> None:
        super().__init__()
        self.size = self.memory_size = self.context_size = agents

    def forward(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return in_view_order(memory), memory

    def context(self, codes: Tensor, loyal: Tensor) -> Tensor:
        return codes


def ignoring_forgers(tampering: Tampering) -> Tampering:
    if (forgery := tampering.forgery) is None:
        return tampering
    return tampering._replace(forgery=forgery._replace(gates=torch.zeros_like(forgery.gates)))
