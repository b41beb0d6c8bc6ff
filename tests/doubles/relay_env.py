"""A small PettingZoo environment with every awkward feature: unlike agents, masks, and an agent that leaves early.

Each agent sees a number, and all are paid for every agent that repeats its own. An `untidy` one never
removes an agent, and carries state across a seeded reset.
"""

import time

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Relay(ParallelEnv):
    def __init__(self, seconds=0.0, endless=False, untidy=False, fails_at=None):
        self.metadata, self.possible_agents, self.max_cycles = {}, ["scout", "runner"], 6
        self.untidy, self.resets = untidy, 0
        self.seconds, self.endless, self.fails_at = seconds, endless, fails_at

    def observation_space(self, agent):
        if agent == "scout":
            return spaces.Discrete(2)
        return spaces.Dict({"observation": spaces.Box(0, 1, (3,)), "action_mask": spaces.MultiBinary(3)})

    def action_space(self, agent):
        return spaces.Discrete(2, start=5) if agent == "scout" else spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.resets += self.untidy
        self.random, self.agents, self.clock = np.random.default_rng(seed + self.resets), list(self.possible_agents), 0
        return self._observe(), {agent: {} for agent in self.agents}

    def _observe(self):
        self.cues = {"scout": self.random.integers(2), "runner": self.random.integers(3)}
        self.mask = np.int8(np.arange(3) != (self.cues["runner"] + 1) % 3)
        runner = {"observation": np.eye(3, dtype=np.float32)[self.cues["runner"]], "action_mask": self.mask}
        return {agent: runner if agent == "runner" else self.cues[agent] for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        assert self.mask[actions["runner"]]
        assert actions.get("scout", 5) in (5, 6)
        time.sleep(self.seconds)
        self.clock += 1
        if self.clock == self.fails_at:
            raise ZeroDivisionError("the relay broke")
        right = sum(action % 5 == self.cues[agent] for agent, action in actions.items())
        observations = self._observe()
        left = {agent: agent == "scout" and self.clock >= 3 for agent in actions}
        late = dict.fromkeys(actions, self.clock == self.max_cycles and not self.endless)
        self.agents = [agent for agent in actions if self.untidy or not (left[agent] or late[agent])]
        return observations, dict.fromkeys(actions, float(right)), left, late, {agent: {} for agent in actions}


parallel_env = Relay
