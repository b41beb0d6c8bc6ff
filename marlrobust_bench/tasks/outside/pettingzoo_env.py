"""Any PettingZoo parallel environment with discrete actions. All of its agents are the team."""

import importlib
from collections.abc import Collection, Mapping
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
        make = getattr(importlib.import_module(name), "parallel_env", None)
        env = make(**options) if make else None
    except ModuleNotFoundError as error:
        raise missing_module(name, error) from None
    except (ImportError, TypeError, ValueError, AssertionError) as error:
        raise UsageError(f"cannot make {name} with task.options={dict(options)}: {error}") from None
    if env is None:
        raise UsageError(f"{name} has no parallel_env(); name a module that has, as in mpe2.simple_spread_v4")
    return env


def _check(name: str, env: Any) -> None:
    agents = getattr(env, "possible_agents", [])
    if not 2 <= len(agents) <= MOST_AGENTS:
        raise UsageError(f"{name} has {len(agents)} possible_agents; a team has 2 to {MOST_AGENTS}")
    for agent in agents:
        if not isinstance(choices := env.action_space(agent), spaces.Discrete):
            raise UsageError(
                f"{name} gives {agent} {'continuous' if isinstance(choices, spaces.Box) else 'compound'} actions "
                f"({type(choices).__name__}), and mrbench needs Discrete ones; if it has a switch for that, set it, "
                """as in --set 'task.options={"continuous_actions": false}'"""
            )
        if not (sight := env.observation_space(agent)).is_np_flattenable or spaces.flatdim(sight) > MOST_FEATURES:
            raise UsageError(
                f"{name}'s observations must have a fixed size of at most {MOST_FEATURES} numbers; "
                "wrap it in a module of your own that gives them one"
            )


def _features(space: spaces.Space[Any], value: Any) -> Array:
    """Flat, without an action mask. Some environments declare only the observation, and hand it over with its mask."""
    if isinstance(space, spaces.Dict):
        return np.concatenate([_features(part, value[key]) for key, part in space.items() if key != MASK])
    flat = np.asarray(spaces.flatten(space, value["observation"] if isinstance(value, Mapping) else value), np.float32)
    is_image = isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255
    return flat / 255 if is_image else flat


class PettingZooEnvironment(Environment):
    """Agents that differ in their spaces are padded to the largest, and told who they are."""

    has_win = False

    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self._name, self._options, self._used = name, options, False
        self._env = env = _construct(name, options)
        _check(name, env)
        self._agents = list(env.possible_agents)
        self._choices = [env.action_space(agent) for agent in self._agents]
        self._sights = [env.observation_space(agent) for agent in self._agents]
        widths = [len(_features(sight, sight.sample())) for sight in self._sights]
        self._width = max(widths)
        kinds = set(zip(widths, (choices.n for choices in self._choices), strict=True))
        self._identity = np.eye(len(self._agents), len(self._agents) if len(kinds) > 1 else 0, dtype=np.float32)
        state = getattr(env, "state_space", None)
        self._has_state = state is not None and state.is_np_flattenable and spaces.flatdim(state) <= MOST_FEATURES
        inner = getattr(env, "unwrapped", env)
        self.horizon = getattr(inner, "max_cycles", None) or getattr(getattr(inner, "env", None), "max_cycles", None)

    def begin(self, seed: int) -> View:
        """On a new instance, because some environments carry state across a seeded reset."""
        if self._used:
            self._env.close()
            self._env = _construct(self._name, self._options)
        return self.reset(seed)

    def reset(self, seed: int) -> View:
        self._used, answer = True, self._env.reset(seed=seed)
        if not isinstance(answer, tuple):
            raise UsageError(f"{self._name}'s reset() must return observations and infos, as PettingZoo now asks")
        observations, infos = answer
        return self._view(observations, infos, self._env.agents)

    def step(self, actions: Array) -> Played:
        listed = set(self._env.agents)
        orders = zip(self._agents, actions, self._choices, strict=True)
        observations, rewards, terminations, truncations, infos = self._env.step(
            {agent: int(action + space.start) for agent, action, space in orders if agent in listed}
        )
        own = np.array([rewards.get(agent, 0.0) for agent in self._agents], np.float32)
        # Not every environment removes its finished agents.
        present = [agent for agent in self._env.agents if not (terminations.get(agent) or truncations.get(agent))]
        truncated = not present and any(late and not terminations.get(agent) for agent, late in truncations.items())
        # After the last step, what the agents saw is kept for bootstrapping.
        view = self._view(observations, infos, present or observations.keys())
        return Played(view, float(own.mean()), own, not present and not truncated, truncated)

    def _view(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any], present: Collection[Any]) -> View:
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
