"""Means over training seeds, with their 95% intervals."""

import math
from collections.abc import Iterable, Mapping
from functools import cache
from statistics import fmean
from typing import NamedTuple

BySeed = Mapping[int, float]


class Estimate(NamedTuple):
    mean: float
    half: float | None
    """Half the width of Student's 95% interval. One seed has none."""

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}z.1f}" + ("" if self.half is None else f" ± {self.half:.1f}")


@cache
def _quantile(degrees: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))


def estimate(values: Iterable[float]) -> Estimate:
    values = list(values)
    count, mean = len(values), round(fmean(values), 10)
    if count < 2:
        return Estimate(mean, None)
    return Estimate(mean, _quantile(count - 1) * math.dist(values, [mean] * count) / math.sqrt(count * (count - 1)))


def paired_difference(scores: BySeed, others: BySeed) -> Estimate | None:
    """Over the seeds that both have. Teams of one seed share their first half of training, and their episodes."""
    seeds = sorted(scores.keys() & others.keys())
    return estimate(scores[seed] - others[seed] for seed in seeds) if seeds else None


def mean_of(scores: BySeed) -> Estimate | None:
    return estimate(scores.values()) if scores else None
