"""The part that all built-in tasks share: one compiled step that also ends and restarts episodes."""

from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.compute.kernels import Rule, bind, scalar
from marlrobust_bench.compute.random import slot_counters
from marlrobust_bench.compute.records import map_tensors, named_tensors
from marlrobust_bench.tasks.contract import Task, TaskSpec


class Rules(NamedTuple):
    """A task's rules, as scalar functions of one environment."""

    start: Rule
    """`(env, world, counters)` lays out a new episode."""
    play: Rule
    """`(env, world, now, actions, counters)` plays one step and writes its rewards and ending."""
    observe: Rule
    """`(env, world, now)` writes what the agents face."""


@scalar
def _keep_final_view(env: int, now: Any) -> None:
    for agent in range(now.obs.shape[1]):
        for feature in range(now.obs.shape[2]):
            now.final_obs[env, agent, feature] = now.obs[env, agent, feature]
    for feature in range(now.state.shape[1]):
        now.final_state[env, feature] = now.state[env, feature]


@cache
def step_rule(rules: Rules) -> Rule:
    start, play, observe = rules

    @scalar
    def step(env: int, world: Any, now: Any, actions: Any, counters: Any, restarting: Any) -> None:
        if not restarting[0]:
            now.clock[env] += 1
            play(env, world, now, actions, counters)
            observe(env, world, now)
            if not (now.terminated[env] or now.truncated[env]):
                return
            _keep_final_view(env, now)
        now.clock[env] = 0
        start(env, world, counters)
        observe(env, world, now)

    # Numba's disk cache keys on a rule's pickle, which is the same in every process only if it is found by name.
    step.__qualname__ = f"_step_of_{play.__module__.replace('.', '_')}"
    globals()[step.__qualname__] = step
    return step


class Simulator(Task):
    """A task whose state is `world`, a flat named tuple of tensors, and whose rules are compiled by Numba."""

    def __init__(
        self, spec: TaskSpec, rules: Rules, world: Any, envs: int, device: torch.device, seed: int, first_slot: int
    ) -> None:
        super().__init__(spec, envs, device)
        self.world = map_tensors(lambda tensor: tensor.to(device), world)
        self._counters = slot_counters(seed, envs, device, first_slot)
        self._actions = torch.zeros(envs, spec.agents, dtype=torch.int64, device=device)
        self._restarting = torch.zeros(1, dtype=torch.bool, device=device)
        self._rules = rules
        self._bind()
        self.restart()

    def _bind(self) -> None:
        tensors = self.world, self.now, self._actions, self._counters, self._restarting
        self._launch = bind(step_rule(self._rules), self.envs, self.device, *tensors)

    def __getstate__(self) -> dict[str, Any]:
        """A copy needs a kernel bound to its own tensors, or stepping it would move the original."""
        return {name: value for name, value in vars(self).items() if name != "_launch"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    def restart(self) -> None:
        for outcome in self.now.outcomes:
            outcome.zero_()
        self._restarting.fill_(True)
        self._launch()
        self._restarting.fill_(False)

    def advance(self, actions: Tensor) -> None:
        self._actions.copy_(actions)
        self._launch()

    def world_after(self, actions: Tensor) -> Any:
        """Plays one step and restarts nothing, to show how an episode ends. The task is of no use afterwards."""
        self.now.clock.add_(1)
        bind(self._rules.play, self.envs, self.device, self.world, self.now, actions.contiguous(), self._counters)()
        return self.world

    def tensors(self) -> dict[str, Tensor]:
        return dict(
            [*named_tensors(self.world, "world"), *named_tensors(self.now, "now"), ("counters", self._counters)]
        )
