"""EIR-MAPPO's belief (Li et al., ICLR 2024): for each teammate, the probability that it has been hijacked."""

import torch
from torch import Tensor, nn

from marlrobust_bench.settings.teams import BeliefSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.insight import Insight
from marlrobust_bench.teams.player import linear


def in_view_order(by_slot: Tensor) -> Tensor:
    """[..., believer, teammate], with the believer last: the actor does not know its own slot."""
    order = torch.eye(by_slot.shape[-1], device=by_slot.device).argsort(stable=True)
    return by_slot.gather(-1, order.expand_as(by_slot))


class Belief(Insight):
    by_slot = False
    """Whether its codes are in the order of the slots, as for weights from protocol version 1."""

    def __init__(self, spec: TaskSpec, settings: BeliefSettings) -> None:
        super().__init__()
        self.size = self.context_size = spec.agents
        self.memory_size = settings.hidden
        self.embed = linear(spec.obs_size, settings.hidden)
        # A view lists the others but not the viewer's own slot, without which they cannot be named.
        self.identity = nn.Parameter(0.3 * torch.randn(spec.agents, settings.hidden))
        self.recur = nn.GRUCell(settings.hidden, settings.hidden)
        self.head = linear(settings.hidden, spec.agents, 0.1)

    def logits(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """[env, believer, teammate], and the next memory."""
        embedded = (self.embed(obs) + self.identity).relu()
        memory = self.recur(embedded.flatten(0, -2), memory.flatten(0, -2)).view(embedded.shape)
        return self.head(memory), memory

    def forward(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        logits, memory = self.logits(obs, memory)
        return (logits if self.by_slot else in_view_order(logits)).sigmoid(), memory

    def context(self, codes: Tensor, loyal: Tensor) -> Tensor:
        return codes
