"""What learners with a replay buffer share: the buffer, target networks and TD(lambda) targets."""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.arena.scene import Turn
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.compute.records import prefixed, under
from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.replay import ChunkBuffer
from marlrobust_bench.learners.returns import lambda_returns
from marlrobust_bench.settings.learners import ReplaySettings
from marlrobust_bench.teams.player import Player


class Chunks(NamedTuple):
    turn: Turn
    state: Tensor
    reward: Tensor
    terminated: Tensor
    truncated: Tensor

    @property
    def situation(self) -> Tensor:
        """The state, joined to whatever else the player's critic is told."""
        context = self.turn.context
        return self.state if context is None else torch.cat([self.state, context.flatten(-2)], -1)


def chunk_targets(chunks: Chunks, value: Tensor, discount: float, trace: float) -> tuple[Tensor, Tensor]:
    """TD(lambda) targets from each step's value, [..., time, env], and which steps have one.

    A step that is truncated or ends the chunk has no successor here. It is the last real observation: it gets no
    target, and its value stands for all that follows it.
    """
    open_ended = chunks.truncated.clone()
    open_ended[-1].fill_(True)
    open_ended &= ~chunks.terminated
    following = value.movedim(-2, 0).roll(-1, 0)
    targets = lambda_returns(chunks.reward, following, chunks.terminated, open_ended.roll(-1, 0), discount, trace)
    return targets.movedim(0, -2), ~open_ended


class OffPolicy(Learner):
    settings: ReplaySettings
    minimax = 0.0
    """M3DDPG's step: how far a team's learner assumes that each agent's teammates act against it."""

    def __init__(self, player: Player, critic: nn.Module, settings: ReplaySettings, device: torch.device) -> None:
        super().__init__(player, settings)
        self.critic = critic
        self.target_player = copy.deepcopy(player).requires_grad_(False)
        self.target_critic = copy.deepcopy(critic).requires_grad_(False)
        self.buffer = ChunkBuffer[Chunks](settings.buffer_rollouts, settings.buffer_megabytes, settings.envs, device)
        self.random = RandomStream(int(torch.randint(2**31, ())), settings.batch, device)
        self.prepare(device, *filter(None, (player.rewarded_parameters(), list(critic.parameters()))))

    @abstractmethod
    def loss(self, chunks: Chunks) -> Tensor: ...

    def targets(self, chunks: Chunks, value: Tensor) -> tuple[Tensor, Tensor]:
        """In deviations of the team's reward."""
        reward = self.paid(chunks.reward[..., None], chunks.turn.action)[..., 0] / self.rewards.deviation
        return chunk_targets(chunks._replace(reward=reward), value, self.settings.discount, self.settings.trace)

    def update(self, rollout: Rollout) -> Tensor:
        after = rollout.after
        self.rewards.observe(after.reward)
        chunks = Chunks(rollout.turn, rollout.before.state, after.reward, after.terminated, after.truncated)
        self.buffer.add(chunks)
        for _ in range(self.settings.updates):
            loss = self.loss(self.buffer.sample(chunks, self.random.uniform()))
            self.descend(loss)
            self.follow(self.settings.target_rate)
        return loss.detach()

    @torch.no_grad()
    def follow(self, rate: float) -> None:
        stale = [*self.target_player.rewarded_parameters(), *self.target_critic.parameters()]
        for target, online in zip(stale, self._weights, strict=True):
            target.lerp_(online, rate)

    def forget_rollouts(self) -> None:
        self.buffer.clear()

    def state(self) -> dict[str, Tensor]:
        return super().state() | prefixed("buffer", self.buffer.state()) | {"random": self.random.counters}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        super().restore(state)
        self.buffer.restore(under("buffer", state))
        self.random.counters.copy_(state["random"])
