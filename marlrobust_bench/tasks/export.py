"""A task as a PettingZoo parallel environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from marlrobust_bench.errors import UsageError
from marlrobust_bench.tasks.contract import TaskMaker

ByAgent = dict[str, Any]


class ExportedTask(ParallelEnv):  # type: ignore[misc]
    """Every slot stays in `agents` all episode: the dead share the team's reward, and a car's slot is used again.

    An absent agent sees zeros, its info says `alive: False`, and its action may be left out.
    """

    render_mode = None

    def __init__(self, name: str, make_task: TaskMaker, seed: int) -> None:
        self.metadata = {"name": name, "render_modes": [], "is_parallelizable": True}
        self._make_task, self._task = make_task, make_task(1, seed)
        spec = self._task.spec
        self.max_cycles = spec.horizon
        self.possible_agents = [f"agent_{slot}" for slot in range(spec.agents)]
        self.agents: list[str] = []
        self.state_space = spaces.Box(-np.inf, np.inf, (spec.state_size,))
        self.action_spaces: ByAgent = {agent: spaces.Discrete(spec.actions) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                self._pack(spaces.Box(-np.inf, np.inf, (spec.obs_size,)), spaces.MultiBinary(spec.actions))
            )
            if spec.has_illegal_actions
            else spaces.Box(-np.inf, np.inf, (spec.obs_size,))
            for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is None:
            self._task.restart()
        else:
            self._task = self._make_task(1, seed)
        self.agents = list(self.possible_agents)
        return self._views()

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents:
            raise UsageError("no episode is running; call reset()")
        chosen = self._task.now.legal[0].numpy().argmax(-1).tolist()
        for slot, agent in enumerate(self.agents):
            if self._task.now.alive[0, slot]:
                if agent not in actions:
                    raise UsageError(f"no action was given for {agent}")
                chosen[slot] = np.asarray(actions[agent]).item()
        step = self._task.step([chosen])
        if step.finished:
            self.agents = []
        observations, infos = self._views()
        rewards = dict(zip(self.possible_agents, step.agent_reward[0].tolist(), strict=True))
        for info in infos.values():
            info["team_reward"] = step.reward.item()
            if self._task.spec.has_win:
                info["won"] = bool(step.won)
        terminations, truncations = (dict.fromkeys(infos, bool(end)) for end in (step.terminated, step.truncated))
        return observations, rewards, terminations, truncations, infos

    def state(self) -> Any:
        now = self._task.now
        return (now.final_state if now.finished else now.state)[0].numpy().copy()

    def _pack(self, observation: Any, mask: Any) -> Any:
        return {"observation": observation, "action_mask": mask} if self._task.spec.has_illegal_actions else observation

    def _views(self) -> tuple[ByAgent, ByAgent]:
        """The task has already restarted after a last step, so that step shows the view from before."""
        now = self._task.now
        obs = (now.final_obs if now.finished else now.obs)[0].numpy().copy()
        masks, alive = now.legal[0].numpy().astype(np.int8), now.alive[0].numpy()
        if now.finished:
            masks, alive = np.ones_like(masks), np.asarray(obs.any(-1))
        slots = list(enumerate(self.possible_agents))
        return (
            {agent: self._pack(obs[slot], masks[slot]) for slot, agent in slots},
            {agent: {"alive": bool(alive[slot])} for slot, agent in slots},
        )
