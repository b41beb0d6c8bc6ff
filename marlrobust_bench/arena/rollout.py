"""The one rollout, for training, attacking and scoring."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.arena.scene import EpisodeMemory, Explorers, Scene, Turn
from marlrobust_bench.arena.threats import Takeover, Threat
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.compute.records import map_tensors, prefixed, stack, under
from marlrobust_bench.errors import UsageError
from marlrobust_bench.tasks.contract import Step, Task
from marlrobust_bench.teams.channel import Speech, Tampering
from marlrobust_bench.teams.guard import Guarding
from marlrobust_bench.teams.oracle import ignoring_forgers
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.policies import Categorical
from marlrobust_bench.teams.team import Decision, Team, TeamInputs


class Moment(NamedTuple):
    """One step, as it was played."""

    before: Step
    decision: Decision
    takeover: Takeover | None
    actions: Tensor
    """As executed."""
    turns: dict[Player, Turn]
    after: Step


class Rollout(NamedTuple):
    """What a learner gets. Every tensor is [time, env, ...]."""

    turn: Turn
    before: Step
    after: Step
    takeover: Takeover | None


class Arena:
    """A team, perhaps under a threat, playing a batch of environments."""

    def __init__(self, task: Task, team: Team, threat: Threat | None, random: RandomStream) -> None:
        self.task, self.team, self.threat, self.random = task, team, threat, random
        self.memory = EpisodeMemory(task.envs, task.device)
        self._lots = random.fork()  # apart, so that teams with and without a guard meet the same attackers

    @property
    def capturable(self) -> bool:
        """Whether a step can be part of a CUDA graph."""
        attack = getattr(self.threat, "attack", None)
        return self.task.spec.capturable and self.team.capturable and getattr(attack, "capturable", True)

    def _draw_lots(self) -> Tensor | None:
        guard = self.team.guard
        if not (guard and guard.lots):
            return None
        lots = self._lots.uniform(guard.lots)
        return self.memory.keep("lots", lots) if guard.lots_last_an_episode else lots

    @torch.no_grad()
    def play(self, now: Step, explorers: Explorers | None = None) -> Moment:
        """Play one step from `now`, a snapshot of the task."""
        team, threat = self.team, self.threat or Threat()
        stored = self.memory("team", team.units, team.memory_size)
        carried = self.memory("carried", team.units, dtype=torch.bool)
        memory, remembers = stored * carried.float()[..., None], carried.clone()
        guarding = Guarding(now.legal, self._draw_lots())
        scene = Scene(now, self.task.spec, team, guarding, memory, remembers, self.random, self.memory, explorers or {})
        obs = threat.deceive(scene)

        def tamper(features: Tensor, speech: Speech | None) -> Tampering:
            scene.features, scene.speech = features, speech
            return ignoring_forgers(threat.tamper(scene)) if team.oracle else threat.tamper(scene)

        unguarded = (team in scene.explorers and team.guarding_in_training is None) or threat.replaces_guard
        decision = team.step(obs, now.alive, memory, tamper, None if unguarded else guarding)
        gates = decision.speech.gates if decision.speech else None
        takeover = threat.take_over(scene, decision.preferences)
        loyal, codes, context = now.alive & ~takeover.traitors if takeover else now.alive, None, None
        if team.insight and team in scene.explorers:
            codes = team.memory_parts(decision.memory)[1]
            context = team.insight.context(codes, loyal)
        own = team.memory_parts(memory)[0]
        inputs = TeamInputs(obs, now.alive, loyal, now.legal, own, codes, remembers, gates, decision.tampering)
        # The team learns from the action that it intended, so a forced action is part of its environment.
        actions = scene.act(team, Categorical(decision.preferences, now.legal), inputs, loyal, context)
        if takeover:
            actions = takeover.actions.where(takeover.seized, actions)

        self.task.advance(actions)
        after = self.task.snapshot()
        stored.copy_(decision.memory)
        if takeover and team.oracle:
            team.memory_parts(stored)[2].copy_(takeover.traitors[:, None])
        carried.copy_(now.alive & ~after.departed)
        self.memory.wipe(after.finished)
        return Moment(now, decision, takeover, actions, scene.turns, after)

    def collect(self, length: int, explorers: Explorers) -> dict[Player, Rollout]:
        """The same steps, with each explorer's own turns."""
        steps, turns, takeovers = [self.task.snapshot()], [], []
        for _ in range(length):
            moment = self.play(steps[-1], explorers)
            for player in explorers.keys() - moment.turns.keys():
                raise UsageError(f"the {type(player).__name__} being trained never acts under this threat")
            steps.append(moment.after)
            turns.append(moment.turns)
            takeovers.append(moment.takeover)
        both = stack(steps)
        shared = map_tensors(lambda t: t[:-1], both), map_tensors(lambda t: t[1:], both), stack(takeovers)
        return {player: Rollout(stack([turn[player] for turn in turns]), *shared) for player in explorers}

    def state(self) -> dict[str, Tensor]:
        return {
            **prefixed("task", self.task.tensors()),
            **prefixed("memory", self.memory.tensors),
            "random": self.random.counters,
            "lots": self._lots.counters,
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for name, saved in under("memory", state).items():
            self.memory(name, *saved.shape[1:], dtype=saved.dtype).copy_(saved)
        self.random.counters.copy_(state["random"])
        self._lots.counters.copy_(state["lots"])
        self.task.restore(under("task", state))
        self.memory.wipe(self.task.now.clock == 0)  # an outside task may have had to begin anew
