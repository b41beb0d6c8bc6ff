"""Any PettingZoo parallel environment with discrete actions. All of its agents are the team."""

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from marlrobust_bench.catalog.outside import missing_module, search_working_folder
from marlrobust_bench.errors import UsageError
from marlrobust_bench.tasks.outside.environment import Array, Environment, Played, View

MOST_AGENTS, MOST_FEATURES = 64, 16_384
MASK = "action_mask"


def _construct(name: str, options: Mapping[str, Any]) -> Any:
    search_working_folder()
    try:
        module = importlib.import_module(name)
        if not hasattr(module, "parallel_env"):
            raise UsageError(f"{name} has no parallel_env(); name a module that has, as in mpe2.simple_spread_v4")
        return module.parallel_env(**options)
    except ModuleNotFoundError as error:
        raise missing_module(name, error) from None
    except (ImportError, TypeError, AssertionError) as error:
        raise UsageError(f"cannot make {name} with task.options={dict(options)}: {error}") from None


def _without_mask(space: spaces.Space[Any]) -> spaces.Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: part for key, part in space.items() if key != MASK})
    return space


def _features(space: spaces.Space[Any], value: Any) -> Array:
    flat = np.asarray(spaces.flatten(space, value), np.float32)
    is_image = isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255
    return flat / 255 if is_image else flat


class PettingZooEnvironment(Environment):
    """Agents that differ in their spaces are padded to the largest, and told who they are."""

    has_win = False

    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self._env = env = _construct(name, options)
        self._agents = list(env.possible_agents)
        if not 2 <= len(self._agents) <= MOST_AGENTS:
            raise UsageError(f"{name} has {len(self._agents)} agents; a team has 2 to {MOST_AGENTS}")
        self._choices = [env.action_space(agent) for agent in self._agents]
        for agent, space in zip(self._agents, self._choices, strict=True):
            if not isinstance(space, spaces.Discrete):
                raise UsageError(
                    f"{name} gives {agent} {'continuous' if isinstance(space, spaces.Box) else 'compound'} actions "
                    f"({type(space).__name__}), and mrbench needs Discrete ones; if it has a switch for that, set it, "
                    """as in --set 'task.options={"continuous_actions": false}'"""
                )
        self._sights = [_without_mask(env.observation_space(agent)) for agent in self._agents]
        self._width = max(map(spaces.flatdim, self._sights))
        if self._width > MOST_FEATURES:
            raise UsageError(
                f"{name} has {self._width} numbers in an observation, and the limit is {MOST_FEATURES}; "
                "wrap it in a module of your own that makes them smaller"
            )
        kinds = {
            (sight.shape, spaces.flatdim(sight), n.n) for sight, n in zip(self._sights, self._choices, strict=True)
        }
        self._identity = np.eye(len(self._agents), len(self._agents) if len(kinds) > 1 else 0, dtype=np.float32)
        self._has_state = hasattr(env, "state_space") and spaces.flatdim(env.state_space) <= MOST_FEATURES
        inner = getattr(env, "unwrapped", env)
        self.horizon = getattr(inner, "max_cycles", None) or getattr(getattr(inner, "env", None), "max_cycles", None)

    def reset(self, seed: int) -> View:
        return self._view(*self._env.reset(seed=seed))

    def step(self, actions: Array) -> Played:
        present = set(self._env.agents)
        orders = zip(self._agents, actions, self._choices, strict=True)
        observations, rewards, _, truncations, infos = self._env.step(
            {agent: int(action + space.start) for agent, action, space in orders if agent in present}
        )
        own = np.array([rewards.get(agent, 0.0) for agent in self._agents], np.float32)
        over = not self._env.agents
        truncated = over and any(truncations.values())
        return Played(self._view(observations, infos), float(own.mean()), own, over and not truncated, truncated)

    def _view(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> View:
        """After the last step nobody is present, and what the agents saw last is kept for bootstrapping."""
        present = set(self._env.agents or observations)
        alive = np.array([agent in present for agent in self._agents])
        obs = np.zeros((len(alive), self._width), np.float32)
        legal = np.zeros((len(alive), max(space.n for space in self._choices)), bool)
        for slot in np.flatnonzero(alive):
            agent = self._agents[slot]
            seen = observations[agent]
            features = _features(self._sights[slot], seen)
            obs[slot, : len(features)] = features
            holder = seen if isinstance(seen, Mapping) and MASK in seen else infos.get(agent, {})
            legal[slot, : self._choices[slot].n] = holder.get(MASK, True)
        legal[~legal.any(-1), 0] = True
        obs = np.concatenate([obs, self._identity * alive[:, None]], -1)
        return View(obs, self._state(obs), legal, alive)

    def _state(self, obs: Array) -> Array:
        if self._has_state:
            try:
                return _features(self._env.state_space, self._env.state())
            except NotImplementedError:
                self._has_state = False
        return obs.ravel()

    def close(self) -> None:
        self._env.close()
