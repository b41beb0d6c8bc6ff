"""How a team does in its own training episodes: exploring, and under whatever threat its defense sets."""

import torch
from pydantic import BaseModel
from torch import Tensor

from marlrobust_bench.results import CurvePoint
from marlrobust_bench.tasks.contract import Step, TaskSpec


class Curve(BaseModel):
    every: int
    """Steps of the team's own training behind a point, at least."""
    points: list[CurvePoint] = []
    totals: list[float] = [0, 0, 0, 0]
    """Of `tally`, since the last point."""

    @staticmethod
    def tally(after: Step) -> Tensor:
        parts = torch.ones_like(after.reward), after.finished, after.won, after.reward
        return torch.stack([part.sum(dtype=torch.float32) for part in parts])

    def add(self, tally: list[float], steps: int, spec: TaskSpec) -> None:
        seen, episodes, wins, reward = self.totals = [old + new for old, new in zip(self.totals, tally, strict=True)]
        if seen >= self.every and tally[1]:  # only as episodes end, so that returns are whole
            self.points.append(CurvePoint(steps=steps, score=round(spec.score(wins / episodes, reward / episodes), 3)))
            self.totals = [0, 0, 0, 0]
