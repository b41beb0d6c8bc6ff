"""DAAG (section 4.1): one traitor policy with several styles, paid for harm and for being recognisable."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from marlrobust_bench.arena.scene import EpisodeMemory, Scene
from marlrobust_bench.arena.takeovers import Seats
from marlrobust_bench.attacks.traitors import TraitorInputs, Traitors, one_hot
from marlrobust_bench.catalog.defenses import DaagCapeSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Replay, linear, masked_mean

ACTION_SCALE = 4.0  # shares of actions differ by tenths


class Generator(Traitors):
    def __init__(self, spec: TaskSpec, settings: DaagCapeSettings) -> None:
        hidden = settings.traitor.hidden
        super().__init__(spec, hidden, settings.traitors, styles=settings.styles)
        self.bonus_weight, self.bonus_has_critic = settings.style_weight, settings.two_critics
        self.predictor = nn.Sequential(
            linear(spec.obs_size + spec.actions + 1, hidden), nn.ReLU(), linear(hidden, settings.styles, 0.1)
        )

    def summary(self, scene: Scene, seats: Seats) -> Tensor:
        """Sums of the traitor's views up to now and of its actions before now, and the number of steps. Never z."""
        sums = self.trajectory(scene.memory)
        sums[..., : self.spec.obs_size] += seats.of(scene.now.obs)
        sums[..., -1] += 1
        return sums.clone()

    def trajectory(self, memory: EpisodeMemory) -> Tensor:
        return memory("trajectory", self.units, self.spec.obs_size + self.spec.actions + 1)

    def forward(self, scene: Scene, seats: Seats) -> Tensor:
        action = super().forward(scene, seats)
        self.trajectory(scene.memory)[..., self.spec.obs_size : -1] += one_hot(action, self.spec.actions)
        return action

    def predict(self, summary: Tensor, action: Tensor | None = None) -> Tensor:
        """log q(z | trajectory), where `action` is the one just taken."""
        views, actions, steps = summary.split_with_sizes([self.spec.obs_size, self.spec.actions, 1], -1)
        if action is not None:
            actions = actions + one_hot(action, self.spec.actions)
        shares = actions / actions.sum(-1, keepdim=True).clamp(min=1)
        logits = self.predictor(torch.cat([views / steps, ACTION_SCALE * shares, steps / self.spec.horizon], -1))
        return functional.log_softmax(logits, -1)

    def _recognition(self, inputs: TraitorInputs, action: Tensor | None = None) -> Tensor:
        assert inputs.summary is not None
        return self.predict(inputs.summary, action).gather(-1, inputs.policy[..., None])[..., 0]

    def bonus(self, inputs: TraitorInputs, action: Tensor) -> Tensor:
        """Eq. 4, shared out over the step limit so that an episode pays it at most once."""
        information = self._recognition(inputs, action) + math.log(self.styles)
        return information.where(inputs.present, 0.0).mean(-1) / self.spec.horizon

    def replay(self, inputs: TraitorInputs) -> Replay:
        """With the predictor's loss, Eq. 5."""
        return Replay(self.policy(inputs), -masked_mean(self._recognition(inputs), inputs.present))
