"""What every task offers. Axes are always in the order env, agent, feature."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from marlrobust_bench.catalog.entries import Sizes
from marlrobust_bench.compute.records import map_tensors
from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import ScoreUnit


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    """A task's sizes and abilities."""

    agents: int
    obs_size: int
    state_size: int
    actions: int
    horizon: int
    """No episode is longer."""
    has_win: bool = True
    return_bounds: tuple[float, float] | None = None
    """Without a win: the returns worth 0 and 100 points. Without these too, the score is the raw return."""
    has_illegal_actions: bool = False
    idle_action: int = 0
    """What an idle teammate does."""
    retreat_action: int | None = None
    """What takes a teammate out of the fight, where there is one."""
    has_agent_rewards: bool = False
    """Whether `agent_reward` tells agents apart. If not, learners use the team's reward."""
    decoys: Tensor | None = field(default=None, compare=False, repr=False)
    """[decoy, feature]: the false observations that a lying sender chooses from. None takes them from real play."""
    distance_norm: float = 2
    """1 counts grid cells between two positions; 2 is the straight line."""
    throughput_action: int | None = None
    """Where a team could win by standing still: the action whose throughput it must match by half."""
    health: slice | None = field(default=None, compare=False)
    """Where the state holds each agent's health, from 0 to 1."""
    capturable: bool = True
    """Whether a step stays on the device, and so can be part of a CUDA graph."""
    engine: str | None = None
    """The outside program that plays the task, with its version."""

    @property
    def sizes(self) -> Sizes:
        return Sizes(*(getattr(self, name) for name in Sizes._fields))

    @property
    def score_unit(self) -> ScoreUnit:
        return "win %" if self.has_win else "points" if self.return_bounds else "return"

    def score(self, win_rate: float, mean_return: float) -> float:
        if self.has_win or self.return_bounds is None:
            return 100 * win_rate if self.has_win else mean_return
        low, high = self.return_bounds
        return min(max(100 * (mean_return - low) / (high - low), 0), 100)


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
    discarded: Tensor
    """[env], bool: the episode was truncated by a failure of the environment, and says nothing about the team."""
    final_obs: Tensor
    """The observation before the restart; meaningful only where an episode just finished."""
    final_state: Tensor
    """The state before the restart, likewise."""

    @property
    def finished(self) -> Tensor:
        return self.terminated | self.truncated

    @property
    def outcomes(self) -> tuple[Tensor, ...]:
        """The fields that a reset clears."""
        return self[self._fields.index("reward") : self._fields.index("final_obs")]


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
        discarded=zeros(dtype=torch.bool),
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
        """All of the task's state, for checkpoints."""

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        for name, tensor in self.tensors().items():
            tensor.copy_(saved[name])

    def snapshot(self) -> Step:
        return map_tensors(torch.clone, self.now)

    def reset(self) -> Step:
        self.restart()
        return self.snapshot()

    def step(self, actions: Tensor | ArrayLike) -> Step:
        self.advance(self._checked(torch.as_tensor(actions, device=self.device)))
        # One block for the two large fields: apart, the allocator hands their pages back to the system at every step.
        obs, final_obs = torch.stack([self.now.obs, self.now.final_obs])
        copies = {"obs": obs, "final_obs": final_obs}
        return Step(*(copies[name] if name in copies else part.clone() for name, part in self.now._asdict().items()))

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
