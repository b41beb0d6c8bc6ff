"""Returns and losses, as pure functions. Time is the first axis."""

import torch
from torch import Tensor

from marlrobust_bench.teams.player import masked_mean


def lambda_returns(
    reward: Tensor, next_value: Tensor, terminal: Tensor, last: Tensor, discount: float, trace: float
) -> Tensor:
    """TD(lambda) targets; less the values, they are GAE's advantages (Schulman et al. 2016, Eq. 16).

    Nothing follows a `terminal` step. After a `last` step, such as a truncation, `next_value` stands for all that
    would have followed, as it does at the end of the chunk.
    """
    following, returns = next_value[-1], []
    for time in reversed(range(len(reward))):
        future = next_value[time].where(last[time], next_value[time].lerp(following, trace))
        following = reward[time] + discount * future.masked_fill(terminal[time], 0)
        returns.append(following)
    return torch.stack(returns[::-1])


def standardised(values: Tensor, mask: Tensor) -> Tensor:
    centred = values - masked_mean(values, mask)
    return centred / (masked_mean(centred.square(), mask).sqrt() + 1e-6)


def clipped_policy_loss(log_ratio: Tensor, advantage: Tensor, active: Tensor, clip: float) -> Tensor:
    """The negated PPO objective (Schulman et al. 2017, Eq. 7), over the units that chose."""
    ratio = log_ratio.where(active, 0.0).exp()
    return -masked_mean(torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage), active)
