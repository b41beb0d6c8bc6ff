"""How a team does in its own training episodes: exploring, and under whatever threat its defense sets."""

import torch
from pydantic import BaseModel
from torch import Tensor

from marlrobust_bench.results import CurvePoint
from marlrobust_bench.tasks.contract import Step, TaskSpec


class Curve(BaseModel):
    every: int
    """Steps from one point to the next, at least."""
    points: list[CurvePoint] = []
    totals: list[float] = [0, 0, 0]
    """Of `tally`, since the last point."""

    @staticmethod
    def tally(after: Step) -> Tensor:
        return torch.stack([part.sum(dtype=torch.float32) for part in (after.finished, after.won, after.reward)])

    def add(self, tally: list[float], steps: int, spec: TaskSpec) -> None:
        episodes, wins, reward = self.totals = [old + new for old, new in zip(self.totals, tally, strict=True)]
        last = self.points[-1].steps if self.points else 0
        if tally[0] and steps // self.every > last // self.every:  # only as episodes end, so that returns are whole
            self.points.append(CurvePoint(steps=steps, score=round(spec.score(wins / episodes, reward / episodes), 3)))
            self.totals = [0, 0, 0]
