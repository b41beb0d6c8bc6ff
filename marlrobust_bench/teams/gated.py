"""Teams that learn from labels which links to use."""

from abc import abstractmethod

import torch
from torch import Tensor

from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.channel import Inbox
from marlrobust_bench.teams.insight import Insight
from marlrobust_bench.teams.team import Team


def reaches_quantile(values: Tensor, counted: Tensor, quantile: float) -> Tensor:
    """Which values are at least this quantile of the counted ones."""
    ordered = values.where(counted, torch.inf).flatten().sort().values
    rank = (quantile * (counted.sum() - 1).clamp(min=0)).long()
    return values >= ordered.index_select(0, rank[None])


class GatedTeam(Team):
    """Every link stays open during a warm-up, while the labels still mean nothing."""

    gating: Tensor

    def __init__(self, spec: TaskSpec, settings: TeamSettings, insight: Insight | None, confidence: float) -> None:
        super().__init__(spec, settings, insight)
        self.settings, self.confidence = settings, confidence
        self.register_buffer("gating", torch.tensor(False))

    @abstractmethod
    def gate_chances(self, features: Tensor) -> Tensor:
        """That each link is worth using, [..., receiver, sender]."""

    def schedule(self, progress: float) -> None:
        self.gating.fill_(progress >= self.settings.gate_warmup)

    def gates(self, features: Tensor) -> Tensor:
        return (self.gate_chances(features) > self.confidence) | ~self.gating

    def soften_gates(self, features: Tensor, inbox: Inbox) -> Inbox:
        chances = self.gate_chances(features) * (inbox.reachable & self.gating)
        return inbox._replace(open=inbox.open + (chances - chances.detach()))
