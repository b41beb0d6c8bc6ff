"""MADDPG (Lowe et al. 2017) for discrete actions, and M3DDPG's minimax step (Li et al. 2019)."""

import torch
from torch import Tensor, nn

from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.learners.off_policy import Chunks, OffPolicy
from marlrobust_bench.settings.learners import MaddpgSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player, linear, masked_mean
from marlrobust_bench.teams.policies import Categorical, one_hot

LARGE_TEAM = 12  # beyond it, the slopes of all agents at once no longer fit a CPU's cache


class JointCritic(nn.Module):
    """Q_i(state, joint action), with weights shared between agents.

    Its first layer's sum, the drive, is linear in the actions. Working on drives, [i, time, env, hidden], saves a
    copy of the joint action for every agent i.
    """

    def __init__(self, spec: TaskSpec, context_size: int, hidden: int) -> None:
        super().__init__()
        self.state = linear(spec.state_size + spec.agents * context_size, hidden, 1)
        self.actions = linear(spec.agents * spec.actions, hidden, 1, bias=False)
        self.identity = nn.Parameter(torch.zeros(spec.agents, 1, 1, hidden))
        self.head = nn.Sequential(nn.ReLU(), linear(hidden, hidden), nn.ReLU(), linear(hidden, 1, 0.1))

    def drive(self, situation: Tensor, actions: Tensor) -> Tensor:
        drive: Tensor = self.state(situation) + self.actions(actions.flatten(-2)) + self.identity
        return drive

    def forward(self, drive: Tensor) -> Tensor:
        value: Tensor = self.head(drive)
        return value[..., 0]

    def slopes(self, drive: Tensor) -> Tensor:
        """dQ_i / d drive_i, as a constant, so that no loss built on it reaches the critic."""
        with torch.enable_grad():
            drive = drive.detach().requires_grad_()
            return torch.autograd.grad(self(drive).sum(), drive)[0]

    @torch.no_grad()
    def worst_case(self, drive: Tensor, movable: Tensor, step: float) -> Tensor:
        """M3DDPG's Eq. 16: the drive once each movable action, [i, time, env, j], has moved by `step` down Q_i."""
        if not step:
            return drive
        slopes, agents = self.slopes(drive), len(drive)
        blocks = agents if agents > LARGE_TEAM and drive.is_cpu else 1
        shifts = []
        for slope, moves in zip(slopes.chunk(blocks), movable.chunk(blocks), strict=True):
            by_action = (slope @ self.actions.weight).unflatten(-1, (agents, -1))
            by_action *= (moves / torch.linalg.vector_norm(by_action, dim=-1).clamp(min=1e-12))[..., None]
            shifts.append(self.actions(by_action.flatten(-2)))
        return drive - step * torch.cat(shifts)

    @torch.no_grad()
    def own_slopes(self, drive: Tensor, change: Tensor, movable: Tensor, step: float) -> Tensor:
        """dQ_i / da_i, [time, env, i, action], in the worst case, once i alone has added its `change` to its action."""
        weights = self.actions.weight.unflatten(-1, change.shape[-2:])
        drive = drive + torch.einsum("teia,hia->iteh", change, weights)
        return torch.einsum("iteh,hia->teia", self.slopes(self.worst_case(drive, movable, step)), weights)


class Maddpg(OffPolicy):
    settings: MaddpgSettings
    critic: JointCritic
    target_critic: JointCritic

    def __init__(self, player: Player, spec: TaskSpec, settings: MaddpgSettings, device: torch.device) -> None:
        super().__init__(player, JointCritic(spec, player.context_size, settings.critic_hidden), settings, device)

    def explore(self, policy: Categorical, random: RandomStream) -> tuple[Tensor, None]:
        return policy.sample(random), None

    def loss(self, chunks: Chunks) -> Tensor:
        """An agent that is absent or a traitor is part of the environment: the critic sees zeros for its action."""
        turn, situation, settings = chunks.turn, chunks.situation, self.settings
        policy, own_loss = self.player.replay(turn.inputs)
        assert isinstance(policy, Categorical)
        active, agents = turn.active[..., None], self.player.units
        own = torch.eye(agents, dtype=torch.bool, device=active.device)[:, None, None, :]
        teammates, actions = ~own & turn.active, policy.preferences.shape[-1]

        def encoded(action: Tensor) -> Tensor:
            return one_hot(action, actions) * active

        with torch.no_grad():
            stale = self.target_player.replay(turn.inputs).policy
            assert isinstance(stale, Categorical)
            later = self.target_critic.drive(situation, encoded(self._perturbed(stale).argmax(-1)))
            later = self.target_critic.worst_case(later, teammates, self.minimax)
            targets, known = self.targets(chunks, self.target_critic(later))
        taken = encoded(turn.action)
        drive = self.critic.drive(situation, taken)
        critic_loss = masked_mean((self.critic(drive) - targets).square().mean(0), known)

        # Straight-through Gumbel-softmax: the critic is asked about a real action, and the gradient is the softmax's.
        perturbed = self._perturbed(policy)
        slope = self.critic.own_slopes(drive, encoded(perturbed.argmax(-1)) - taken, teammates, self.minimax)
        gain = (slope * perturbed.softmax(-1)).sum(-1)
        penalty = settings.logit_penalty * policy.preferences.where(turn.inputs.legal, 0.0).square().mean(-1)
        return critic_loss + masked_mean(penalty - gain, turn.active) + own_loss(turn.action)

    def _perturbed(self, policy: Categorical) -> Tensor:
        time, _, *units = policy.preferences.shape
        return policy.preferences + self.random.gumbel(time, *units).transpose(0, 1)
