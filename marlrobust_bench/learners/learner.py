"""What PPO and QMIX share: an optimiser, schedules and state that can be saved."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.compute.records import prefixed, under
from marlrobust_bench.learners.moments import RunningMoments
from marlrobust_bench.settings import LearnerSettings
from marlrobust_bench.teams.player import Player


class Learner(nn.Module, ABC):
    """Trains one player. Every number that changes is a tensor updated in place, so an update can be a CUDA graph."""

    def __init__(self, player: Player, settings: LearnerSettings) -> None:
        super().__init__()
        self.player, self.settings = player, settings
        self.rewards = RunningMoments()

    def prepare(self, device: torch.device, *networks: nn.Module) -> None:
        """Move to the device and set up Adam. Each network's gradient is clipped on its own."""
        self.to(device)
        self._networks = [list(network.parameters()) for network in networks]
        self._learning_rate = torch.tensor(self.settings.learning_rate, device=device)
        weights = [weight for network in self._networks for weight in network]
        self._optimiser = torch.optim.Adam(
            weights, self._learning_rate, eps=1e-5, fused=True, capturable=device.type == "cuda"
        )

    @abstractmethod
    def explore(self, policy: Any, random: RandomStream) -> tuple[Tensor, Tensor | None]:
        """The actions to try, and their log-probabilities if the update needs them."""

    @abstractmethod
    def update(self, rollout: Rollout) -> Tensor:
        """Learn from one rollout, and return the last loss."""

    def schedule(self, progress: float) -> None:
        share = 1 + (self.settings.final_learning_rate_share - 1) * progress
        self._learning_rate.fill_(self.settings.learning_rate * share)
        self.player.schedule(progress)

    def paid(self, reward: Tensor, action: Tensor) -> Tensor:
        """Rewards [time, env, unit or 1] as this player feels them: negated for an adversary, less its own cost."""
        cost = self.player.cost(action)[..., None] * self.rewards.deviation
        return (-reward if self.player.adversarial else reward) - cost

    def forget_rollouts(self) -> None:
        """Called when a phase of training ends: the next one has other opponents."""

    def descend(self, loss: Tensor) -> None:
        self._optimiser.zero_grad()
        loss.backward()
        for weights in self._networks:
            nn.utils.clip_grad_norm_(weights, self.settings.gradient_clip, foreach=True)
        self._optimiser.step()

    def state(self) -> dict[str, Tensor]:
        moments = self._optimiser.state_dict()["state"]
        adam = {f"{index}.{name}": tensor for index, parts in moments.items() for name, tensor in parts.items()}
        return prefixed("networks", self.state_dict()) | prefixed("adam", adam)

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.load_state_dict(under("networks", state))
        moments: dict[int, dict[str, Tensor]] = {}
        for path, tensor in under("adam", state).items():
            index, name = path.split(".")
            moments.setdefault(int(index), {})[name] = tensor.clone()
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self._optimiser.param_groups[0]["lr"] = self._learning_rate  # loading replaced it with a copy
