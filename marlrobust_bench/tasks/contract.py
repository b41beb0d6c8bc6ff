"""What every task offers. Axes are always in the order env, agent, feature."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from marlrobust_bench.compute.records import map_tensors
from marlrobust_bench.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    """A task's sizes and abilities."""

    agents: int
    obs_size: int
    state_size: int
    actions: int
    horizon: int
    """No episode is longer."""
    has_agent_rewards: bool
    """Whether `agent_reward` tells agents apart. If not, learners use the team's reward."""
    decoys: Tensor = field(compare=False, repr=False)
    """[decoy, feature]: the false observations that a lying sender chooses from."""
    distance_norm: float
    """1 counts grid cells between two positions; 2 is the straight line."""
    throughput_action: int | None = None
    """Where a team could win by standing still: the action whose throughput it must match by half."""


class Step(NamedTuple):
    """What the agents face now, and what their last actions brought.

    A finished episode restarts at once, so the first group of fields may already show the next episode.
    """

    obs: Tensor
    """[env, agent, feature]"""
    state: Tensor
    """[env, feature], for critics and attackers only."""
    legal: Tensor
    """[env, agent, action], bool. Absent agents keep at least one legal action, which has no effect."""
    alive: Tensor
    """[env, agent], bool"""
    position: Tensor
    """[env, agent, 2], in units of the sight range, or of the map where there is none."""
    clock: Tensor
    """[env], steps played in this episode."""

    reward: Tensor
    """[env], the team's."""
    agent_reward: Tensor
    """[env, agent], the part credited to each agent that acted."""
    departed: Tensor
    """[env, agent], bool: the agent left, and another may take its slot."""
    throughput: Tensor
    """[env], work finished in the step, such as cars that got through."""
    terminated: Tensor
    """[env], bool: the episode reached its end, and nothing follows."""
    truncated: Tensor
    """[env], bool: the episode was cut off by its time limit."""
    won: Tensor
    """[env], bool, set only on an episode's last step."""
    final_obs: Tensor
    """The observation before the restart; meaningful only where an episode just finished."""
    final_state: Tensor
    """The state before the restart, likewise."""

    @property
    def finished(self) -> Tensor:
        return self.terminated | self.truncated


def blank_step(spec: TaskSpec, envs: int, device: torch.device) -> Step:
    def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.zeros(envs, *shape, dtype=dtype, device=device)

    return Step(
        obs=zeros(spec.agents, spec.obs_size),
        state=zeros(spec.state_size),
        legal=~zeros(spec.agents, spec.actions, dtype=torch.bool),
        alive=~zeros(spec.agents, dtype=torch.bool),
        position=zeros(spec.agents, 2),
        clock=zeros(dtype=torch.int64),
        reward=zeros(),
        agent_reward=zeros(spec.agents),
        departed=zeros(spec.agents, dtype=torch.bool),
        throughput=zeros(),
        terminated=zeros(dtype=torch.bool),
        truncated=zeros(dtype=torch.bool),
        won=zeros(dtype=torch.bool),
        final_obs=zeros(spec.agents, spec.obs_size),
        final_state=zeros(spec.state_size),
    )


class Task(ABC):
    """A batch of environments.

    `reset` and `step` check their input and return copies. The rollout uses `advance` and `now`, which do neither.
    """

    def __init__(self, spec: TaskSpec, envs: int, device: torch.device) -> None:
        self.spec, self.envs, self.device = spec, envs, device
        self.now = blank_step(spec, envs, device)

    @abstractmethod
    def restart(self) -> None:
        """Begin a new episode in every environment, updating `now` in place."""

    @abstractmethod
    def advance(self, actions: Tensor) -> None:
        """Play legal actions [env, agent], updating `now` in place."""

    @abstractmethod
    def tensors(self) -> dict[str, Tensor]:
        """The live tensors that hold all of the task's state, for checkpoints."""

    def snapshot(self) -> Step:
        return map_tensors(torch.clone, self.now)

    def reset(self) -> Step:
        self.restart()
        return self.snapshot()

    def step(self, actions: Tensor | ArrayLike) -> Step:
        self.advance(self._checked(torch.as_tensor(actions, device=self.device)))
        return self.snapshot()

    def _checked(self, actions: Tensor) -> Tensor:
        shape = (self.envs, self.spec.agents)
        if actions.shape != shape or actions.is_floating_point():
            raise UsageError(f"actions must be integers of shape {shape}, got {actions.dtype} {tuple(actions.shape)}")
        actions = actions.long()
        in_range = actions.clamp(0, self.spec.actions - 1)
        allowed = self.now.legal.gather(-1, in_range[..., None])[..., 0] & (actions == in_range)
        if not allowed.all():
            env, agent = (~allowed).nonzero()[0].tolist()
            raise UsageError(f"action {int(actions[env, agent])} is not legal for agent {agent} in environment {env}")
        return actions


@dataclass(frozen=True)
class TaskMaker:
    """Builds batches of one task. Slot k plays the same episodes in a batch of any size."""

    build: Callable[[int, torch.device, int, int], Task]
    device: torch.device

    def __call__(self, envs: int, seed: int, first_slot: int = 0) -> Task:
        return self.build(envs, self.device, seed, first_slot)

    @cached_property
    def spec(self) -> TaskSpec:
        return self(1, 0).spec
