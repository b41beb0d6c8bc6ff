"""Honest but less trained teammates (DAAG+CAPE, appendix D.4)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.takeovers import Seats
from marlrobust_bench.teams.policies import Categorical
from marlrobust_bench.teams.team import Team


class EarlierTeams:
    """A seat is played by one of the team's earlier checkpoints, greedily and with a memory of its own."""

    def __init__(self, teams: Sequence[Team]) -> None:
        self.teams, self.policies = teams, len(teams)

    def __call__(self, scene: Scene, seats: Seats) -> Tensor:
        now, choices = scene.now, []
        for index, team in enumerate(self.teams):
            preferences = scene.undisturbed(f"partner {index}", team)
            choices.append(Categorical(preferences, now.legal).greedy().gather(1, seats.slots))
        return torch.stack(choices).gather(0, seats.members[None])[0]
