"""Training one of R-MACRL's filters, between a forging threat and a frozen team."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.threats import NOBODY, Takeover, Threat
from marlrobust_bench.settings.defenses import RMacrlSettings
from marlrobust_bench.teams.channel import Forgery, Tampering, deliver
from marlrobust_bench.teams.filters import FilterNetworks, repaired
from marlrobust_bench.teams.player import Player, Replay, masked_mean
from marlrobust_bench.teams.policies import Categorical
from marlrobust_bench.teams.team import Team


class FilterInputs(NamedTuple):
    features: Tensor
    legal: Tensor
    messages: Tensor
    """[..., receiver, sender, feature], as they arrived."""
    open: Tensor
    honest: Tensor
    """[..., 1, sender, feature]"""
    forged: Tensor
    """[..., 1, sender]"""


class NewFilter(Player):
    """Its policy is the team's, behind it. So PPO's loss reaches both heads, through the team's frozen weights."""

    def __init__(self, team: Team, settings: RMacrlSettings, sharpness: float = 1) -> None:
        super().__init__()
        self.settings, self.sharpness, self.units, self.weigh = settings, sharpness, team.units, team.weigh
        self.network = FilterNetworks(1, team.feature_size, team.message_size, settings.filters.hidden)

    def replay(self, inputs: FilterInputs) -> Replay:
        suspicion, reconstructed = self.network.inspect(inputs.features, inputs.messages)
        filtered = repaired(inputs.messages, reconstructed, suspicion.sigmoid())
        verdict = self.weigh(inputs.features, filtered, inputs.open[..., None, :].float()).merged()

        def supervised(action: Tensor) -> Tensor:
            labels = inputs.forged.expand_as(suspicion)
            detection = functional.binary_cross_entropy_with_logits(suspicion, labels, reduction="none")
            error = (reconstructed - inputs.honest).square().mean(-1)
            losses = self.settings.detection_weight * detection + self.settings.reconstruction_weight * error
            return masked_mean(losses, inputs.open)

        return Replay(Categorical(self.sharpness * verdict.preferences, inputs.legal), supervised)


@dataclass
class Filtering(Threat):
    """The new filter rewrites whatever `threat` lets arrive, and its learner explores with the team's actions."""

    threat: Threat
    filter: NewFilter
    _inputs: FilterInputs = field(init=False)
    replaces_guard = True

    def tamper(self, scene: Scene) -> Tampering:
        tampering, now = self.threat.tamper(scene), scene.now
        assert scene.speech
        assert tampering.forgery
        messages, links, _ = deliver(scene.speech, now.alive, tampering)
        forged = torch.zeros_like(now.alive, dtype=torch.float32).scatter_(1, tampering.forgery.senders, 1)
        honest = scene.speech.messages[:, None]
        self._inputs = FilterInputs(scene.features, now.legal, messages, links, honest, forged[:, None])
        suspicion, reconstructed = self.filter.network.inspect(scene.features, messages)
        everyone = torch.arange(scene.team.units, device=links.device).expand_as(forged)
        return Tampering(Forgery(everyone, repaired(messages, reconstructed, suspicion.sigmoid()), links))

    def take_over(self, scene: Scene, preferences: Tensor) -> Takeover:
        now = scene.now
        actions = scene.act(
            self.filter, Categorical(self.filter.sharpness * preferences, now.legal), self._inputs, now.alive
        )
        return Takeover(now.alive, actions, torch.zeros_like(now.alive), torch.full_like(now.clock, NOBODY))
