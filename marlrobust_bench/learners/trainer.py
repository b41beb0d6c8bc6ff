"""The one training loop: it counts steps, stops on NaN, saves and resumes.

Training is a list of phases, each under one threat. To resume, the caller asks for the same phases
again: a finished one only loads the state that it ended with, so the code between phases sees what it saw before.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.arena.rollout import Arena
from marlrobust_bench.arena.threats import Threat
from marlrobust_bench.compute.files import load_tensors, save_tensors
from marlrobust_bench.compute.graphs import graphed
from marlrobust_bench.compute.random import RandomStream, derive_seed
from marlrobust_bench.compute.records import prefixed, under
from marlrobust_bench.errors import DivergenceError, UsageError
from marlrobust_bench.learners.curve import Curve
from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.student import Observer
from marlrobust_bench.tasks.contract import TaskMaker
from marlrobust_bench.teams.team import Team

CHECKPOINT_SECONDS = 15.0
SLOW_SAVE_SECONDS = 0.5  # a save that takes n times this, as a replay buffer can, comes n times less often


class Lesson(NamedTuple):
    """Who learns in a phase, and the stretch of its schedules that the phase covers."""

    observer: Observer
    start: float
    end: float


@dataclass
class Trainer:
    make_task: TaskMaker
    seed: int
    checkpoints: Path | None = None
    on_progress: Callable[[int], None] = lambda steps: None
    snapshot_every: int | None = None
    snapshots: dict[str, Tensor] = field(default_factory=dict)
    """The team's weights along the way, each under the steps taken so far."""
    curve: Curve | None = None
    steps: int = 0
    seconds: float = 0.0
    log: list[dict[str, Any]] = field(default_factory=list)
    _phases: int = 0

    def train(
        self,
        learner: Learner,
        team: Team,
        threat: Threat | None,
        steps: int,
        progress: tuple[float, float],
        beside: Sequence[Lesson] = (),
    ) -> int:
        """Run one phase of at most `steps`, over which the learner's schedules move through `progress`.

        Those `beside` it learn from the same steps: a learner from its own player's turns, others from this one's.
        """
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
        lessons = [*(Lesson(each, *progress) for each in (learner, *learner.tutors)), *beside]
        observers = [lesson.observer for lesson in lessons]
        explorers = {each.player: each.explore for each in observers if isinstance(each, Learner)}
        done, seconds = self._resume(checkpoint, observers, arena)

        def iterate() -> Tensor:
            rollouts = arena.collect(settings.length, explorers)
            players = (each.player if isinstance(each, Learner) else learner.player for each in observers)
            losses = [each.update(rollouts[player]) for each, player in zip(observers, players, strict=True)]
            return torch.cat([torch.stack(losses), Curve.tally(rollouts[learner.player].after)])

        update = graphed(iterate, device) if arena.capturable else iterate
        saved_at, interval = time.monotonic(), CHECKPOINT_SECONDS
        while done < updates:
            for observer, start, end in lessons:
                observer.schedule(start + (end - start) * done / updates)
            figures = update().tolist()
            if not all(map(math.isfinite, figures)):
                raise DivergenceError(
                    f"training the {name} reached NaN after {self.steps + done * settings.steps_per_update} steps; "
                    "no score was written. Try a lower learning rate"
                )
            done += 1
            reached = self.steps + done * settings.steps_per_update
            self._snapshot(team, reached, settings.steps_per_update)
            if self.curve and team in explorers:
                self.curve.add(figures[len(observers) :], reached, self.make_task.spec)
            for observer in observers if done == updates else ():
                observer.forget_rollouts()
            if done == updates or time.monotonic() - saved_at >= interval:
                paused_at = time.monotonic()
                seconds += paused_at - saved_at
                self._save(checkpoint, observers, arena, done, seconds)
                saved_at = time.monotonic()
                interval = CHECKPOINT_SECONDS * max(1, (saved_at - paused_at) / SLOW_SAVE_SECONDS)
            self.on_progress(reached)

        spent = updates * settings.steps_per_update
        self.steps, self.seconds = self.steps + spent, self.seconds + seconds
        self.log.append({"trained": name, "steps": spent, "seconds": round(seconds, 2)})
        return spent

    def _snapshot(self, team: Team, steps: int, just_taken: int) -> None:
        if self.snapshot_every and steps % self.snapshot_every < just_taken:
            self.snapshots |= prefixed(str(steps), {name: t.clone() for name, t in team.state_dict().items()})

    def _save(self, path: Path | None, observers: list[Observer], arena: Arena, updates: int, seconds: float) -> None:
        if path:
            state = prefixed("arena", arena.state()) | prefixed("snapshots", self.snapshots)
            for index, observer in enumerate(observers):
                state |= prefixed(str(index), observer.state())
            curve = self.curve and self.curve.model_dump()
            save_tensors(path, state, {"updates": updates, "seconds": seconds, "curve": curve})

    def _resume(self, path: Path | None, observers: list[Observer], arena: Arena) -> tuple[int, float]:
        if not (path and path.exists()):
            return 0, 0.0
        state, description = load_tensors(path)
        for index, observer in enumerate(observers):
            observer.restore(under(str(index), state))
        arena.restore(under("arena", state))
        self.snapshots = under("snapshots", state)
        self.curve = description["curve"] and Curve(**description["curve"])
        return description["updates"], description["seconds"]
