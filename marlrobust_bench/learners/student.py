"""Whatever learns from rollouts. Every number that changes is a tensor updated in place, as a CUDA graph needs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.compute.records import load_widened, map_tensors, named_tensors, prefixed, under
from marlrobust_bench.settings.learners import OptimiserSettings
from marlrobust_bench.teams.stacked import StackedMlp, sparing_absent_members

ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-5,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}


class Moments(NamedTuple):
    """Adam's state for one weight."""

    exp_avg: Tensor
    exp_avg_sq: Tensor
    step: Tensor


class Observer(nn.Module, ABC):
    """Sees every rollout of a phase. Its parameters and buffers are saved and resumed for it."""

    @abstractmethod
    def update(self, rollout: Rollout) -> Tensor:
        """Learn from one rollout, and return the last loss."""

    def schedule(self, progress: float) -> None:
        """Called between updates with the share of training done."""

    def forget_rollouts(self) -> None:
        """Called when a phase of training ends: the next one has other opponents."""

    def state(self) -> dict[str, Tensor]:
        return prefixed("networks", self.state_dict())

    def restore(self, state: Mapping[str, Tensor]) -> None:
        load_widened(self, under("networks", state))


class Student(Observer):
    """An observer with an optimiser."""

    def __init__(self, settings: OptimiserSettings) -> None:
        super().__init__()
        self.settings = settings

    def prepare(self, device: torch.device, *networks: Iterable[nn.Parameter]) -> None:
        """Move to the device and set up Adam. Each network's gradient is clipped on its own."""
        self.to(device)
        self._networks = [list(network) for network in networks]
        self._learning_rate = torch.tensor(self.settings.learning_rate, device=device)
        self._weights = [weight for network in self._networks for weight in network]
        self._moments = [
            Moments(torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros(()))
            for weight in self._weights
        ]
        self._populations = [each for each in self.modules() if isinstance(each, StackedMlp) and each.members > 1]

    def schedule(self, progress: float) -> None:
        share = 1 + (self.settings.final_learning_rate_share - 1) * progress
        self._learning_rate.fill_(self.settings.learning_rate * share)

    def descend(self, loss: Tensor) -> None:
        for weight in self._weights:
            weight.grad = None
        loss.backward()
        for weights in self._networks:
            nn.utils.clip_grad_norm_(weights, self.settings.gradient_clip, foreach=True)
        moving = [(w, w.grad, *m) for w, m in zip(self._weights, self._moments, strict=True) if w.grad is not None]
        columns: list[Any] = [list(column) for column in zip(*moving, strict=True)]
        weights, gradients, means, squares, steps = columns
        # The function, not the class, which imports the whole of torch's compiler: a third of a run's start-up.
        with torch.no_grad(), sparing_absent_members(self._populations):
            adam(weights, gradients, means, squares, [], steps, lr=self._learning_rate, **ADAM)

    def forget_gradients(self) -> None:
        """For when other weights have taken the place of those that Adam's moments describe."""
        for moments in self._moments:
            map_tensors(Tensor.zero_, moments)

    def state(self) -> dict[str, Tensor]:
        return super().state() | dict(named_tensors(tuple(self._moments), "adam"))

    def restore(self, state: Mapping[str, Tensor]) -> None:
        super().restore(state)
        for index, moments in enumerate(self._moments):
            saved = under(f"adam.{index}", state)
            # A layer that has gained inputs starts afresh: with old steps and moments of zero, it would leap.
            if saved and saved["exp_avg"].shape == moments.exp_avg.shape:
                map_tensors(Tensor.copy_, moments, Moments(**saved))
