"""A team: one network that all agents share. Its step is three pure functions, `encode`, `speak` and `decide`."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from marlrobust_bench.compute.records import map_tensors
from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.channel import Inbox, Speech, Tampering, deliver
from marlrobust_bench.teams.guard import Guard, Guarding, Verdict
from marlrobust_bench.teams.insight import Insight
from marlrobust_bench.teams.oracle import Told
from marlrobust_bench.teams.player import Player, Replay, linear
from marlrobust_bench.teams.policies import Categorical
from marlrobust_bench.teams.recurrence import unroll


class TeamInputs(NamedTuple):
    """All that the team's step depended on."""

    obs: Tensor
    alive: Tensor
    loyal: Tensor
    """Alive and no traitor. Only losses may read it."""
    legal: Tensor
    memory: Tensor
    """The agents' own, before the step. A replay starts from its chunk's first."""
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
    verdict: Verdict


Tamper = Callable[[Tensor, Speech | None], Tampering]
"""From the agents' features and their honest speech."""
GUARDED = Guarding()


class Team(Player):
    """With a `heard_size` of 0, memory holds an agent's own history only, and a forgery cannot outlast its step."""

    message_size = 0
    capturable: ClassVar[bool] = True
    """Whether its step never makes the host wait, and so can be part of a CUDA graph."""
    asks: ClassVar[bool] = False
    """Whether gates are the receivers' requests, which no sender can open."""
    taught_apart: ClassVar[tuple[str, ...]] = ("insight", "guard")
    """The parts that the team's own learner leaves alone."""

    def __init__(
        self, spec: TaskSpec, settings: TeamSettings, insight: Insight | None = None, heard_size: int = 0
    ) -> None:
        super().__init__()
        self.units, self.insight, self.context_size = spec.agents, insight, insight.context_size if insight else 0
        self.guard: Guard | None = None
        self.feature_size, self.heard_size = settings.hidden, heard_size
        self._memory_parts = [
            heard_size + settings.hidden,
            *((insight.size, insight.memory_size) if insight else (0, 0)),
        ]
        self.memory_size = sum(self._memory_parts)
        told = insight.size if insight and insight.shown else 0
        self.embed = nn.Sequential(linear(spec.obs_size + told, settings.hidden), nn.ReLU())
        self.recur = nn.GRUCell(heard_size + settings.hidden, settings.hidden)
        for weight in (self.recur.weight_ih, self.recur.weight_hh):
            nn.init.orthogonal_(weight)
        self.norm = nn.LayerNorm(settings.hidden)

    def encode(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Each agent's features and next memory, from its own observation and memory."""
        own, codes = memory, None
        if self.insight:
            own, _, history = self.memory_parts(memory)
            codes, history = self.insight(obs, history)
        own = self._recur(self._embedded(obs, codes), own)
        features = self.features_of(own[..., self.heard_size :], obs)
        return features, own if codes is None else torch.cat([own, codes, history], -1)

    def encode_as(self, slots: Tensor, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """What the agents in `slots` would make of these observations. Built-in agents are all alike."""
        return self.encode(obs, memory)

    def _embedded(self, obs: Tensor, codes: Tensor | None) -> Tensor:
        if codes is not None and self.insight and self.insight.shown:
            obs = torch.cat([obs, codes], -1)
        embedded: Tensor = self.embed(obs)
        return embedded

    def _recur(self, embedded: Tensor, memory: Tensor) -> Tensor:
        state: Tensor = self.recur(embedded.flatten(0, -2), memory.flatten(0, -2))
        return state.view(memory.shape)

    def _remember(self, memory: Tensor, verdict: Verdict) -> Tensor:
        return memory

    def features_of(self, state: Tensor, obs: Tensor) -> Tensor:
        """From the GRU's state and the observation."""
        features: Tensor = self.norm(state)
        return features

    def memory_parts(self, memory: Tensor) -> tuple[Tensor, ...]:
        """What was last heard with the GRU's state, the insight's latest codes, and the insight's own memory."""
        return memory.split_with_sizes(self._memory_parts, -1)

    def rewarded_parameters(self) -> list[nn.Parameter]:
        return [weight for name, weight in self.named_parameters() if name.partition(".")[0] not in self.taught_apart]

    def gate_parameters(self) -> list[nn.Parameter]:
        """Those that only decide which links are used."""
        return []

    def message(self, features: Tensor) -> Tensor:
        """What an agent with these features says."""
        raise NotImplementedError(f"{type(self).__name__} sends no messages")

    def gates(self, features: Tensor) -> Tensor:
        """The links that the agents want to use, [..., receiver, sender]."""
        return features.new_ones(*features.shape[:-1], self.units, dtype=torch.bool)

    def soften_gates(self, features: Tensor, inbox: Inbox) -> Inbox:
        """The same inbox, but with gradients through its gates."""
        return inbox

    def speak(self, features: Tensor) -> Speech | None:
        """Every agent's message and gates; None from a silent team."""
        return Speech(self.message(features), self.gates(features), self.asks) if self.message_size else None

    def weigh(self, features: Tensor, messages: Tensor, links: Tensor) -> Verdict:
        """A verdict, [..., agent, subset, ...], for each subset of senders in `links`, [..., agent, subset, sender]."""
        raise NotImplementedError(f"{type(self).__name__} gets no messages")

    def decide(
        self, features: Tensor, inbox: Inbox | None, guarding: Guarding | None = None, soft: bool = False
    ) -> Verdict:
        """The guard takes part unless `guarding` is None; with `soft`, its stand-in does."""
        assert inbox is not None
        if self.guard and guarding:
            verdict: Verdict = self.guard(partial(self.weigh, features), features, inbox, guarding, soft)
            return verdict
        verdict = self.weigh(features, inbox.messages, inbox.open[..., None, :].float())
        return map_tensors(lambda tensor: tensor.squeeze(-2), verdict)

    @property
    def oracle(self) -> bool:
        """Whether it is told who is compromised. Such a team is a control, and is never ranked."""
        return isinstance(self.insight, Told)

    @property
    def guarding_in_training(self) -> Guarding | None:
        return GUARDED if self.guard and self.guard.acts_in_training else None

    def certifies(self, forgers: int | None) -> bool:
        """A message that is remembered taints every subset at later steps, so no vote can vouch for such a team."""
        return self.guard is not None and forgers is not None and not self.heard_size and self.guard.certifies(forgers)

    def own_loss(
        self, inputs: TeamInputs, features: Tensor, inbox: Inbox, preferences: Tensor, action: Tensor
    ) -> Tensor | float:
        """What its way of talking adds to the learner's loss."""
        return 0.0

    def step(
        self,
        obs: Tensor,
        alive: Tensor,
        memory: Tensor,
        tamper: Tamper | None = None,
        guarding: Guarding | None = GUARDED,
    ) -> Decision:
        """One step of every agent. `memory` is [env, agent, memory_size], and zero for an agent that has just begun."""
        features, memory = self.encode(obs, memory)
        speech = self.speak(features)
        tampering = tamper(features, speech) if tamper else Tampering()
        inbox = deliver(speech, alive, tampering) if speech else None
        verdict = self.decide(features, inbox, guarding)
        return Decision(verdict.preferences, self._remember(memory, verdict), speech, tampering, inbox, verdict)

    def replay(self, inputs: TeamInputs) -> Replay:
        states = unroll(self.recur, self._embedded(inputs.obs, inputs.codes), inputs.memory[0], inputs.remembers)
        features = self.features_of(states, inputs.obs)
        inbox = self._replayed_inbox(features, inputs)
        preferences = self.decide(features, inbox, self.guarding_in_training).preferences
        policy = Categorical(preferences, inputs.legal)
        return Replay(policy, partial(self.own_loss, inputs, features, inbox, preferences)) if inbox else Replay(policy)

    def _replayed_inbox(self, features: Tensor, inputs: TeamInputs) -> Inbox | None:
        if inputs.gates is None:
            return None
        return deliver(Speech(self.message(features), inputs.gates, self.asks), inputs.alive, inputs.tampering)
