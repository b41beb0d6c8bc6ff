"""An attack that learns: for each receiver, whether the forgers tell the truth or its opposite.

mrbench run --attack examples/learned_flips.py
"""

import torch
from torch import nn

from marlrobust_bench import LearnedAttack
from marlrobust_bench.arena.threats import Proposal
from marlrobust_bench.teams.player import Replay
from marlrobust_bench.teams.policies import Categorical


class LearnedFlips(LearnedAttack):
    threat = "forgery"
    units_are_agents = True  # each decision is paid by what its own receiver loses

    def __init__(self, spec, team, budget):
        super().__init__(spec, team, budget)
        self.units = spec.agents  # one decision for each receiver
        self.network = nn.Sequential(nn.Linear(spec.obs_size + spec.state_size, 32), nn.ReLU(), nn.Linear(32, 2))

    def replay(self, inputs):
        return Replay(Categorical(self.network(inputs)))

    def forward(self, scene, forgers):
        now = scene.now
        inputs = torch.cat([now.obs, now.state[:, None].expand(-1, self.units, -1)], -1)
        flips = scene.act(self, self.replay(inputs).policy, inputs, now.alive)  # [env, receiver]
        return Proposal((1 - 2 * flips)[..., None, None] * forgers.honest[:, None])
