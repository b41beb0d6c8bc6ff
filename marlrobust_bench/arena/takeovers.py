"""Threat models that replace actions. A seized agent's radio stays honest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.threats import NOBODY, Takeover, Threat
from marlrobust_bench.errors import UsageError
from marlrobust_bench.teams.policies import Categorical, one_hot


class Seats(NamedTuple):
    """The agents that an attack plays. Each is [env, traitor]."""

    slots: Tensor
    members: Tensor
    """Which of the attack's policies plays each."""
    present: Tensor
    """bool: alive, in an episode that is attacked."""

    def of(self, per_agent: Tensor) -> Tensor:
        """[env, agent, feature] to [env, traitor, feature]."""
        return per_agent.gather(1, self.slots[..., None].expand(-1, -1, per_agent.shape[-1]))


class Opening(NamedTuple):
    """What a forcing attack may use at this step."""

    times: int
    """The whole budget."""
    left: Tensor
    """[env]: the share of the budget that is unspent."""
    victims: Tensor
    """[env, agent], bool: who can be forced now."""
    worst: Tensor
    """[env, agent]: each agent's least preferred legal action."""
    preferences: Tensor
    member: Tensor
    """[env]: which of the attack's policies plays."""


SwapAttack = Callable[[Scene, Seats], Tensor]
"""Gives actions, [env, traitor]. An attack with a `policies` attribute holds that many, drawn uniformly."""
ForceAttack = Callable[[Scene, Opening], tuple[Tensor, Tensor]]
"""Gives a victim, [env], where the team's size means nobody, and an action for each agent, [env, agent]."""


def _draw_members(scene: Scene, attack: object, count: int, period: int | None = None) -> Tensor:
    return (scene.hold("member", scene.random.uniform(count), period) * getattr(attack, "policies", 1)).long()


def _made_legal(actions: Tensor, legal: Tensor) -> Tensor:
    """An illegal proposal becomes the agent's first legal action."""
    return Categorical(one_hot(actions, legal.shape[-1]), legal).greedy()


@dataclass(frozen=True)
class Swap(Threat):
    """Some agents, drawn for the episode, are played by the attack (DAAG+CAPE, Definition 1)."""

    attack: SwapAttack
    traitors: int = 1
    period: int | None = None
    """Steps after which each traitor's policy is drawn again."""
    chance: float = 1.0
    """Share of episodes that have traitors, for training."""
    odds: Tensor | None = None
    """[agent]: how likely each slot is to be drawn, for training. None is uniform."""

    @property
    def members(self) -> int:
        return getattr(self.attack, "policies", 1) if self.traitors == 1 and self.period is None else 1

    def take_over(self, scene: Scene, preferences: Tensor) -> Takeover | None:
        if self.traitors == 0:
            return None
        if not 0 < self.traitors <= scene.team.units:
            raise UsageError(f"a team of {scene.team.units} cannot have {self.traitors} traitors")
        now = scene.now
        keys = scene.random.uniform(scene.team.units).log()
        slots = scene.hold("traitors", keys if self.odds is None else keys / self.odds).topk(self.traitors).indices
        attacked = scene.episode_uniform("betrayed", 1) < self.chance
        members = _draw_members(scene, self.attack, self.traitors, self.period)
        proposed = self.attack(scene, Seats(slots, members, now.alive.gather(1, slots) & attacked))
        traitors = torch.zeros_like(now.alive).scatter_(1, slots, attacked.expand_as(slots))
        actions = _made_legal(torch.zeros_like(now.alive, dtype=torch.int64).scatter_(1, slots, proposed), now.legal)
        return Takeover(traitors & now.alive, actions, traitors, members[:, 0].where(attacked[:, 0], NOBODY))


@dataclass(frozen=True)
class Force(Threat):
    """At most `times` an episode, and once a step, one agent's action is overridden (ROMANCE's threat)."""

    attack: ForceAttack
    times: int

    def take_over(self, scene: Scene, preferences: Tensor) -> Takeover | None:
        if self.times == 0:
            return None
        now, used = scene.now, scene.memory("forced", dtype=torch.int64)
        victims, member = now.alive & (used < self.times)[:, None], _draw_members(scene, self.attack, 1)[:, 0]
        worst = Categorical(-preferences, now.legal).greedy()
        opening = Opening(self.times, 1 - used / self.times, victims, worst, preferences, member)
        victim, actions = self.attack(scene, opening)
        seized = victims & one_hot(victim, scene.team.units, torch.bool)
        used += seized.any(1)
        return Takeover(seized, _made_legal(actions, now.legal), torch.zeros_like(seized), member)
