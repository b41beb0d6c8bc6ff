"""StarCraft II through SMAC's StarCraft2Env. Its own PettingZoo wrapper loses who won, so it is not used."""

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from marlrobust_bench.catalog.outside import INSTALL_SMAC
from marlrobust_bench.errors import BenchError, UsageError
from marlrobust_bench.tasks.outside.environment import MOST_FAILURES, Array, Environment, Played, View, first_legal


def _game_class() -> Any:
    try:
        return importlib.import_module("smac.env").StarCraft2Env
    except (ImportError, AttributeError, TypeError) as error:
        missing = getattr(error, "name", None) or ""
        if isinstance(error, AttributeError) or missing.partition(".")[0] in ("smac", "ConfigSpace"):
            raise UsageError(
                f"the installed 'smac' is PyPI's unrelated AutoML package; pip uninstall smac, then {INSTALL_SMAC}"
            ) from None
        raise UsageError(
            f"SMAC cannot be imported ({str(error).splitlines()[0]}); it needs pysc2 and protobuf<3.21: {INSTALL_SMAC}"
        ) from None


class SmacEnvironment(Environment):
    """The game takes a seed only when it is launched, so single episodes cannot be chosen or repeated."""

    has_win = True
    idle_action = 1  # stop
    _view: View

    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self._name, self._options = name, options
        self._game: Any = None
        self._has_finished = self._playing = False

    def reset(self, seed: int) -> View:
        # Until one episode has ended, each reset launches a further game and silently shrinks every reward.
        while self._playing and not self._has_finished:
            self.step(first_legal(self._view))
        for _ in range(MOST_FAILURES):
            restarts = getattr(self._game, "force_restarts", 0) if self._has_finished else 0
            if self._has_finished:
                self._game.reset()
            else:
                self._launch(seed)
            # After a drop during a reset, SMAC has lost track of the units, and the next step would be a defeat.
            if getattr(self._game, "force_restarts", 0) == restarts:
                self._playing, self._view = True, self._look()
                return self._view
        raise BenchError(f"the game's connection dropped in {MOST_FAILURES} resets in a row; check that it runs")

    def _launch(self, seed: int) -> None:
        self.close()
        game_class, options = _game_class(), dict(self._options)
        if "difficulty" in options:
            options["difficulty"] = str(options["difficulty"])
        try:
            # Only a continuing episode tells a timeout from a defeat.
            self._game = game_class(**options, map_name=self._name, seed=seed, continuing_episode=True)
        except KeyError:
            raise UsageError(f"SMAC has no map {self._name!r}; 'python -m smac.bin.map_list' shows its maps") from None
        except TypeError as error:
            raise UsageError(f"cannot make smac:{self._name} with task.options={options}: {error}") from None
        try:
            self._game.reset()
        except Exception as error:  # pysc2 has a dozen kinds
            raise UsageError(
                f"StarCraft II did not start ({error}); set SC2PATH to the game's folder, with SMAC_Maps in its Maps"
            ) from None
        self.horizon = self._game.get_env_info()["episode_limit"]
        version = getattr(getattr(self._game, "_run_config", None), "version", None)
        self.engine = f"StarCraft II build {getattr(version, 'build_version', 'unknown')}"  # its name is often "latest"

    def step(self, actions: Array) -> Played:
        reward, over, info = self._game.step(actions.tolist())
        shared = np.full(len(actions), reward, np.float32)
        self._playing = not over
        if over and not info:  # the connection dropped, and SMAC relaunched the game
            return Played(self._view, 0.0, shared, terminated=False, truncated=True, discarded=True)
        self._has_finished |= bool(over)
        self._view, truncated = self._look(), bool(info.get("episode_limit"))
        return Played(self._view, reward, shared, over and not truncated, truncated, bool(info.get("battle_won")))

    def _look(self) -> View:
        """Sizes come from the arrays, since SMAC's own can be one short. Only the dead may choose no-op."""
        legal = np.array(self._game.get_avail_actions(), bool)
        obs, state = np.array(self._game.get_obs(), np.float32), np.array(self._game.get_state(), np.float32)
        return View(obs, state, legal, ~legal[:, 0])

    def close(self) -> None:
        if self._game is not None:
            self._game.close()
            self._game = None
