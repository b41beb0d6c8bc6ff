"""QMIX (Rashid et al. 2018) with double Q-learning and TD(lambda), for any player with discrete actions."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.learners.off_policy import Chunks, OffPolicy
from marlrobust_bench.settings.learners import QmixSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player, linear, masked_mean
from marlrobust_bench.teams.policies import Categorical, Policy


class Mixer(nn.Module):
    """The joint value, monotone in each unit's value because its weights are never negative (DMAC, Eqs. 4 and 5).

    With `units=1` all units get the same weight. Units that share a budget need that: only then is spending it on
    the largest individual gains also the best joint action.
    """

    def __init__(self, units: int, state_size: int, hidden: int, hypernet_hidden: int) -> None:
        super().__init__()
        self.units = units
        self.hypernet = nn.Sequential(
            linear(state_size, hypernet_hidden), nn.ReLU(), linear(hypernet_hidden, hypernet_hidden), nn.ReLU()
        )
        self.first, self.second = nn.Linear(hypernet_hidden, hidden * units), nn.Linear(hypernet_hidden, hidden)
        self.first_bias, self.second_bias = nn.Linear(hypernet_hidden, hidden), nn.Linear(hypernet_hidden, 1)

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        code = self.hypernet(state)
        if self.units == 1:
            values = values.sum(-1, keepdim=True) / values.shape[-1] ** 0.5
        first = self.first(code).abs().unflatten(-1, (-1, values.shape[-1]))
        # Leaky where QMIX has an ELU, whose flat side leaves the units without a gradient once their values sink.
        mixed = functional.leaky_relu((first * values[..., None, :]).sum(-1) + self.first_bias(code), 0.2)
        joint: Tensor = (mixed * self.second(code).abs()).sum(-1) + self.second_bias(code)[..., 0]
        return joint


def minimax_values(chosen: Tensor, worst: Tensor, protected: Tensor, step: float) -> Tensor:
    """M3DDPG's step under a monotone mixer: all values but the protected agent's move towards their lowest."""
    return chosen.where(protected, chosen.lerp(worst, step))


class Qmix(OffPolicy):
    """Its critic is the mixer."""

    settings: QmixSettings
    epsilon: Tensor

    def __init__(self, player: Player, spec: TaskSpec, settings: QmixSettings, device: torch.device) -> None:
        mixer = Mixer(
            1 if player.shares_budget else player.units,
            spec.state_size + player.units * player.context_size,
            settings.mixer_hidden,
            settings.hypernet_hidden,
        )
        super().__init__(player, mixer, settings, device)
        self.register_buffer("epsilon", torch.tensor(1.0, device=device))

    def schedule(self, progress: float) -> None:
        super().schedule(progress)
        self.epsilon.fill_(1 + (self.settings.final_epsilon - 1) * min(1, progress / self.settings.exploration_share))

    def explore(self, policy: Categorical, random: RandomStream) -> tuple[Tensor, None]:
        return policy.explore(self.epsilon, random), None

    def loss(self, chunks: Chunks) -> Tensor:
        """The squared TD error of the joint value (DMAC, Eq. 6)."""
        turn, situation = chunks.turn, chunks.situation
        policy, own_loss = self.player.replay(turn.inputs)
        with torch.no_grad():
            stale = self.target_player.replay(turn.inputs).policy
            values = _values(stale, policy.greedy(), turn.active)
            if self.minimax:
                assert isinstance(stale, Categorical)
                worst = _values(stale, Categorical(-stale.preferences, stale.legal).greedy(), turn.active)
                lots = self.random.uniform(len(values), self.player.units).transpose(0, 1) * turn.active
                values = minimax_values(values, worst, lots == lots.amax(-1, keepdim=True), self.minimax)
            targets, known = self.targets(chunks, self.target_critic(values, situation))
        error = self.critic(_values(policy, turn.action, turn.active), situation) - targets
        return masked_mean(error.square(), known) + own_loss(turn.action)


def _values(policy: Policy, action: Tensor, active: Tensor) -> Tensor:
    assert isinstance(policy, Categorical), "QMIX needs discrete actions"
    return policy.preferences.gather(-1, action[..., None])[..., 0].where(active, 0.0)
