"""Attackers that PPO trains to spend a few forced actions well."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.takeovers import Opening
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player, Replay, linear
from marlrobust_bench.teams.policies import Categorical, one_hot

FIRST_RATE = 0.25  # about how often a new forcer strikes
HEALTH_WORTH = 10.0  # the whole team's health, against the 20 that a win brings in all


class ForcerInputs(NamedTuple):
    shared: Tensor
    """The state, the budget left and the clock."""
    agents: Tensor
    """[..., agent, feature]: its view, and the actions that it likes best and least."""
    legal: Tensor
    """[..., 1, choice]; the last choice is to wait."""


class Forcer(Player):
    """Chooses when and whom. The victim takes its least preferred action, or with `chooses`, the forcer's choice."""

    adversarial = True
    units_are_agents = False
    units, context_size = 1, 2
    samples = True  # one that strikes at a third of its steps would, acting greedily, never strike at all
    worst_logit = 3.0  # one that chooses starts near the least preferred action, or it would settle on a mild one

    def __init__(self, spec: TaskSpec, hidden: int, chooses: bool) -> None:
        super().__init__()
        self.spec, self.options = spec, spec.actions if chooses else 1
        self.from_shared = linear(spec.state_size + 2, hidden, 1)
        self.from_agents = linear(spec.obs_size + 2 * spec.actions, hidden, 1, bias=False)
        self.identity = nn.Parameter(0.3 * torch.randn(spec.agents, hidden))
        self.head = nn.Sequential(nn.ReLU(), linear(hidden, hidden), nn.ReLU(), linear(hidden, self.options, 0.01))

    @property
    def waiting(self) -> float:
        """Its logit."""
        weight = 1 + (self.options - 1) * math.exp(-self.worst_logit)
        return math.log(self.spec.agents * weight * (1 / FIRST_RATE - 1))

    def shaped(self, reward: Tensor, state: Tensor, next_state: Tensor) -> Tensor:
        """A battle pays the same for every win, so a forcer that never wins would not see that it is getting closer."""
        if self.spec.health is None:
            return reward
        return reward + HEALTH_WORTH * (next_state - state)[..., self.spec.health].mean(-1, keepdim=True)

    def replay(self, inputs: ForcerInputs) -> Replay:
        strikes = self.head(
            self.from_agents(inputs.agents) + self.identity + self.from_shared(inputs.shared)[..., None, :]
        )
        if self.options > 1:
            strikes = strikes + self.worst_logit * (inputs.agents[..., -self.options :] - 1)
        return Replay(
            Categorical(functional.pad(strikes.flatten(-2), (0, 1), value=self.waiting)[..., None, :], inputs.legal)
        )

    def forward(self, scene: Scene, opening: Opening) -> tuple[Tensor, Tensor]:
        now, actions = scene.now, self.spec.actions
        context = torch.stack([opening.left, now.clock / self.spec.horizon], -1)
        best = one_hot(Categorical(opening.preferences, now.legal).greedy(), actions, torch.bool)
        possible = opening.victims[..., None] & now.legal & ~best
        if self.options == 1:
            possible = possible.any(-1, keepdim=True)
        inputs = ForcerInputs(
            torch.cat([now.state, context], -1),
            torch.cat([now.obs, best, one_hot(opening.worst, actions)], -1),
            functional.pad(possible.flatten(1), (0, 1), value=True)[:, None],
        )
        choice = scene.act(
            self, self.replay(inputs).policy, inputs, possible.any(-1).any(-1, keepdim=True), context[:, None]
        )
        forced = opening.worst if self.options == 1 else (choice % self.options).expand_as(opening.worst)
        return choice[:, 0] // self.options, forced
