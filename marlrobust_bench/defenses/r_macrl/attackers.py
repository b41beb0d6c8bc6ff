"""R-MACRL's attackers: black-box senders that add a learnt perturbation to what they would have said."""

import torch
from torch import Tensor

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.threats import Forgers, Proposal
from marlrobust_bench.settings.defenses import RMacrlSettings
from marlrobust_bench.teams.player import Player, Replay
from marlrobust_bench.teams.policies import Gaussian
from marlrobust_bench.teams.stacked import StackedMlp, draw_members
from marlrobust_bench.teams.team import Team


class Perturbers(Player):
    """Each forger acts alone, on its own history and message. One member, drawn from `mixture`, plays an episode."""

    adversarial = True
    units_are_agents = False
    samples = True
    mixture: Tensor

    def __init__(self, team: Team, settings: RMacrlSettings, members: int = 1) -> None:
        super().__init__()
        self.settings, self.units, hidden = settings, settings.forgers, settings.forger.hidden
        self.network = StackedMlp(
            members, (team.feature_size + team.message_size, hidden, hidden, 2 * team.message_size)
        )
        self.register_buffer("mixture", torch.eye(members)[0].clone())

    def cost(self, action: Tensor) -> Tensor:
        return self.settings.distance_cost * action.square().mean((-2, -1))

    def replay(self, inputs: Tensor) -> Replay:
        return Replay(_gaussian(self.network(inputs)[0]))

    def forward(self, scene: Scene, forgers: Forgers) -> Proposal:
        features = scene.features.gather(1, forgers.slots[..., None].expand(-1, -1, scene.features.shape[-1]))
        inputs = torch.cat([features, forgers.honest], -1)
        members = draw_members(self.mixture, scene.episode_uniform("perturber", 1)[:, 0])
        policy = _gaussian(self.network.of_envs(inputs, members))
        perturbation = scene.act(self, policy, inputs, scene.now.alive.gather(1, forgers.slots))
        return Proposal(((1 - self.settings.mix) * forgers.honest + perturbation)[:, None])


def _gaussian(outputs: Tensor) -> Gaussian:
    mean, spread = outputs.chunk(2, -1)
    # The deviation must be able to fall far, or a filter would only learn to spot noise.
    return Gaussian(mean, (3 * spread.tanh()).clamp(max=1))
