"""MAPPO (Yu et al. 2022): PPO with a central critic, for any player."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.arena.scene import Turn
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.compute.records import map_tensors
from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.moments import RunningMoments
from marlrobust_bench.learners.returns import clipped_policy_loss, lambda_returns, standardised
from marlrobust_bench.settings import PpoSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player, linear, masked_mean
from marlrobust_bench.teams.policies import Policy


class Critic(nn.Module):
    """Values from the global state: one for each agent, with its own view, or else one for the whole player."""

    def __init__(self, spec: TaskSpec, player: Player, hidden: int, per_agent: bool) -> None:
        super().__init__()
        shared_context = 0 if per_agent else player.units * player.context_size
        self.state = linear(spec.state_size + shared_context, hidden, 1)
        self.own = linear(spec.obs_size + player.context_size, hidden, 1, bias=False) if per_agent else None
        self.head = nn.Sequential(nn.ReLU(), linear(hidden, hidden), nn.ReLU(), linear(hidden, 1, 0.1))

    def forward(self, state: Tensor, obs: Tensor, context: Tensor | None) -> Tensor:
        if self.own is None:
            hidden = self.state(state if context is None else torch.cat([state, context.flatten(-2)], -1))[..., None, :]
        else:
            own = obs if context is None else torch.cat([obs, context], -1)
            hidden = self.own(own) + self.state(state)[..., None, :]
        value: Tensor = self.head(hidden)
        return value[..., 0]


class Batch(NamedTuple):
    turn: Turn
    state: Tensor
    obs: Tensor
    advantage: Tensor
    target: Tensor
    valued: Tensor


def per_unit(values: Tensor, active: Tensor) -> Tensor:
    """Sum over the parts of each unit's action."""
    return values if values.ndim == active.ndim else values.flatten(active.ndim).sum(-1)


class Ppo(Learner):
    settings: PpoSettings
    entropy_bonus: Tensor

    def __init__(self, player: Player, spec: TaskSpec, settings: PpoSettings, device: torch.device) -> None:
        super().__init__(player, settings)
        self.per_agent = spec.has_agent_rewards and player.units_are_agents
        self.critic = Critic(spec, player, settings.critic_hidden, self.per_agent)
        self.returns = RunningMoments()
        self.register_buffer("entropy_bonus", torch.tensor(settings.entropy))
        self.prepare(device, player, self.critic)

    def schedule(self, progress: float) -> None:
        super().schedule(progress)
        start, end = self.settings.entropy, self.settings.final_entropy
        self.entropy_bonus.fill_(start + (end - start) * min(1, 2 * progress))

    def explore(self, policy: Policy, random: RandomStream) -> tuple[Tensor, Tensor]:
        action = policy.sample(random)
        return action, policy.log_prob(action).reshape(*action.shape[:2], -1).sum(-1)

    def update(self, rollout: Rollout) -> Tensor:
        batch, count = self.batch(rollout), self.settings.minibatches
        # Environments are independent, so a fixed split is as good as a shuffled one, and is copied only once.
        parts = [
            map_tensors(lambda t, part=part: t.tensor_split(count, 1)[part].contiguous(), batch)
            for part in range(count)
        ]
        for part in parts * self.settings.epochs:
            loss = self.loss(part)
            self.descend(loss)
        return loss.detach()

    @torch.no_grad()
    def batch(self, rollout: Rollout) -> Batch:
        turn, before, after = rollout
        value = self._value(before.state, before.obs, turn.context)
        finished = after.finished[..., None]
        next_value = self._value(
            after.final_state.where(finished, after.state),
            after.final_obs.where(finished[..., None], after.obs),
            turn.context,
        )
        terminal = after.terminated[..., None]
        if self.per_agent:
            reward, terminal, valued = after.agent_reward, terminal | after.departed, before.alive
        else:  # the team's return goes on after an agent's death
            reward, valued = after.reward[..., None], torch.ones_like(terminal)
        self.rewards.observe(after.reward)
        reward = self.paid(reward, turn.action)
        target = lambda_returns(reward, next_value, terminal, finished, self.settings.discount, self.settings.trace)
        self.returns.observe(target, valued)
        normalised = (target - self.returns.mean) / self.returns.deviation
        advantage = standardised((target - value).expand_as(turn.active), turn.active)
        return Batch(turn, before.state, before.obs, advantage, normalised, valued)

    def _value(self, state: Tensor, obs: Tensor, context: Tensor | None) -> Tensor:
        value: Tensor = self.critic(state, obs, context)
        return value * self.returns.deviation + self.returns.mean

    def log_ratio(self, policy: Policy, turn: Turn) -> Tensor:
        assert turn.log_prob is not None
        return per_unit(policy.log_prob(turn.action), turn.active) - turn.log_prob

    def loss(self, batch: Batch) -> Tensor:
        turn = batch.turn
        policy, own_loss = self.player.replay(turn.inputs)
        policy_loss = clipped_policy_loss(
            self.log_ratio(policy, turn), batch.advantage, turn.active, self.settings.clip
        )
        entropy = masked_mean(per_unit(policy.entropy(), turn.active), turn.active)
        value_loss = masked_mean(
            (self.critic(batch.state, batch.obs, turn.context) - batch.target).square(), batch.valued
        )
        return policy_loss - self.entropy_bonus * entropy + value_loss + own_loss
