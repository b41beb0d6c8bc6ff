"""The one rollout, for training, attacking and scoring."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.arena.scene import EpisodeMemory, Explorer, Scene, Turn
from marlrobust_bench.arena.threats import Threat
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.compute.records import map_tensors, prefixed, stack, under
from marlrobust_bench.errors import UsageError
from marlrobust_bench.tasks.contract import Step, Task
from marlrobust_bench.teams.channel import Speech, Tampering
from marlrobust_bench.teams.policies import Categorical
from marlrobust_bench.teams.team import Decision, Team, TeamInputs


class Moment(NamedTuple):
    """One step, as it was played."""

    before: Step
    decision: Decision
    actions: Tensor
    turn: Turn | None
    after: Step


class Rollout(NamedTuple):
    """What a learner gets. Every tensor is [time, env, ...]."""

    turn: Turn
    before: Step
    after: Step


class Arena:
    """A team, perhaps under a threat, playing a batch of environments."""

    def __init__(self, task: Task, team: Team, threat: Threat | None, random: RandomStream) -> None:
        self.task, self.team, self.threat, self.random = task, team, threat, random
        self.memory = EpisodeMemory(task.envs, task.device)

    @torch.no_grad()
    def play(self, now: Step, explorer: Explorer | None = None) -> Moment:
        """Play one step from `now`, a snapshot of the task."""
        team, scene = self.team, Scene(now, self.team, self.random, self.memory, explorer)
        stored = self.memory("team", team.units, team.memory_size)
        carried = self.memory("carried", team.units, dtype=torch.bool)
        memory, remembers = stored * carried.float()[..., None], carried.clone()

        def tamper(features: Tensor, speech: Speech | None) -> Tampering:
            scene.features, scene.speech = features, speech
            return self.threat.tamper(scene) if self.threat else Tampering()

        decision = team.step(now.obs, now.alive, memory, tamper)
        gates = decision.speech.gates if decision.speech else None
        inputs = TeamInputs(now.obs, now.alive, now.legal, memory, remembers, gates, decision.tampering)
        actions = scene.act(team, Categorical(decision.preferences, now.legal), inputs, now.alive)

        self.task.advance(actions)
        after = self.task.snapshot()
        stored.copy_(decision.memory)
        carried.copy_(now.alive & ~after.departed)
        self.memory.wipe(after.finished)
        return Moment(now, decision, actions, scene.turn, after)

    def collect(self, length: int, explorer: Explorer) -> Rollout:
        steps, turns = [self.task.snapshot()], []
        for _ in range(length):
            moment = self.play(steps[-1], explorer)
            if moment.turn is None:
                raise UsageError(f"the {type(explorer.player).__name__} being trained never acts under this threat")
            steps.append(moment.after)
            turns.append(moment.turn)
        both = stack(steps)
        return Rollout(stack(turns), map_tensors(lambda t: t[:-1], both), map_tensors(lambda t: t[1:], both))

    def state(self) -> dict[str, Tensor]:
        return {
            **prefixed("task", self.task.tensors()),
            **prefixed("memory", self.memory.tensors),
            "random": self.random.counters,
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for name, saved in under("memory", state).items():
            self.memory(name, *saved.shape[1:], dtype=saved.dtype).copy_(saved)
        self.random.counters.copy_(state["random"])
        self.task.restore(under("task", state))
        self.memory.wipe(self.task.now.clock == 0)  # an outside task may have had to begin anew
