"""ROMANCE's archive of attackers that are strong and unlike each other. Chance comes from torch's seeded generator."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from marlrobust_bench.defenses.romance.attackers import Situation
from marlrobust_bench.teams.stacked import Member

SELECTION_TEMPERATURE = 5.0


@dataclass(eq=False)
class Attacker:
    weights: Member
    team_return: float = 0.0
    """Minus its quality."""
    strikes: Situation | None = None
    """Where it struck when it was last tried."""


@dataclass
class Archive:
    capacity: int
    entries: list[Attacker] = field(default_factory=list)
    """Oldest first."""

    def select(self) -> Attacker:
        quality = -torch.tensor([entry.team_return for entry in self.entries])
        return self.entries[int(torch.multinomial((quality / SELECTION_TEMPERATURE).softmax(0), 1))]

    def offer(self, newcomer: Attacker, distance: Callable[[Attacker, Attacker], float], strictness: float) -> None:
        """One that is far from all others joins. One that is near another competes with it for its place."""
        distances = [distance(newcomer, entry) for entry in self.entries]
        if not distances or min(distances) > strictness * sum(distances) / len(distances):
            self.entries = [*self.entries, newcomer][-self.capacity :]
            return
        nearest = self.entries[distances.index(min(distances))]
        lowest = min(entry.team_return for entry in [*self.entries, newcomer])
        shift = 1 - lowest if lowest <= 0 else 0  # the published rule assumes positive returns
        old, new = nearest.team_return + shift, newcomer.team_return + shift
        if torch.rand(()) < old / (old + new):
            self.entries = [*(entry for entry in self.entries if entry is not nearest), newcomer]
