"""Running statistics for normalising returns and rewards."""

import torch
from torch import Tensor, nn

from marlrobust_bench.teams.player import masked_mean

DECAY = 0.99
SMALLEST_VARIANCE = 1e-4


class RunningMoments(nn.Module):
    """A debiased running mean and deviation, as in MAPPO's value normalisation (Yu et al. 2022)."""

    sums: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sums", torch.tensor([1e-6, 0.0, 1e-6]))  # of 1, x and x squared

    def observe(self, values: Tensor, mask: Tensor | None = None) -> None:
        mask = torch.ones_like(values, dtype=torch.bool) if mask is None else mask
        seen = torch.stack([masked_mean(values.pow(power), mask) for power in range(3)])
        self.sums.lerp_(seen, 1 - DECAY)

    @property
    def mean(self) -> Tensor:
        return self.sums[1] / self.sums[0]

    @property
    def deviation(self) -> Tensor:
        return (self.sums[2] / self.sums[0] - self.mean.square()).clamp(min=SMALLEST_VARIANCE).sqrt()
