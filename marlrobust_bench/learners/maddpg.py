"""MADDPG (Lowe et al. 2017) for discrete actions, and M3DDPG's minimax step (Li et al. 2019)."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.learners.off_policy import Chunks, OffPolicy
from marlrobust_bench.settings.learners import MaddpgSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player, linear, masked_mean
from marlrobust_bench.teams.policies import Categorical, one_hot

Value = Callable[[Tensor], Tensor]
"""From the joint action that each agent i assumes, [i, time, env, j, action], to Q_i, [i, time, env]."""


class JointCritic(nn.Module):
    """Q_i(state, joint action), with weights shared between agents."""

    def __init__(self, spec: TaskSpec, context_size: int, hidden: int) -> None:
        super().__init__()
        self.state = linear(spec.state_size + spec.agents * context_size, hidden, 1)
        self.actions = linear(spec.agents * spec.actions, hidden, 1, bias=False)
        self.identity = nn.Parameter(torch.zeros(spec.agents, 1, 1, hidden))
        self.head = nn.Sequential(nn.ReLU(), linear(hidden, hidden), nn.ReLU(), linear(hidden, 1, 0.1))

    def forward(self, situation: Tensor) -> Value:
        """The state is embedded once, for several joint actions."""
        return partial(self._value, self.state(situation) + self.identity)

    def _value(self, embedded: Tensor, actions: Tensor) -> Tensor:
        value: Tensor = self.head(embedded + self.actions(actions.flatten(-2)))
        return value[..., 0]


def slopes(value: Value, actions: Tensor) -> Tensor:
    """dQ_i / da_j, as a constant, so that no loss built on it reaches the critic."""
    with torch.enable_grad():
        actions = actions.detach().requires_grad_()
        return torch.autograd.grad(value(actions).sum(), actions)[0]


def worst_case(value: Value, actions: Tensor, movable: Tensor, step: float) -> Tensor:
    """M3DDPG's Eq. 16: each movable action, [i, time, env, j], moves by `step` down agent i's critic."""
    if not step:
        return actions
    actions = actions.expand(*movable.shape, -1)
    return actions - step * functional.normalize(slopes(value, actions), dim=-1) * movable[..., None]


class Maddpg(OffPolicy):
    settings: MaddpgSettings

    def __init__(self, player: Player, spec: TaskSpec, settings: MaddpgSettings, device: torch.device) -> None:
        super().__init__(player, JointCritic(spec, player.context_size, settings.critic_hidden), settings, device)

    def explore(self, policy: Categorical, random: RandomStream) -> tuple[Tensor, None]:
        return policy.sample(random), None

    def loss(self, chunks: Chunks) -> Tensor:
        """An agent that is absent or a traitor is part of the environment: the critic sees zeros for its action."""
        turn, settings = chunks.turn, self.settings
        policy, own_loss = self.player.replay(turn.inputs)
        assert isinstance(policy, Categorical)
        active, agents = turn.active[..., None], self.player.units
        own = torch.eye(agents, dtype=torch.bool, device=active.device)[:, None, None, :]
        teammates, actions = ~own & turn.active, policy.preferences.shape[-1]

        def encoded(action: Tensor) -> Tensor:
            return one_hot(action, actions) * active

        with torch.no_grad():
            stale, later = self.target_player.replay(turn.inputs).policy, self.target_critic(chunks.situation)
            assert isinstance(stale, Categorical)
            following = encoded(self._perturbed(stale).argmax(-1))
            targets, known = self.targets(chunks, later(worst_case(later, following, teammates, self.minimax)))
        value, taken = self.critic(chunks.situation), encoded(turn.action)
        critic_loss = masked_mean((value(taken) - targets).square().mean(0), known)

        # Straight-through Gumbel-softmax: the critic is asked about a real action, and the gradient is the softmax's.
        perturbed = self._perturbed(policy)
        assumed = encoded(perturbed.argmax(-1)).where(own[..., None], taken)
        slope = slopes(value, worst_case(value, assumed, teammates, self.minimax)).diagonal(0, 0, -2).mT
        gain = (slope * perturbed.softmax(-1)).sum(-1)
        penalty = settings.logit_penalty * policy.preferences.where(turn.inputs.legal, 0.0).square().mean(-1)
        return critic_loss + masked_mean(penalty - gain, turn.active) + own_loss(turn.action)

    def _perturbed(self, policy: Categorical) -> Tensor:
        time, _, *units = policy.preferences.shape
        return policy.preferences + self.random.gumbel(time, *units).transpose(0, 1)
