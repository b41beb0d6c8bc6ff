"""A team: one network that all agents share. Its step is three pure functions, `encode`, `speak` and `decide`."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.channel import Inbox, Speech, Tampering, deliver
from marlrobust_bench.teams.insight import Insight
from marlrobust_bench.teams.player import Player, Replay, linear
from marlrobust_bench.teams.policies import Categorical


class TeamInputs(NamedTuple):
    """All that the team's step depended on."""

    obs: Tensor
    alive: Tensor
    legal: Tensor
    memory: Tensor
    """The GRU's, before the step. A replay starts from its chunk's first."""
    codes: Tensor | None
    """Its insight's, as they fell in the rollout: the insight's own learner moves between updates."""
    remembers: Tensor
    """[..., agent], bool: false at the first step of an episode or of an agent."""
    gates: Tensor | None
    """As they fell in the rollout: a threshold would jump when the weights move."""
    tampering: Tampering


class Decision(NamedTuple):
    preferences: Tensor
    """[env, agent, action]"""
    memory: Tensor
    speech: Speech | None
    tampering: Tampering
    inbox: Inbox | None


Tamper = Callable[[Tensor, Speech | None], Tampering]
"""From the agents' features and their honest speech."""


class Team(Player):
    """Memory holds an agent's own history only, so a forged message cannot outlast its step."""

    message_size = 0

    def __init__(self, spec: TaskSpec, settings: TeamSettings, insight: Insight | None = None) -> None:
        super().__init__()
        self.units, self.insight, self.context_size = spec.agents, insight, insight.context_size if insight else 0
        self._memory_parts = [settings.hidden, *((insight.size, insight.memory_size) if insight else (0, 0))]
        self.memory_size = sum(self._memory_parts)
        told = insight.size if insight and insight.shown else 0
        self.embed = nn.Sequential(linear(spec.obs_size + told, settings.hidden), nn.ReLU())
        self.recur = nn.GRUCell(settings.hidden, settings.hidden)
        for weight in (self.recur.weight_ih, self.recur.weight_hh):
            nn.init.orthogonal_(weight)
        self.norm = nn.LayerNorm(settings.hidden)

    def encode(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Each agent's features and next memory, from its own observation and memory."""
        if self.insight is None:
            return self._recur(obs, None, memory)
        own, _, history = self.memory_parts(memory)
        codes, history = self.insight(obs, history)
        features, own = self._recur(obs, codes, own)
        return features, torch.cat([own, codes, history], -1)

    def _recur(self, obs: Tensor, codes: Tensor | None, memory: Tensor) -> tuple[Tensor, Tensor]:
        if codes is not None and self.insight and self.insight.shown:
            obs = torch.cat([obs, codes], -1)
        memory = self.recur(self.embed(obs).flatten(0, -2), memory.flatten(0, -2)).view(memory.shape)
        return self.norm(memory), memory

    def memory_parts(self, memory: Tensor) -> tuple[Tensor, ...]:
        """The GRU's memory, the insight's latest codes, and the insight's own memory."""
        return memory.split_with_sizes(self._memory_parts, -1)

    def rewarded_parameters(self) -> list[nn.Parameter]:
        return [weight for name, weight in self.named_parameters() if not name.startswith("insight.")]

    def message(self, features: Tensor) -> Tensor:
        """What an agent with these features says."""
        raise NotImplementedError(f"{type(self).__name__} sends no messages")

    def speak(self, features: Tensor) -> Speech | None:
        """Every agent's message and gates; None from a silent team."""
        return None

    @abstractmethod
    def decide(self, features: Tensor, inbox: Inbox | None) -> Tensor:
        """Preferences over actions, [..., agent, action]."""

    def speech_loss(self, features: Tensor, inbox: Inbox) -> Tensor | float:
        """The loss of whatever part of speaking does not learn from reward."""
        return 0.0

    def step(self, obs: Tensor, alive: Tensor, memory: Tensor, tamper: Tamper | None = None) -> Decision:
        """One step of every agent. `memory` is [env, agent, memory_size], and zero for an agent that has just begun."""
        features, memory = self.encode(obs, memory)
        speech = self.speak(features)
        tampering = tamper(features, speech) if tamper else Tampering()
        inbox = deliver(speech, alive, tampering) if speech else None
        return Decision(self.decide(features, inbox), memory, speech, tampering, inbox)

    def replay(self, inputs: TeamInputs) -> Replay:
        memory, history = inputs.memory[0], []
        for time, (obs, remembers) in enumerate(zip(inputs.obs, inputs.remembers[..., None], strict=True)):
            encoded, memory = self._recur(obs, None if inputs.codes is None else inputs.codes[time], memory * remembers)
            history.append(encoded)
        features = torch.stack(history)
        if inputs.gates is None:
            return Replay(Categorical(self.decide(features, None), inputs.legal))
        inbox = deliver(Speech(self.message(features), inputs.gates), inputs.alive, inputs.tampering)
        return Replay(Categorical(self.decide(features, inbox), inputs.legal), self.speech_loss(features, inbox))
