"""TarMAC (Das et al., ICML 2019): everyone broadcasts a key and a value, and each receiver attends to them."""

from operator import itemgetter

import torch
from torch import Tensor
from torch.nn import functional

from marlrobust_bench.compute.records import map_tensors
from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.channel import pool
from marlrobust_bench.teams.guard import Verdict
from marlrobust_bench.teams.insight import Insight
from marlrobust_bench.teams.player import Replay, linear
from marlrobust_bench.teams.policies import ILLEGAL, Categorical
from marlrobust_bench.teams.team import Team, TeamInputs


def attention(queries: Tensor, keys: Tensor, links: Tensor) -> Tensor:
    """Eq. 2's weights, [..., receiver, subset, sender]. They sum to 1 over the open links, or to 0 if none is."""
    shared = keys.shape[-3] == 1
    scores = queries @ keys[..., 0, :, :].mT if shared else (keys * queries[..., None, :]).sum(-1)
    # A link that is only partly open must also take less attention from the others.
    scores = ((scores / keys.shape[-1] ** 0.5)[..., None, :] + links.clamp(min=1e-30).log()).where(links > 0, ILLEGAL)
    return torch.softmax(scores.movedim(-1, 0), 0).movedim(0, -1) * links  # quicker than over a short last axis


class TarmacTeam(Team):
    """What an agent hears moves its action at once (Eq. 4), and enters its GRU with the next observation."""

    def __init__(self, spec: TaskSpec, settings: TeamSettings, insight: Insight | None = None) -> None:
        super().__init__(spec, settings, insight, heard_size=settings.message_size)
        self.key_size, self.message_size = settings.key_size, settings.key_size + settings.message_size
        self.voice = linear(settings.hidden, self.message_size, gain=1)
        self.query = linear(settings.hidden, settings.key_size, gain=1)
        self.from_features = linear(settings.hidden, settings.hidden, gain=1)
        self.from_heard = linear(settings.message_size, settings.hidden, gain=1, bias=False)
        self.head = linear(settings.hidden, spec.actions, gain=0.01)

    def _recur(self, embedded: Tensor, memory: Tensor) -> Tensor:
        heard, state = memory.tensor_split([self.heard_size], -1)
        return functional.pad(super()._recur(torch.cat([heard, embedded], -1), state), (self.heard_size, 0))

    def _remember(self, memory: Tensor, verdict: Verdict) -> Tensor:
        assert verdict.heard is not None
        return torch.cat([verdict.heard, memory[..., self.heard_size :]], -1)

    def replay(self, inputs: TeamInputs) -> Replay:
        """Step by step, because each step's state needs the messages of the one before."""
        memory, preferences = inputs.memory[0], []
        for time, embedded in enumerate(self._embedded(inputs.obs, inputs.codes)):
            now = map_tensors(itemgetter(time), inputs)
            memory = self._recur(embedded, memory * now.remembers[..., None])
            features = self.features_of(memory[..., self.heard_size :], now.obs)
            verdict = self.decide(features, self._replayed_inbox(features, now), self.guarding_in_training)
            memory = self._remember(memory, verdict)
            preferences.append(verdict.preferences)
        return Replay(Categorical(torch.stack(preferences), inputs.legal))

    def message(self, features: Tensor) -> Tensor:
        """Eq. 1: the key, then the value."""
        return torch.tanh(self.voice(features))

    def weigh(self, features: Tensor, messages: Tensor, links: Tensor) -> Verdict:
        keys, values = messages.tensor_split([self.key_size], -1)
        heard = pool(attention(self.query(features), keys, links), values)  # Eq. 3
        return Verdict(
            self.head(torch.tanh(self.from_features(features)[..., None, :] + self.from_heard(heard))), heard
        )
