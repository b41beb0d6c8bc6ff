"""One traitor made of many: each episode goes to one of them, the more often the more it has hurt."""

from collections.abc import Sequence

import torch
from torch import Tensor

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.takeovers import Seats, SwapAttack
from marlrobust_bench.learners.student import Observer
from marlrobust_bench.teams.policies import one_hot
from marlrobust_bench.teams.stacked import draw_members

RETURN_DECAY = 0.97  # at each rollout
EVEN_SHARE = 0.2  # of the odds, or a policy that is never drawn would never be measured again


def odds_by_harm(episodes: Tensor, returns: Tensor, focus: float) -> Tensor:
    """Harm runs from 0, where the team's mean return is highest, to 1, where it is lowest or still unknown."""
    means, measured = returns / episodes.clamp(min=1e-30), episodes > 0
    lost = (means.where(measured, -torch.inf).max() - means).where(measured, 0.0)
    weights = (lost / lost.max()).where(measured & (lost.max() > 0), 1.0) ** focus
    return (1 - EVEN_SHARE) * weights / weights.sum() + EVEN_SHARE / len(weights)


class Matchmaker(Observer):
    """A `recruit` is still learning. It gets its `share` of the episodes however little it hurts so far."""

    attack_of: Tensor
    member_of: Tensor
    odds: Tensor
    playing: Tensor
    attacked: Tensor
    earned: Tensor
    totals: Tensor

    def __init__(
        self, league: Sequence[SwapAttack], envs: int, focus: float, recruit: SwapAttack | None = None, share: float = 0
    ) -> None:
        super().__init__()
        self.attacks, self.focus = (*league, *filter(None, [recruit])), focus
        sizes = [getattr(attack, "policies", 1) for attack in self.attacks]
        self.judged, self.share = sum(sizes[: len(league)]), share if recruit else 0.0
        self.register_buffer("attack_of", torch.repeat_interleave(torch.tensor(sizes)))
        self.register_buffer("member_of", torch.cat([torch.arange(size) for size in sizes]))
        self.register_buffer("playing", torch.zeros(envs, dtype=torch.int64))
        self.register_buffer("attacked", torch.zeros(envs, dtype=torch.bool))
        self.register_buffer("earned", torch.zeros(envs))
        self.register_buffer("totals", torch.zeros(2, sum(sizes)))  # episodes, and their returns
        self.register_buffer("odds", torch.full((sum(sizes),), self.share))
        self._set_odds()

    def _set_odds(self) -> None:
        episodes, returns = self.totals[:, : self.judged]
        self.odds[: self.judged] = (1 - self.share) * odds_by_harm(episodes, returns, self.focus)

    def forward(self, scene: Scene, seats: Seats) -> Tensor:
        now, ended = scene.now, (scene.now.finished & self.attacked).float()
        self.attacked.copy_(self.attacked & ~now.finished | seats.present.any(1))
        self.earned += now.reward
        self.totals += torch.stack([ended, ended * self.earned]) @ one_hot(self.playing, len(self.odds))
        self.earned.masked_fill_(now.finished, 0)
        self.playing.copy_(draw_members(self.odds, scene.random.uniform()).where(now.clock == 0, self.playing))

        chosen, member = self.attack_of[self.playing, None], self.member_of[self.playing, None]
        actions = torch.zeros_like(seats.slots)
        for index, attack in enumerate(self.attacks):
            plays = chosen == index
            own = Seats(seats.slots, (member * plays).expand_as(seats.slots), seats.present & plays)
            actions = attack(scene, own).where(plays, actions)
        return actions

    def update(self, rollout: Rollout) -> Tensor:
        self._set_odds()
        self.totals *= RETURN_DECAY
        return self.odds.max()
