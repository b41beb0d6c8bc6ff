"""AME's message ensemble (Sun et al., ICLR 2023): act on many small subsets of the messages, and vote."""

from itertools import combinations
from math import comb

import torch
from torch import Tensor

from marlrobust_bench.errors import UsageError
from marlrobust_bench.settings.teams import EnsembleSettings
from marlrobust_bench.teams.channel import Inbox
from marlrobust_bench.teams.guard import Guard, Guarding, Verdict, Weigh
from marlrobust_bench.teams.policies import Categorical, one_hot

MOST_SUBSETS, MOST_SUBSETS_BY_DEFAULT = 4096, 256


def subset_size(agents: int, settings: EnsembleSettings) -> int:
    """k. By default the largest at which most subsets are free of forgers."""
    senders, forgers, size = agents - 1, settings.forgers, settings.subset
    if 2 * forgers >= senders:
        fewer = f", or defense.forgers={(senders - 1) // 2}" if senders > 2 else ""
        raise UsageError(
            f"AME needs most messages to be honest: defense.forgers={forgers} takes a team of at least "
            f"{2 * forgers + 2}, and this one has {agents}; use a larger task{fewer}"
        )
    if size is None:
        safe = (k for k in range(1, senders) if 2 * comb(senders - forgers, k) > comb(senders, k))
        size = max((k for k in safe if comb(senders, k) <= MOST_SUBSETS_BY_DEFAULT), default=1)
    if size > senders:
        raise UsageError(f"defense.subset={size} is more than the {senders} messages that an agent gets")
    count = comb(senders, size)
    if count > MOST_SUBSETS:
        raise UsageError(f"defense.subset={size} makes {count} subsets, over the limit of {MOST_SUBSETS}; lower it")
    if (settings.samples or 0) > count:
        raise UsageError(f"defense.samples={settings.samples} is more than the {count} subsets that there are")
    return size


class Ensemble(Guard):
    """A closed link counts as a null message, so the subsets are the same at every step."""

    subsets: Tensor
    """[receiver, subset, sender]"""

    def __init__(self, agents: int, settings: EnsembleSettings) -> None:
        super().__init__()
        self.forgers, self.size = settings.forgers, subset_size(agents, settings)
        others = torch.tensor(list(combinations(range(agents - 1), self.size)))
        senders = others + (others >= torch.arange(agents)[:, None, None])
        self.register_buffer("subsets", one_hot(senders, agents).sum(-2), persistent=False)
        self.samples = settings.samples or len(others)
        self.lots = len(others) if self.samples < len(others) else 0
        self.tainted = len(others) - comb(agents - 1 - self.forgers, self.size)

    def certifies(self, forgers: int) -> bool:
        return forgers <= self.forgers

    def forward(self, weigh: Weigh, features: Tensor, inbox: Inbox, guarding: Guarding, soft: bool) -> Verdict:
        subsets = self.subsets
        if self.lots:
            subsets = subsets[:, self.drawn(guarding).topk(self.samples).indices].transpose(0, 1)
        each = weigh(inbox.messages, subsets * inbox.open[..., None, :])
        mean = each.merged()
        if soft:
            return mean
        choices = Categorical(
            each.preferences, None if guarding.legal is None else guarding.legal[..., None, :]
        ).greedy()
        votes = torch.zeros_like(mean.preferences).scatter_add_(-1, choices, torch.ones_like(each.preferences[..., 0]))
        # Worth less than a vote: it settles ties, and orders the actions that got none.
        leaning = (mean.preferences - mean.preferences.mean(-1, keepdim=True)).atan() / 4
        # Of a sample, the forgers can taint no more subsets than the busiest senders are in.
        tainted = subsets.sum(-2).topk(self.forgers).values.sum(-1).clamp(max=self.tainted)
        return Verdict(votes + leaning, mean.heard, certified=votes.amax(-1) > tainted)
