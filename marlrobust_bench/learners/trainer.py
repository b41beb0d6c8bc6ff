"""The one training loop: it counts steps, stops on NaN, saves and resumes.

Training is a list of phases, each one player against one threat. To resume, the caller asks for the same phases
again: a finished one only loads the state that it ended with, so the code between phases sees what it saw before.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from marlrobust_bench.arena.rollout import Arena
from marlrobust_bench.arena.scene import Explorer
from marlrobust_bench.arena.threats import Threat
from marlrobust_bench.compute.files import load_tensors, save_tensors
from marlrobust_bench.compute.graphs import graphed
from marlrobust_bench.compute.random import RandomStream, derive_seed
from marlrobust_bench.compute.records import prefixed, under
from marlrobust_bench.errors import DivergenceError, UsageError
from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.tasks.contract import TaskMaker
from marlrobust_bench.teams.team import Team

CHECKPOINT_SECONDS = 15.0
SLOW_SAVE_SECONDS = 0.5  # a save that takes n times this, as a replay buffer can, comes n times less often


@dataclass
class Trainer:
    make_task: TaskMaker
    seed: int
    checkpoints: Path | None = None
    on_progress: Callable[[int], None] = lambda steps: None
    steps: int = 0
    seconds: float = 0.0
    log: list[dict[str, Any]] = field(default_factory=list)
    _phases: int = 0

    def train(
        self, learner: Learner, team: Team, threat: Threat | None, steps: int, progress: tuple[float, float]
    ) -> int:
        """Run one phase of at most `steps`, over which the learner's schedules move through `progress`."""
        settings, name = learner.settings, type(learner.player).__name__
        updates = steps // settings.steps_per_update
        if updates < 1:
            raise UsageError(
                f"{steps} steps are too few for one update of the {name}, which takes {settings.steps_per_update}; "
                "raise the steps, or lower its envs or length"
            )
        self._phases += 1
        seed, device = derive_seed(self.seed, "phase", self._phases), self.make_task.device
        random = RandomStream(derive_seed(seed, "players"), settings.envs, device)
        arena = Arena(self.make_task(settings.envs, seed), team, threat, random)
        checkpoint = self.checkpoints / f"phase-{self._phases}.safetensors" if self.checkpoints else None
        done, seconds = _resume(checkpoint, learner, arena)

        explorer = Explorer(learner.player, learner.explore)

        def iterate() -> Tensor:
            return learner.update(arena.collect(settings.length, explorer))

        update = graphed(iterate, device) if self.make_task.spec.capturable else iterate
        saved_at, interval = time.monotonic(), CHECKPOINT_SECONDS
        while done < updates:
            learner.schedule(progress[0] + (progress[1] - progress[0]) * done / updates)
            if not update().isfinite():
                raise DivergenceError(
                    f"training the {name} reached NaN after {self.steps + done * settings.steps_per_update} steps; "
                    "no score was written. Try a lower learning rate"
                )
            done += 1
            if done == updates:
                learner.forget_rollouts()
            if done == updates or time.monotonic() - saved_at >= interval:
                paused_at = time.monotonic()
                seconds += paused_at - saved_at
                _save(checkpoint, learner, arena, done, seconds)
                saved_at = time.monotonic()
                interval = CHECKPOINT_SECONDS * max(1, (saved_at - paused_at) / SLOW_SAVE_SECONDS)
            self.on_progress(self.steps + done * settings.steps_per_update)

        spent = updates * settings.steps_per_update
        self.steps, self.seconds = self.steps + spent, self.seconds + seconds
        self.log.append({"trained": name, "steps": spent, "seconds": round(seconds, 2)})
        return spent


def _save(checkpoint: Path | None, learner: Learner, arena: Arena, updates: int, seconds: float) -> None:
    if checkpoint:
        state = prefixed("learner", learner.state()) | prefixed("arena", arena.state())
        save_tensors(checkpoint, state, {"updates": updates, "seconds": seconds})


def _resume(checkpoint: Path | None, learner: Learner, arena: Arena) -> tuple[int, float]:
    if not (checkpoint and checkpoint.exists()):
        return 0, 0.0
    state, description = load_tensors(checkpoint)
    learner.restore(under("learner", state))
    arena.restore(under("arena", state))
    return description["updates"], description["seconds"]
