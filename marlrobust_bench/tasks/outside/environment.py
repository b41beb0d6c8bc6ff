"""One outside environment, in the terms of the task contract."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
MOST_FAILURES = 10  # in a row, in one environment, before a run gives up


class View(NamedTuple):
    obs: Array
    state: Array
    legal: Array
    alive: Array


class Played(NamedTuple):
    view: View
    reward: float
    agent_reward: Array
    terminated: bool
    truncated: bool
    won: bool = False
    discarded: bool = False


class Environment(ABC):
    has_win: ClassVar[bool]
    idle_action: ClassVar[int] = 0
    horizon: int | None
    """Its own step limit, if it tells."""
    engine: str | None = None
    """Known after the first reset."""

    def begin(self, seed: int) -> View:
        """The first reset for a new task, which should owe nothing to earlier ones."""
        return self.reset(seed)

    @abstractmethod
    def reset(self, seed: int) -> View:
        """May be called at any time, also in the middle of an episode."""

    @abstractmethod
    def step(self, actions: Array) -> Played: ...

    @abstractmethod
    def close(self) -> None: ...


def first_legal(view: View) -> Array:
    return np.asarray(view.legal.argmax(-1))
