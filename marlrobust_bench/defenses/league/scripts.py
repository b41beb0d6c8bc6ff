"""A large population of traitors that cost no training: feints, desertions and ambushes, drawn at random."""

import torch
from torch import Tensor, nn

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.takeovers import Seats
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.policies import Categorical

LEGS = 3


class Scripts(nn.Module):
    """Each splits the episode into legs, and in each leg keeps to the legal action that it likes best.

    Actions drawn anew at each step cancel out, and so never take a traitor far.
    """

    likings: Tensor
    turning_points: Tensor

    def __init__(self, spec: TaskSpec, count: int) -> None:
        super().__init__()
        self.policies = count
        self.register_buffer("likings", torch.rand(count, LEGS, spec.actions))
        # Evenly spread in the logarithm: most episodes are decided long before their limit.
        self.register_buffer("turning_points", (spec.horizon ** torch.rand(count, LEGS - 1)).long())

    def forward(self, scene: Scene, seats: Seats) -> Tensor:
        leg = (scene.now.clock[:, None, None] >= self.turning_points[seats.members]).sum(-1)
        return Categorical(self.likings[seats.members, leg], seats.of(scene.now.legal)).greedy()
