"""Turning a player's preferences into actions. Nothing here reads a tensor on the host."""

import math
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from marlrobust_bench.compute.random import RandomStream

ILLEGAL = -1e10


def one_hot(indices: Tensor, count: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Torch's own checks the range, which makes the host wait for a GPU. An index out of range gives zeros."""
    return (indices[..., None] == torch.arange(count, device=indices.device)).to(dtype)


class Policy(Protocol):
    def greedy(self) -> Tensor: ...

    def sample(self, random: RandomStream) -> Tensor: ...

    def log_prob(self, action: Tensor) -> Tensor: ...

    def entropy(self) -> Tensor: ...


class Categorical:
    """One legal choice along the last axis. The preferences are logits to PPO and action values to QMIX."""

    def __init__(self, preferences: Tensor, legal: Tensor | None = None) -> None:
        self.legal = legal
        self.preferences = preferences if legal is None else preferences.where(legal, ILLEGAL)

    @cached_property
    def log_probs(self) -> Tensor:
        """[action, ...]: torch vectorises a softmax over a short axis only when that axis is not the last."""
        return self.preferences.movedim(-1, 0).log_softmax(0)

    def greedy(self) -> Tensor:
        return self.preferences.argmax(-1)

    def sample(self, random: RandomStream) -> Tensor:
        return (self.preferences + random.gumbel(*self.preferences.shape[1:])).argmax(-1)

    def explore(self, epsilon: Tensor, random: RandomStream) -> Tensor:
        """Epsilon-greedy over the legal actions, for each unit on its own."""
        blind = Categorical(random.uniform(*self.preferences.shape[1:]), self.legal).greedy()
        return blind.where(random.uniform(*blind.shape[1:]) < epsilon, self.greedy())

    def log_prob(self, action: Tensor) -> Tensor:
        return self.log_probs.gather(0, action[None])[0]

    def entropy(self) -> Tensor:
        return -(self.log_probs.softmax(0) * self.log_probs).sum(0)  # exp is slow on the illegal actions


class Gaussian:
    """Independent normal numbers."""

    def __init__(self, mean: Tensor, log_deviation: Tensor) -> None:
        self.mean, self.log_deviation = mean, log_deviation

    def greedy(self) -> Tensor:
        return self.mean

    def sample(self, random: RandomStream) -> Tensor:
        return self.mean + self.log_deviation.exp() * random.normal(*self.mean.shape[1:])

    def log_prob(self, action: Tensor) -> Tensor:
        score = (action - self.mean) * torch.exp(-self.log_deviation)
        return -0.5 * score.square() - (self.log_deviation + 0.5 * math.log(2 * math.pi))

    def entropy(self) -> Tensor:
        return (self.log_deviation + 0.5 * math.log(2 * math.pi * math.e)).expand_as(self.mean)


class Bernoulli:
    """Independent bits, as 0.0 and 1.0."""

    def __init__(self, logits: Tensor) -> None:
        self.logits = logits

    @cached_property
    def _normaliser(self) -> Tensor:
        return functional.softplus(self.logits)

    def greedy(self) -> Tensor:
        return (self.logits > 0).float()

    def sample(self, random: RandomStream) -> Tensor:
        return (random.uniform(*self.logits.shape[1:]) < self.logits.sigmoid()).float()

    def log_prob(self, action: Tensor) -> Tensor:
        return action * self.logits - self._normaliser

    def entropy(self) -> Tensor:
        return self._normaliser - self.logits * self.logits.sigmoid()
