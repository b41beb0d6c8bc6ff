"""AME (Sun et al., ICLR 2023): train on k of the messages, and at test time vote over subsets of k.

The vote and its certificate are in `teams/ensemble.py`.
"""

from dataclasses import dataclass

import torch

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.threats import Threat
from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.settings.defenses import AmeSettings
from marlrobust_bench.settings.teams import EnsembleSettings
from marlrobust_bench.teams.channel import Tampering
from marlrobust_bench.teams.ensemble import subset_size


@dataclass(frozen=True)
class Ablation(Threat):
    """At each step every agent hears only `kept` of its teammates' slots, drawn uniformly."""

    kept: int
    replaces_guard = True

    def tamper(self, scene: Scene) -> Tampering:
        lots = scene.random.uniform(scene.team.units, scene.team.units)
        lots.diagonal(0, -2, -1).zero_()
        return Tampering(cut=torch.ones_like(lots, dtype=torch.bool).scatter_(-1, lots.topk(self.kept).indices, False))


class Ame(Defense):
    Settings = AmeSettings
    settings: AmeSettings
    needs_messages = True

    @property
    def guard(self) -> EnsembleSettings:
        return self.settings

    def train(self, context: TrainingContext) -> None:
        kept = subset_size(context.spec.agents, self.settings)
        context.reschedule(self.settings.schedule_from)
        context.train(context.team, context.steps_left, Ablation(kept))
        context.log(subset=kept)
