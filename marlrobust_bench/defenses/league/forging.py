"""The league's forger, and teaching a team whom to trust. The labels exist only in training."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.threats import ForgeAttack, Forgers, Proposal
from marlrobust_bench.learners.student import Student
from marlrobust_bench.settings.teams import TrustSettings
from marlrobust_bench.teams.channel import Speech, deliver
from marlrobust_bench.teams.player import masked_mean
from marlrobust_bench.teams.team import Team
from marlrobust_bench.teams.trust import Trust

FORGED_BEYOND = 0.3  # the team has been updated since the rollout, so its honest messages have moved a little


@dataclass(frozen=True)
class SometimesHonest:
    attack: ForgeAttack
    clean_share: float

    def __call__(self, scene: Scene, forgers: Forgers) -> Proposal:
        assert scene.speech
        (messages, gates), clean = self.attack(scene, forgers), scene.episode_uniform("clean", 1, 1) < self.clean_share
        honest_gates = scene.speech.gates.gather(2, forgers.slots[:, None].expand(-1, scene.team.units, -1))
        return Proposal(
            forgers.honest[:, None].where(clean[..., None], messages),
            honest_gates.where(clean, True if gates is None else gates),
        )


class TrustStudent(Student):
    """Binary cross-entropy between the suspicion of each delivered message and whether it was forged."""

    def __init__(self, team: Team, settings: TrustSettings, device: torch.device) -> None:
        super().__init__(settings)
        assert isinstance(team.guard, Trust)
        self.trust, self._encode, self._message, self._asks = team.guard, team.encode, team.message, team.asks
        self.prepare(device, self.trust.parameters())

    def update(self, rollout: Rollout) -> Tensor:
        inputs = rollout.turn.inputs
        with torch.no_grad():
            features, _ = self._encode(inputs.obs, inputs.memory)
            honest = self._message(features)
            inbox = deliver(Speech(honest, inputs.gates, self._asks), inputs.alive, inputs.tampering)
            forged = (inbox.messages - honest[..., None, :, :]).abs().amax(-1) > FORGED_BEYOND
        suspicion = self.trust.suspicion(features, inbox)
        losses = functional.binary_cross_entropy_with_logits(suspicion, forged.float(), reduction="none")
        loss = masked_mean(losses, inbox.open)
        self.descend(loss)
        return loss.detach()
