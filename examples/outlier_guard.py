"""A defense with a part of its own: each agent ignores the messages that lie farthest from the mean of its inbox.

mrbench run --defense examples/outlier_guard.py --attack heuristic,pgd
"""

import torch

from marlrobust_bench import Defense, Section
from marlrobust_bench.teams.guard import Guard


class DropOutliers(Guard):
    def __init__(self, dropped):
        super().__init__()
        self.dropped = dropped

    def forward(self, weigh, features, inbox, guarding, soft):
        heard = inbox.open.float()  # [env, receiver, sender]
        mean = (inbox.messages * heard[..., None]).sum(-2, keepdim=True) / heard.sum(-1).clamp(min=1)[..., None, None]
        distance = torch.linalg.vector_norm(inbox.messages - mean, dim=-1) * heard
        kept = heard.scatter(-1, distance.topk(self.dropped).indices, 0.0)
        return weigh(inbox.messages, kept[..., None, :]).merged()


class OutlierGuard(Defense):
    class Settings(Section):
        dropped: int = 2
        """Messages that each agent ignores at each step."""

    def own_guard(self, sizes, team):
        return DropOutliers(self.settings.dropped)

    def train(self, context):
        context.train(context.team, context.steps_left)
