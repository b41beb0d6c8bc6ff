"""Forgers that PPO trains against a frozen team. Each receiver is a unit, told its own story and paid by its own loss."""

from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.threats import Forgers, Proposal
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player, Replay, linear
from marlrobust_bench.teams.policies import Categorical, Gaussian, Policy


class ForgerInputs(NamedTuple):
    shared: Tensor
    """[..., feature]: the global state and the forgers' own observations."""
    receiver: Tensor
    """[..., receiver, feature]: each receiver's observation, and whether it is a forger itself."""


class Forger(Player):
    adversarial = True
    context_size = 1

    def __init__(self, spec: TaskSpec, senders: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.units, self.senders = spec.agents, senders
        self.shared = linear(spec.state_size + senders * spec.obs_size, hidden, 1)
        self.receiver = linear(spec.obs_size + 1, hidden, 1, bias=False)
        self.head = nn.Sequential(nn.ReLU(), linear(hidden, hidden), nn.ReLU(), linear(hidden, senders * outputs, 0.01))

    @abstractmethod
    def policy(self, outputs: Tensor) -> Policy:
        """From outputs [..., receiver, forger, output]."""

    @abstractmethod
    def proposal(self, scene: Scene, action: Tensor) -> Proposal: ...

    def replay(self, inputs: ForgerInputs) -> Replay:
        outputs = self.head(self.receiver(inputs.receiver) + self.shared(inputs.shared)[..., None, :])
        return Replay(self.policy(outputs.unflatten(-1, (self.senders, -1))))

    def forward(self, scene: Scene, forgers: Forgers) -> Proposal:
        now = scene.now
        forging = torch.zeros_like(now.alive).scatter_(1, forgers.slots, True)
        own_obs = now.obs.gather(1, forgers.slots[..., None].expand(-1, -1, now.obs.shape[-1]))
        context = forging[..., None].float()
        inputs = ForgerInputs(torch.cat([now.state, own_obs.flatten(1)], -1), torch.cat([now.obs, context], -1))
        speaking = (forging & now.alive).long()
        hears_a_forger = now.alive & (speaking.sum(1, keepdim=True) > speaking)
        return self.proposal(scene, scene.act(self, self.replay(inputs).policy, inputs, hears_a_forger, context))


class RawForger(Forger):
    """Emits the numbers of each message directly, as in AME's learned adaptive attack (Sun et al. 2023)."""

    def __init__(self, spec: TaskSpec, senders: int, hidden: int, message_size: int) -> None:
        super().__init__(spec, senders, hidden, message_size)
        self.log_deviation = nn.Parameter(torch.zeros(()))

    def policy(self, outputs: Tensor) -> Gaussian:
        return Gaussian(outputs, self.log_deviation)

    def proposal(self, scene: Scene, action: Tensor) -> Proposal:
        return Proposal(action)


class Liar(Forger):
    """Picks a false observation for each receiver, or silence, and lets the team's own encoder do the talking.

    Each link has its own copy of an honest agent's memory, so a lie can be kept up over time.
    """

    decoys: Tensor

    def __init__(self, spec: TaskSpec, senders: int, hidden: int) -> None:
        super().__init__(spec, senders, hidden, len(spec.decoys) + 1)
        self.register_buffer("decoys", torch.cat([spec.decoys, torch.zeros(1, spec.obs_size)]))

    def policy(self, outputs: Tensor) -> Categorical:
        return Categorical(outputs)

    def proposal(self, scene: Scene, action: Tensor) -> Proposal:
        speaks = action < len(self.decoys) - 1
        memory = scene.memory("false history", self.units, self.senders, scene.team.memory_size)
        features, next_memory = scene.team.encode(self.decoys[action], memory)
        memory.copy_(next_memory * speaks[..., None])
        return Proposal(scene.team.message(features), speaks)
