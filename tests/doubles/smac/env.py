"""StarCraft2Env's interface and its traps, round a toy fight.

Two agents win by attacking three times between them. Stopping does nothing, so a passive team times out.
Agent 1 dies at the second step. `drops` lists the steps since construction at which the connection fails.
"""

from types import SimpleNamespace

import numpy as np

NO_OP, STOP, ATTACK = range(3)
MAPS = {"3m": 5}
games = []


class StarCraft2Env:
    def __init__(self, map_name="8m", seed=None, continuing_episode=False, drops=(), failed_resets=(), installed=True):
        self.episode_limit, self.continuing_episode = MAPS[map_name], continuing_episode
        self.drops, self.installed = drops, installed
        self.launches = self.episodes = self.total_steps = self.max_reward = 0
        self.failed_resets, self.resets, self.force_restarts = failed_resets, 0, 0
        self.closed, self._run_config = False, None
        games.append(self)

    def get_env_info(self):
        return {"n_agents": 2, "n_actions": 3, "obs_shape": 1, "state_shape": 2, "episode_limit": self.episode_limit}

    def reset(self):
        if not self.installed:
            raise RuntimeError("Expected to find StarCraft II installed")
        if self.episodes == 0:
            self.launches += 1
            self.max_reward += 3
            self._run_config = SimpleNamespace(version=SimpleNamespace(game_version="latest", build_version=75689))
        self.resets += 1
        self.force_restarts += self.resets in self.failed_resets
        # After a failed reset the units are lost track of, and the episode ends at its first step.
        self.steps = self.episode_limit - 1 if self.resets in self.failed_resets else 0
        self.enemy_health, self.over = 3, False
        return self.get_obs(), self.get_state()

    def step(self, actions):
        assert not self.over
        assert all(legal[action] for legal, action in zip(self.get_avail_actions(), actions, strict=True))
        self.total_steps += 1
        if self.total_steps in self.drops:
            self.over = True
            return 0, True, {}
        self.steps += 1
        damage = min(list(actions).count(ATTACK), self.enemy_health)
        self.enemy_health -= damage
        info = {"battle_won": self.enemy_health == 0, "dead_allies": int(self.steps >= 2), "dead_enemies": 0}
        self.over = info["battle_won"] or self.steps == self.episode_limit
        if self.over and not info["battle_won"] and self.continuing_episode:
            info["episode_limit"] = True
        self.episodes += self.over
        return 20 * damage / self.max_reward, self.over, info

    def get_avail_actions(self):
        return [[0, 1, 1], [0, 1, 1] if self.steps < 2 else [1, 0, 0]]

    def get_obs(self):
        """One longer than `get_env_info` says, as with obs_timestep_number."""
        return [np.float32([self.enemy_health, self.steps]) * (not legal[NO_OP]) for legal in self.get_avail_actions()]

    def get_state(self):
        return np.float32([self.enemy_health, self.steps])

    def close(self):
        self.closed = True
