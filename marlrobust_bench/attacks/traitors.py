"""Traitors that PPO trains: one policy, a population (Vinitsky et al. 2020), or one with styles (DAAG, Eq. 6)."""

from typing import NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.takeovers import Seats
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player, Replay
from marlrobust_bench.teams.policies import Categorical, one_hot
from marlrobust_bench.teams.stacked import StackedMlp

IDLE_LOGIT = 4.0
CODE_SCALE = 4.0  # a slot or a style is one input among hundreds, and would hardly be felt at first


class TraitorInputs(NamedTuple):
    features: Tensor
    """[..., traitor, feature]"""
    legal: Tensor
    policy: Tensor
    """[..., traitor]: member x styles + style."""
    present: Tensor
    summary: Tensor | None = None
    """Of the trajectory so far, for a style predictor."""


class Traitors(Player):
    """Each sees the global state, the clock, its own view and slot, and the slots of its accomplices."""

    adversarial = True
    units_are_agents = False

    def __init__(self, spec: TaskSpec, hidden: int, traitors: int = 1, members: int = 1, styles: int = 1) -> None:
        super().__init__()
        self.spec, self.units, self.styles = spec, traitors, styles
        self.policies = members * styles
        self.context_size = 1 + spec.agents + self.policies
        inputs = spec.state_size + spec.obs_size + 1 + styles + 2 * spec.agents
        self.network = StackedMlp(members, (inputs, hidden, hidden, spec.actions))
        with torch.no_grad():  # so that a member that was trained alone ignores accomplices
            self.network.weights[0][:, -spec.agents :] = 0

    @torch.no_grad()
    def start_idle(self) -> None:
        """Doing nothing is often near the best attack, and a search from scratch can miss it."""
        self.network.biases[-1][..., self.spec.idle_action] = IDLE_LOGIT

    def replay(self, inputs: TraitorInputs) -> Replay:
        return Replay(self.policy(inputs))

    def policy(self, inputs: TraitorInputs) -> Categorical:
        return Categorical(self.network.of_members(inputs.features, inputs.policy // self.styles), inputs.legal)

    def forward(self, scene: Scene, seats: Seats) -> Tensor:
        now, count = scene.now, seats.slots.shape[1]
        slot, style = one_hot(seats.slots, self.spec.agents), one_hot(seats.members % self.styles, self.styles)
        clock = (now.clock / self.spec.horizon)[:, None, None].expand(-1, count, 1)
        codes = torch.cat([style * (self.styles > 1), slot, slot.sum(1, keepdim=True) - slot], -1)
        features = torch.cat(
            [now.state[:, None].expand(-1, count, -1), seats.of(now.obs), clock, CODE_SCALE * codes], -1
        )
        inputs = TraitorInputs(features, seats.of(now.legal), seats.members, seats.present)
        context = None
        if self in scene.explorers:
            context = torch.cat([clock, slot, one_hot(seats.members, self.policies)], -1) * seats.present[..., None]
        return scene.act(self, self.policy(inputs), inputs, seats.present, context)
