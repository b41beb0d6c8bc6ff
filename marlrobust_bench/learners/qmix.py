"""QMIX (Rashid et al. 2018) with double Q-learning and TD(lambda), for any player with discrete actions."""

import copy
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.arena.scene import Turn
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.compute.records import prefixed, under
from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.replay import ChunkBuffer
from marlrobust_bench.learners.returns import lambda_returns
from marlrobust_bench.settings import QmixSettings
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


class Chunks(NamedTuple):
    turn: Turn
    state: Tensor
    reward: Tensor
    terminated: Tensor
    truncated: Tensor


def joint_targets(chunks: Chunks, value: Tensor, discount: float, trace: float) -> tuple[Tensor, Tensor]:
    """TD(lambda) targets from the greedy joint values, and which steps have one.

    A step that is truncated or ends the chunk has no successor here. It is the last real observation: it gets no
    target, and its value stands for all that follows it.
    """
    open_ended = chunks.truncated.clone()
    open_ended[-1].fill_(True)
    open_ended &= ~chunks.terminated
    targets = lambda_returns(
        chunks.reward, value.roll(-1, 0), chunks.terminated, open_ended.roll(-1, 0), discount, trace
    )
    return targets, ~open_ended


class Qmix(Learner):
    settings: QmixSettings
    epsilon: Tensor

    def __init__(self, player: Player, spec: TaskSpec, settings: QmixSettings, device: torch.device) -> None:
        super().__init__(player, settings)
        self.mixer = Mixer(
            1 if player.shares_budget else player.units,
            spec.state_size,
            settings.mixer_hidden,
            settings.hypernet_hidden,
        )
        self.target_player = copy.deepcopy(player).requires_grad_(False)
        self.target_mixer = copy.deepcopy(self.mixer).requires_grad_(False)
        self.register_buffer("epsilon", torch.tensor(1.0))
        self.buffer = ChunkBuffer[Chunks](settings.buffer_rollouts, settings.buffer_megabytes, settings.envs, device)
        self.random = RandomStream(int(torch.randint(2**31, ())), settings.batch, device)
        self.prepare(device, player, self.mixer)

    def schedule(self, progress: float) -> None:
        super().schedule(progress)
        self.epsilon.fill_(1 + (self.settings.final_epsilon - 1) * min(1, progress / self.settings.exploration_share))

    def explore(self, policy: Categorical, random: RandomStream) -> tuple[Tensor, None]:
        return policy.explore(self.epsilon, random), None

    def update(self, rollout: Rollout) -> Tensor:
        turn, before, after = rollout
        self.rewards.observe(after.reward)
        chunks = Chunks(turn, before.state, after.reward, after.terminated, after.truncated)
        self.buffer.add(chunks)
        for _ in range(self.settings.updates):
            loss = self.loss(self.buffer.sample(chunks, self.random.uniform()))
            self.descend(loss)
            self._follow()
        return loss.detach()

    def loss(self, chunks: Chunks) -> Tensor:
        """The squared TD error of the joint value (DMAC, Eq. 6)."""
        turn = chunks.turn
        policy, own_loss = self.player.replay(turn.inputs)
        with torch.no_grad():
            stale = self.target_player.replay(turn.inputs).policy
            value = self.target_mixer(_values(stale, policy.greedy(), turn.active), chunks.state)
            reward = self.paid(chunks.reward[..., None], turn.action)[..., 0] / self.rewards.deviation
            paid = chunks._replace(reward=reward)
            targets, known = joint_targets(paid, value, self.settings.discount, self.settings.trace)
        error = self.mixer(_values(policy, turn.action, turn.active), chunks.state) - targets
        return masked_mean(error.square(), known) + own_loss

    @torch.no_grad()
    def _follow(self) -> None:
        for target, online in ((self.target_player, self.player), (self.target_mixer, self.mixer)):
            for stale, fresh in zip(target.parameters(), online.parameters(), strict=True):
                stale.lerp_(fresh, self.settings.target_rate)

    def forget_rollouts(self) -> None:
        self.buffer.clear()

    def state(self) -> dict[str, Tensor]:
        return super().state() | prefixed("buffer", self.buffer.state()) | {"random": self.random.counters}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        super().restore(state)
        self.buffer.restore(under("buffer", state))
        self.random.counters.copy_(state["random"])


def _values(policy: Policy, action: Tensor, active: Tensor) -> Tensor:
    assert isinstance(policy, Categorical), "QMIX needs discrete actions"
    return policy.preferences.gather(-1, action[..., None])[..., 0].where(active, 0.0)
