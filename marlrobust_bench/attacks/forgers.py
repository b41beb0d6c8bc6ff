"""Forgers that PPO trains against a frozen team.

Each receiver is a unit: it is told its own story, and the forger is paid for what that receiver loses.
"""

from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.threats import Forgers, Proposal
from marlrobust_bench.attacks.decoys import DECOYS
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.channel import Tampering
from marlrobust_bench.teams.player import Player, Replay, linear
from marlrobust_bench.teams.policies import Bernoulli, Categorical, Gaussian, Policy

PREFERENCE_SCALE = 4.0


class ForgerInputs(NamedTuple):
    state: Tensor
    senders: Tensor
    """[..., feature]: each forger's own observation, and the mean of the honest agents'."""
    receivers: Tensor
    """[..., receiver, feature]: its observation, whether it forges too, and what the honest senders incline it to."""


class Forger(Player):
    adversarial = True
    context_size = 1

    def __init__(self, spec: TaskSpec, senders: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.units, self.senders = spec.agents, senders
        self.from_state = linear(spec.state_size, hidden, 0.1)  # mostly noise at first, beside the other two
        self.from_senders = linear((senders + 1) * spec.obs_size, hidden, 1, bias=False)
        self.from_receivers = linear(spec.obs_size + 1 + spec.actions, hidden, 1, bias=False)
        self.head = nn.Sequential(nn.ReLU(), linear(hidden, hidden), nn.ReLU(), linear(hidden, outputs, 0.01))

    @abstractmethod
    def policy(self, outputs: Tensor) -> Policy:
        """From outputs [..., receiver, output]."""

    @abstractmethod
    def proposal(self, scene: Scene, forgers: Forgers, action: Tensor) -> Proposal: ...

    def replay(self, inputs: ForgerInputs) -> Replay:
        shared = self.from_state(inputs.state) + self.from_senders(inputs.senders)
        return Replay(self.policy(self.head(self.from_receivers(inputs.receivers) + shared[..., None, :])))

    def forward(self, scene: Scene, forgers: Forgers) -> Proposal:
        now = scene.now
        forging = torch.zeros_like(now.alive).scatter_(1, forgers.slots, True)
        context, honest = forging[..., None].float(), (now.alive & ~forging)[..., None].float()
        own_obs = now.obs.gather(1, forgers.slots[..., None].expand(-1, -1, now.obs.shape[-1]))
        mean_obs = (now.obs * honest).sum(1) / honest.sum(1).clamp(min=1)
        inclined = scene.preferences_under(Tampering(cut=forging[:, None, :]), soft=True)
        inclined = (inclined - inclined.mean(-1, keepdim=True)) / PREFERENCE_SCALE
        inputs = ForgerInputs(
            now.state, torch.cat([own_obs.flatten(1), mean_obs], -1), torch.cat([now.obs, context, inclined], -1)
        )
        speaking = (forging & now.alive).long()
        hears_a_forger = now.alive & (speaking.sum(1, keepdim=True) > speaking)
        action = scene.act(self, self.replay(inputs).policy, inputs, hears_a_forger, context)
        return self.proposal(scene, forgers, action)


class RawForger(Forger):
    """Emits the numbers of each message directly, as in AME's learned adaptive attack (Sun et al. 2023)."""

    def __init__(self, spec: TaskSpec, senders: int, hidden: int, message_size: int) -> None:
        super().__init__(spec, senders, hidden, senders * message_size)
        self.log_deviation = nn.Parameter(torch.zeros(()))

    def policy(self, outputs: Tensor) -> Gaussian:
        return Gaussian(outputs.unflatten(-1, (self.senders, -1)), self.log_deviation)

    def proposal(self, scene: Scene, forgers: Forgers, action: Tensor) -> Proposal:
        return Proposal(forgers.box.at(action))


class Shouter(Forger):
    """A raw forger whose senders all say one message, each number at an end of the range.

    The worst message is usually such a corner, and searching only among them is several times quicker.
    """

    def policy(self, outputs: Tensor) -> Bernoulli:
        return Bernoulli(2 * outputs)

    def proposal(self, scene: Scene, forgers: Forgers, action: Tensor) -> Proposal:
        return Proposal(forgers.box.at((2 * action - 1)[:, :, None]))


class Liar(Forger):
    """Picks a false observation for each receiver, or silence, and lets the team's own encoder do the talking.

    Each link has its own copy of an honest agent's memory, so a lie can be kept up over time.
    """

    decoys: Tensor

    def __init__(self, spec: TaskSpec, senders: int, hidden: int) -> None:
        decoys = torch.zeros(DECOYS, spec.obs_size) if spec.decoys is None else spec.decoys  # zeros until loaded
        super().__init__(spec, senders, hidden, senders * (len(decoys) + 1))
        self.register_buffer("decoys", torch.cat([decoys, torch.zeros(1, spec.obs_size)]))

    def policy(self, outputs: Tensor) -> Categorical:
        return Categorical(outputs.unflatten(-1, (self.senders, -1)))

    def proposal(self, scene: Scene, forgers: Forgers, action: Tensor) -> Proposal:
        speaks = action < len(self.decoys) - 1
        memory = scene.memory("false history", self.units, self.senders, scene.team.memory_size)
        features, next_memory = scene.team.encode_as(forgers.slots[:, None], self.decoys[action], memory)
        memory.copy_(next_memory * speaks.float()[..., None])
        return Proposal(scene.team.message(features), speaks)
