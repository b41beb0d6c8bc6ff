"""DAAG (section 4.1): one traitor policy with several styles, paid for harm and for being recognisable."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from marlrobust_bench.arena.scene import EpisodeMemory, Scene
from marlrobust_bench.arena.takeovers import Seats
from marlrobust_bench.attacks.traitors import TraitorInputs, Traitors
from marlrobust_bench.settings.defenses import DaagCapeSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Replay, linear, masked_mean
from marlrobust_bench.teams.policies import one_hot

ACTION_SCALE = 4.0  # shares of actions differ by tenths


class Generator(Traitors):
    def __init__(self, spec: TaskSpec, settings: DaagCapeSettings) -> None:
        hidden = settings.traitor.hidden
        super().__init__(spec, hidden, settings.traitors, styles=settings.styles)
        self.bonus_weight, self.bonus_has_critic = settings.style_weight, settings.two_critics
        self.predictor = nn.Sequential(
            linear(spec.obs_size + spec.actions + 1, hidden), nn.ReLU(), linear(hidden, settings.styles, 0.1)
        )

    def trajectory(self, memory: EpisodeMemory) -> Tensor:
        """Sums of each traitor's views and actions so far, and the number of steps. It never holds the style."""
        return memory("trajectory", self.units, self.spec.obs_size + self.spec.actions + 1)

    def forward(self, scene: Scene, seats: Seats) -> Tensor:
        action = super().forward(scene, seats)
        step = torch.cat([seats.of(scene.now.obs), one_hot(action, self.spec.actions)], -1)
        summary = self.trajectory(scene.memory).add_(functional.pad(step, (0, 1), value=1))
        if turn := scene.turns.get(self):
            scene.turns[self] = turn._replace(inputs=turn.inputs._replace(summary=summary.clone()))
        return action

    def predict(self, summary: Tensor) -> Tensor:
        """log q(z | trajectory)"""
        views, actions, steps = summary.split_with_sizes([self.spec.obs_size, self.spec.actions, 1], -1)
        features = torch.cat([views / steps, ACTION_SCALE * actions / steps, steps / self.spec.horizon], -1)
        return functional.log_softmax(self.predictor(features), -1)

    def _recognition(self, inputs: TraitorInputs) -> Tensor:
        assert inputs.summary is not None
        return self.predict(inputs.summary).gather(-1, inputs.policy[..., None])[..., 0]

    def bonus(self, inputs: TraitorInputs) -> Tensor:
        """Eq. 4, shared out over the step limit so that an episode pays it at most once."""
        information = self._recognition(inputs) + math.log(self.styles)
        return information.where(inputs.present, 0.0).mean(-1) / self.spec.horizon

    def replay(self, inputs: TraitorInputs) -> Replay:
        """With the predictor's loss, Eq. 5."""
        return Replay(self.policy(inputs), lambda action: -masked_mean(self._recognition(inputs), inputs.present))
