"""I2C's causal influence (Ding et al., NeurIPS 2020), read from a critic of the joint action."""

import torch
from torch import Tensor, nn

from marlrobust_bench.teams.player import linear
from marlrobust_bench.teams.policies import ILLEGAL

SHARPNESS = 8.0  # the regulariser's lambda, on values scaled to at most 1


def causal_influence(values: Tensor, taken: Tensor, legal: Tensor) -> Tensor:
    """Eq. 1: KL(P(a_i | a_-i, o) || P(a_i | a_-ij, o)).

    From lambda Q over both agents' actions, [..., a_i, a_j], which of those pairs are legal, and the a_j taken.
    """
    values = values.where(legal, ILLEGAL)
    given = values.gather(-1, taken[..., None, None].expand_as(values[..., :1]))[..., 0].log_softmax(-1)
    return (given.exp() * (given - values.logsumexp(-1).log_softmax(-1))).where(legal.any(-1), 0.0).sum(-1)


def correlation_loss(values: Tensor, log_policy: Tensor, legal: Tensor) -> Tensor:
    """Eq. 4's regulariser, KL(P(a_i | a_-i, o) || pi_i), from Q over an agent's own actions, [..., action]."""
    centred = (values - (values * legal).sum(-1, keepdim=True) / legal.sum(-1, keepdim=True)).detach() * legal
    log_target = (SHARPNESS * centred / (centred.amax(-1, keepdim=True) + 1e-8)).where(legal, ILLEGAL).log_softmax(-1)
    return (log_target.exp() * (log_target - log_policy)).where(legal, 0.0).sum(-1)


class JointActionCritic(nn.Module):
    """Q(o, a), from the sum of each agent's code for its observation and action.

    Changing one or two actions then changes only their terms of the sum.
    """

    def __init__(self, obs_size: int, actions: int, hidden: int) -> None:
        super().__init__()
        self.hidden = hidden
        self.encode = nn.Sequential(linear(obs_size, hidden), nn.ReLU(), linear(hidden, actions * hidden, 0.5))
        self.head = nn.Sequential(nn.ReLU(), linear(hidden, hidden), nn.ReLU(), linear(hidden, 1, 0.1))

    def forward(self, obs: Tensor, action: Tensor, active: Tensor) -> tuple[Tensor, Tensor]:
        """The joint action's code, and how each other action would change it, [..., agent, action, feature]."""
        codes = self.encode(obs).unflatten(-1, (-1, self.hidden))
        taken = codes.gather(-2, action[..., None, None].expand_as(codes[..., :1, :]))
        with torch.no_grad():
            changes = codes - taken
        return (taken[..., 0, :] * active[..., None]).sum(-2), changes

    def value(self, code: Tensor) -> Tensor:
        value: Tensor = self.head(code)
        return value[..., 0]
