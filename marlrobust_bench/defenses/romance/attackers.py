"""ROMANCE's attackers (Yuan et al., AAAI 2023). Each learns only whom to force into its worst action, and when."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.takeovers import Opening
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.learners.off_policy import Chunks, OffPolicy
from marlrobust_bench.settings.defenses import SparseAttackerSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player, Replay, masked_mean
from marlrobust_bench.teams.policies import ILLEGAL, Categorical
from marlrobust_bench.teams.stacked import StackedMlp


class Situation(NamedTuple):
    features: Tensor
    """The state, and the share of the budget that is left."""
    available: Tensor
    """[..., choice], bool: each victim, and then waiting."""
    member: Tensor


def log_prior(available: Tensor, strike_rate: float) -> Tensor:
    """p_ref: `strike_rate` shared among the victims and the rest on waiting, over the choices that are available."""
    victims = available.shape[-1] - 1
    prior = functional.pad(available[..., :-1] * (strike_rate / victims), (0, 1), value=1 - strike_rate)
    return (prior / prior.sum(-1, keepdim=True)).log().clamp(min=ILLEGAL)


def soft_value(values: Tensor, prior: Tensor, temperature: float) -> Tensor:
    """The sparse-action regulariser's target: lambda log sum p_ref exp(Q / lambda)."""
    return temperature * (prior + values / temperature).logsumexp(-1)


def victim_distribution(values: Tensor, available: Tensor, settings: SparseAttackerSettings) -> Tensor:
    """Proportional to p_ref exp(Q / lambda), then smoothed so that divergences stay finite."""
    sharp = (log_prior(available, settings.strike_rate) + values / settings.temperature).softmax(-1)
    floor = min(settings.smoothing, 1 / available.shape[-1]) * available
    return sharp * (1 - floor.sum(-1, keepdim=True)) + floor


def jensen_shannon(distributions: Tensor) -> Tensor:
    """The mean divergence of each from their mixture: [member, ..., choice] to [...]."""
    logs, mixture = (each.clamp(min=1e-9).log() for each in (distributions, distributions.mean(0)))
    return (distributions * (logs - mixture)).sum(-1).mean(0)


class SparseAttackers(Player):
    adversarial = True
    units_are_agents = False
    units, samples = 1, True

    def __init__(self, spec: TaskSpec, settings: SparseAttackerSettings, members: int) -> None:
        super().__init__()
        self.settings, self.policies = settings, members
        self.network = StackedMlp(members, (spec.state_size + 1, settings.hidden, settings.hidden, spec.agents + 1))

    def values(self, features: Tensor) -> Tensor:
        """Every member's Q, [member, ..., choice], as the value of waiting plus what each strike adds to it.

        With an output of its own, waiting is trained mostly once the budget is gone, looks worse than it is, and
        the attacker spends its whole budget on the first steps.
        """
        outputs: Tensor = self.network(features)
        return outputs[..., :1] + functional.pad(outputs[..., 1:], (0, 1))

    def distributions(self, situation: Situation) -> Tensor:
        return victim_distribution(self.values(situation.features), situation.available, self.settings)

    def replay(self, inputs: Situation) -> Replay:
        every = self.distributions(inputs)
        own = every.gather(0, inputs.member[None, ..., None].expand_as(every[:1]))[0]
        return Replay(Categorical(own.log()[..., None, :], inputs.available[..., None, :]))

    @staticmethod
    def situation(scene: Scene, opening: Opening) -> Situation:
        features = torch.cat([scene.now.state, opening.left[:, None]], -1)
        return Situation(features, functional.pad(opening.victims, (0, 1), value=True), opening.member)

    def forward(self, scene: Scene, opening: Opening) -> tuple[Tensor, Tensor]:
        situation, active = self.situation(scene, opening), opening.victims.any(-1, keepdim=True)
        return scene.act(self, self.replay(situation).policy, situation, active)[:, 0], opening.worst


class DiverseSoftQ(OffPolicy):
    """Every member learns from one shared buffer: the mean squared TD error, less the population's diversity."""

    settings: SparseAttackerSettings
    player: SparseAttackers
    target_player: SparseAttackers

    def __init__(self, attackers: SparseAttackers, device: torch.device) -> None:
        super().__init__(attackers, nn.Identity(), attackers.settings, device)

    def explore(self, policy: Categorical, random: RandomStream) -> tuple[Tensor, None]:
        return policy.sample(random), None

    def loss(self, chunks: Chunks) -> Tensor:
        settings, (features, available, _), action = self.settings, chunks.turn.inputs, chunks.turn.action
        with torch.no_grad():
            prior = log_prior(available, settings.strike_rate)
            targets, known = self.targets(
                chunks, soft_value(self.target_player.values(features), prior, settings.temperature)
            )
        values = self.player.values(features)
        error = values.gather(-1, action.expand(len(values), -1, -1, -1))[..., 0] - targets
        struck = action[..., 0] < available.shape[-1] - 1
        diversity = masked_mean(jensen_shannon(victim_distribution(values, available, settings)), struck)
        return masked_mean(error.square().mean(0), known) - settings.diversity * diversity
