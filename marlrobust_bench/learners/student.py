"""Whatever learns from rollouts. Every number that changes is a tensor updated in place, as a CUDA graph needs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.compute.records import load_widened, prefixed, under
from marlrobust_bench.settings.learners import OptimiserSettings
from marlrobust_bench.teams.stacked import sparing_absent_members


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
        self._optimiser = torch.optim.Adam(
            self._weights, self._learning_rate, eps=1e-5, fused=True, capturable=device.type == "cuda"
        )

    def schedule(self, progress: float) -> None:
        share = 1 + (self.settings.final_learning_rate_share - 1) * progress
        self._learning_rate.fill_(self.settings.learning_rate * share)

    def descend(self, loss: Tensor) -> None:
        self._optimiser.zero_grad()
        loss.backward()
        for weights in self._networks:
            nn.utils.clip_grad_norm_(weights, self.settings.gradient_clip, foreach=True)
        with sparing_absent_members(self):
            self._optimiser.step()

    def state(self) -> dict[str, Tensor]:
        moments = self._optimiser.state_dict()["state"]
        adam = {f"{index}.{name}": tensor for index, parts in moments.items() for name, tensor in parts.items()}
        return super().state() | prefixed("adam", adam)

    def restore(self, state: Mapping[str, Tensor]) -> None:
        super().restore(state)
        moments: dict[int, dict[str, Tensor]] = {}
        for path, tensor in under("adam", state).items():
            index, name = path.split(".")
            moments.setdefault(int(index), {})[name] = tensor.clone()
        # A layer that has gained inputs starts afresh: with moments of zero, its first steps would be far too large.
        moments = {i: parts for i, parts in moments.items() if parts["exp_avg"].shape == self._weights[i].shape}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self._optimiser.param_groups[0]["lr"] = self._learning_rate  # loading replaced it with a copy
