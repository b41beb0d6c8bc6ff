"""A population as stacked weights, so that all its members play in one batch and one CUDA graph."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn

from marlrobust_bench.teams.player import linear

Member = list[Tensor]


class StackedMlp(nn.Module):
    """Independent ReLU networks of one shape. Every parameter's first axis is the member."""

    def __init__(self, members: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.members, self.sizes = members, sizes
        gains = [1, *[math.sqrt(2)] * (len(sizes) - 3), 0.01]
        self.weights = nn.ParameterList(
            torch.stack([linear(inputs, outputs, gain).weight.detach().T for _ in range(members)])
            for (inputs, outputs), gain in zip(pairwise(sizes), gains, strict=True)
        )
        self.biases = nn.ParameterList(torch.zeros(members, 1, outputs) for outputs in sizes[1:])

    def forward(self, inputs: Tensor) -> Tensor:
        """Every member's answer: [..., feature] to [member, ..., output]."""
        hidden = inputs.flatten(0, -2).expand(self.members, -1, -1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = torch.baddbmm(bias, hidden.relu() if layer else hidden, weight)
        return hidden.view(self.members, *inputs.shape[:-1], self.sizes[-1])

    def of_members(self, inputs: Tensor, members: Tensor) -> Tensor:
        """Each input's answer from its own member."""
        answers: Tensor = self(inputs)
        return answers.gather(0, members[None, ..., None].expand_as(answers[:1]))[0]

    def of_envs(self, inputs: Tensor, members: Tensor) -> Tensor:
        """The same where each environment has one member and many inputs: weights are picked, not answers."""
        hidden = inputs.flatten(1, -2)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = torch.baddbmm(bias[members], hidden.relu_() if layer else hidden, weight[members])
        return hidden.view(*inputs.shape[:-1], self.sizes[-1])

    def member(self, index: int) -> Member:
        return [weight[index].detach().clone() for weight in self.parameters()]

    @torch.no_grad()
    def place(self, index: int, member: Member) -> None:
        for weight, values in zip(self.parameters(), member, strict=True):
            weight[index] = values


def draw_members(mixture: Tensor, uniform: Tensor) -> Tensor:
    """One member for each uniform number, with the mixture's odds. One of weight 0 is never drawn."""
    edges = mixture.cumsum(0)
    return (uniform[..., None] * edges[-1] > edges).sum(-1)


@contextmanager
def sparing_absent_members(stacks: Sequence[StackedMlp]) -> Iterator[None]:
    """Round an optimiser's step, whose momentum would otherwise move members that did not play."""
    before = [(w, w.detach().clone(), w.grad) for stack in stacks for w in stack.parameters() if w.grad is not None]
    yield
    with torch.no_grad():
        for weight, old, gradient in before:
            weight.copy_(weight.where(gradient.flatten(1).any(1)[:, None, None], old))
