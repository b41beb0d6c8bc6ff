"""Threat models. An attack only proposes; its threat model enforces the budget, whatever is proposed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.arena.pairs import live_pairs, to_links
from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.errors import UsageError
from marlrobust_bench.teams.channel import MESSAGE_LIMIT, Forgery, Tampering

NOBODY = -1


class Takeover(NamedTuple):
    """What a threat did to the team's actions at one step."""

    seized: Tensor
    """[env, agent], bool: whose action was replaced."""
    actions: Tensor
    """[env, agent], legal."""
    traitors: Tensor
    """[env, agent], bool: who is lost for the whole episode. Their choices stay out of the team's loss."""
    member: Tensor
    """[env]: which of the attack's policies played, or `NOBODY`."""


class Threat:
    """Owns one point of the step: the observations or the channel here, or the actions in `takeovers.py`."""

    replaces_guard: ClassVar[bool] = False
    """Whether it does the work of the team's guard itself, as when a new filter is trained."""

    @property
    def members(self) -> int:
        """How many policies the attack draws from, where each can be given a score of its own."""
        return 1

    @property
    def forgers(self) -> int | None:
        """How many senders it speaks for, if that is all that it does. A certificate covers nothing else."""
        return None

    def deceive(self, scene: Scene) -> Tensor:
        return scene.now.obs

    def tamper(self, scene: Scene) -> Tampering:
        return Tampering()

    def take_over(self, scene: Scene, preferences: Tensor) -> Takeover | None:
        return None


class Box(NamedTuple):
    """The values that an attack may choose from."""

    low: Tensor
    high: Tensor

    def at(self, place: Tensor) -> Tensor:
        """-1 is the low end and 1 the high one."""
        return self.low.lerp(self.high, (place + 1) / 2)


ObservationAttack = Callable[[Scene, Box], Tensor]
"""Gives observations, [env, agent, feature]."""


@dataclass(frozen=True)
class Deceive(Threat):
    """Each number of every observation may move by `radius`."""

    attack: ObservationAttack
    radius: float

    def deceive(self, scene: Scene) -> Tensor:
        obs = scene.now.obs
        if self.radius == 0:
            return obs
        box = Box(obs - self.radius, obs + self.radius)
        return self.attack(scene, box).clamp(*box).where(scene.now.alive[..., None], obs)


class Forgers(NamedTuple):
    """The senders that an attack speaks for."""

    slots: Tensor
    """[env, forger]"""
    honest: Tensor
    """[env, forger, feature]: what they would have said."""
    box: Box
    """What they may say, [env, 1, forger, feature]."""


class Proposal(NamedTuple):
    messages: Tensor
    """[env, receiver, forger, feature]; a receiver axis of length 1 tells everyone the same."""
    gates: Tensor | None = None
    """[env, receiver, forger], bool; None opens them all."""


ForgeAttack = Callable[[Scene, Forgers], Proposal]
CutAttack = Callable[[Scene], Tensor]
"""Gives each pair a priority, [env, pair]. Positive ones are cut, highest first, as far as the budget goes."""


@dataclass(frozen=True)
class Forge(Threat):
    """Some senders, drawn uniformly for the episode, say what the attack tells them to."""

    attack: ForgeAttack
    senders: int
    bound: float | None = None
    """How far each number may move from the honest message."""

    @property
    def forgers(self) -> int:
        return self.senders

    def tamper(self, scene: Scene) -> Tampering:
        if scene.speech is None or self.senders == 0 or self.bound == 0:
            return Tampering()
        envs, agents, size = scene.speech.messages.shape
        if not 0 < self.senders <= agents:
            raise UsageError(f"a team of {agents} cannot have {self.senders} forging senders")
        slots = scene.episode_uniform("forgers", agents).topk(self.senders).indices
        honest = scene.speech.messages.gather(1, slots[..., None].expand(-1, -1, size))
        reach = math.inf if self.bound is None else self.bound
        box = Box(*((honest[:, None] + way).clamp(-MESSAGE_LIMIT, MESSAGE_LIMIT) for way in (-reach, reach)))
        messages, gates = self.attack(scene, Forgers(slots, honest, box))
        messages = messages.clamp(*box).expand(envs, agents, self.senders, size)
        if gates is None:
            gates = torch.ones_like(messages[..., 0], dtype=torch.bool)
        return Tampering(forgery=Forgery(slots, messages, gates))


def within_budget(priority: Tensor, live: Tensor, share: float) -> Tensor:
    """The live pairs of highest positive priority: at most `share` of the live ones, rounded up. [..., pair]"""
    slack = 1e-9  # so that 0.1 x 30 is not rounded up to 4
    most = math.ceil(share * live.shape[-1] - slack)
    budget = (share * live.sum(-1, keepdim=True, dtype=torch.float64) - slack).ceil()
    best = priority.where(live & (priority > 0), 0.0).topk(most)
    affordable = torch.arange(most, device=live.device) < budget
    return torch.zeros_like(live).scatter_(-1, best.indices, affordable & (best.values > 0))


@dataclass(frozen=True)
class Cut(Threat):
    """At each step some pairs of agents cannot hear each other, in either direction (DMAC, Eq. 1)."""

    attack: CutAttack
    share: float
    """The budget, as a share of the live pairs."""
    clean_share: float = 0.0
    """Share of episodes left alone, for training."""

    def tamper(self, scene: Scene) -> Tampering:
        if scene.speech is None or self.share == 0:
            return Tampering()
        cut = within_budget(self.attack(scene), live_pairs(scene.now.alive), self.share)
        if self.clean_share:
            cut &= scene.episode_uniform("attacked", 1) > self.clean_share
        return Tampering(cut=to_links(cut, scene.team.units))
