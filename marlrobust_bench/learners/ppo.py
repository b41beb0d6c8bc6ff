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
from marlrobust_bench.settings.learners import PpoSettings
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
        self.returns = RunningMoments()

    def forward(self, state: Tensor, obs: Tensor, context: Tensor | None) -> Tensor:
        if self.own is None:
            hidden = self.state(state if context is None else torch.cat([state, context.flatten(-2)], -1))[..., None, :]
        else:
            own = obs if context is None else torch.cat([obs, context], -1)
            hidden = self.own(own) + self.state(state)[..., None, :]
        value: Tensor = self.head(hidden)
        return value[..., 0]

    def value(self, state: Tensor, obs: Tensor, context: Tensor | None) -> Tensor:
        """In units of reward. The network itself predicts normalised returns."""
        normalised: Tensor = self(state, obs, context)
        return normalised * self.returns.deviation + self.returns.mean


class Batch(NamedTuple):
    turn: Turn
    state: Tensor
    obs: Tensor
    advantage: Tensor
    target: Tensor
    bonus_target: Tensor | None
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
        valued_apart = player.bonus_weight and player.bonus_has_critic
        self.bonus_critic = Critic(spec, player, settings.critic_hidden, self.per_agent) if valued_apart else None
        self.register_buffer("entropy_bonus", torch.tensor(settings.entropy))
        critics = (critic.parameters() for critic in (self.critic, self.bonus_critic) if critic)
        self.prepare(device, player.rewarded_parameters(), *critics)

    def schedule(self, progress: float) -> None:
        super().schedule(progress)
        start, end = self.settings.entropy, self.settings.final_entropy
        self.entropy_bonus.fill_(start + (end - start) * min(1, 2 * progress))

    def explore(self, policy: Policy, random: RandomStream) -> tuple[Tensor, Tensor]:
        action = policy.sample(random)
        return action, policy.log_prob(action).reshape(*action.shape[:2], -1).sum(-1)

    def update(self, rollout: Rollout) -> Tensor:
        # Beside another player, it gets that player's number of environments.
        batch, count = self.batch(rollout), min(self.settings.minibatches, rollout.turn.active.shape[1])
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
        turn, before, after, takeover = rollout
        if self.per_agent:
            reward, valued = after.agent_reward, before.alive & ~takeover.traitors if takeover else before.alive
        else:  # the team's return goes on after an agent's death
            reward, valued = after.reward[..., None], torch.ones_like(after.terminated[..., None])
        self.rewards.observe(after.reward)
        reward = self.player.shaped(
            reward, before.state, after.final_state.where(after.finished[..., None], after.state)
        )
        reward, weight, bonus_target = self.paid(reward, turn.action), self.player.bonus_weight, None
        bonus = self.player.bonus(turn.inputs)[..., None] if weight else 0.0
        if self.bonus_critic is None:  # DAAG, Eq. 29
            advantage, target = self._estimate(self.critic, rollout, reward + weight * bonus, valued)
        else:  # DAAG, Eqs. 7 and 8
            advantage, target = self._estimate(self.critic, rollout, reward, valued)
            bonus_advantage, bonus_target = self._estimate(self.bonus_critic, rollout, torch.as_tensor(bonus), valued)
            advantage = advantage + weight * bonus_advantage
        return Batch(turn, before.state, before.obs, advantage, target, bonus_target, valued)

    def _estimate(self, critic: Critic, rollout: Rollout, reward: Tensor, valued: Tensor) -> tuple[Tensor, Tensor]:
        """GAE's standardised advantages, and the critic's normalised targets."""
        turn, before, after, _ = rollout
        finished, context, next_context = after.finished[..., None], turn.context, None
        if context is not None:  # where there is no next one, this step's stands in
            next_context = context.where(finished[..., None], torch.cat([context[1:], context[-1:]]))
        value = critic.value(before.state, before.obs, context)
        next_value = critic.value(
            after.final_state.where(finished, after.state),
            after.final_obs.where(finished[..., None], after.obs),
            next_context,
        )
        terminal = after.terminated[..., None] | after.departed if self.per_agent else after.terminated[..., None]
        target = lambda_returns(reward, next_value, terminal, finished, self.settings.discount, self.settings.trace)
        critic.returns.observe(target, valued)
        normalised = (target - critic.returns.mean) / critic.returns.deviation
        return standardised((target - value).expand_as(turn.active), turn.active), normalised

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
        value_loss: Tensor | int = sum(
            masked_mean((critic(batch.state, batch.obs, turn.context) - target).square(), batch.valued)
            for critic, target in ((self.critic, batch.target), (self.bonus_critic, batch.bonus_target))
            if critic
        )
        return policy_loss - self.entropy_bonus * entropy + value_loss + own_loss(turn.action)
