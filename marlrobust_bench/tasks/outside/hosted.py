"""A batch of outside environments as a task."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from marlrobust_bench.compute.random import derive_seed
from marlrobust_bench.compute.records import map_tensors
from marlrobust_bench.errors import BenchError
from marlrobust_bench.tasks.contract import Task, TaskSpec, blank_step
from marlrobust_bench.tasks.outside.environment import MOST_FAILURES, Array, Played, View
from marlrobust_bench.tasks.outside.hosts import Host, call_all


class HostedTask(Task):
    """A checkpoint cannot hold an environment, so it holds each episode's number and actions, to be played again."""

    def __init__(
        self, spec: TaskSpec, hosts: Sequence[Host], envs: int, device: torch.device, seed: int, first_slot: int
    ) -> None:
        super().__init__(spec, envs, device)
        self.hosts, self._seed, self._first_slot = hosts, seed, first_slot
        self._staged = blank_step(spec, envs, torch.device("cpu"))
        self._arrays = map_tensors(Tensor.numpy, self._staged)
        self._episode, self._failures = np.zeros((2, envs), np.int64)
        self._history: list[list[Array]] = [[] for _ in range(envs)]
        self.restart()

    def restart(self) -> None:
        for outcome in self._staged.outcomes:
            outcome.zero_()
        self._start(range(self.envs), "begin")
        self._publish()

    def advance(self, actions: Tensor) -> None:
        for view in (self._arrays.final_obs, self._arrays.final_state):  # a restore cannot bring back old ones
            view[:] = 0
        self._start(self._play(dict(enumerate(actions.cpu().numpy().copy()))))
        self._publish()

    def _start(self, envs: Iterable[int], method: str = "reset") -> None:
        seeds = {}
        for env in envs:
            self._episode[env] += 1
            self._history[env], self._arrays.clock[env] = [], 0
            seeds[env] = derive_seed(self._seed, self._first_slot + env, self._episode[env]) % 2**31
        for env, view in call_all(self.hosts, method, seeds).items():
            self._show(env, view)

    def _play(self, actions: dict[int, Array]) -> list[int]:
        """Step some environments, and say which have finished."""
        now, finished = self._arrays, []
        results: dict[int, Played] = call_all(self.hosts, "step", actions)
        for env, played in results.items():
            self._history[env].append(actions[env])
            now.clock[env] += 1
            self._show(env, played.view)
            out_of_time = len(self._history[env]) >= self.spec.horizon and not played.terminated
            for name, value in played._replace(truncated=played.truncated or out_of_time)._asdict().items():
                if name != "view":
                    getattr(now, name)[env] = value
            if now.terminated[env] or now.truncated[env]:
                now.final_obs[env], now.final_state[env] = now.obs[env], now.state[env]
                finished.append(env)
                self._failures[env] = self._failures[env] + 1 if played.discarded else 0
        if self._failures.max() >= MOST_FAILURES:
            raise BenchError(f"the game's connection dropped in {MOST_FAILURES} episodes in a row; check that it runs")
        return finished

    def _show(self, env: int, view: View) -> None:
        for name, value in view._asdict().items():
            getattr(self._arrays, name)[env] = value

    def _publish(self) -> None:
        map_tensors(Tensor.copy_, self.now, self._staged)

    def tensors(self) -> dict[str, Tensor]:
        actions = np.zeros((self.envs, max(map(len, self._history)), self.spec.agents), np.int64)
        for env, history in enumerate(self._history):
            actions[env, : len(history)] = np.reshape(history, (-1, self.spec.agents))
        episode = torch.from_numpy(self._episode.copy())
        return {"episode": episode, "actions": torch.from_numpy(actions), "clock": self.now.clock, "obs": self.now.obs}

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        """An environment that does not come back to where it was, as StarCraft will not, begins a new episode."""
        episode, actions, clock, obs = (saved[name].cpu().numpy() for name in ("episode", "actions", "clock", "obs"))
        self._episode[:] = episode - 1
        self._start(range(self.envs), "begin")
        on_course, agents = set(range(self.envs)), np.arange(self.spec.agents)
        for time in range(actions.shape[1]):
            due = {env: actions[env, time] for env in sorted(on_course) if time < clock[env]}
            legal = {env: chosen for env, chosen in due.items() if self._arrays.legal[env][agents, chosen].all()}
            on_course -= (due.keys() - legal.keys()) | set(self._play(legal))
        self._start(
            env
            for env in range(self.envs)
            if env not in on_course or not np.array_equal(self._arrays.obs[env], obs[env])
        )
        self._publish()
