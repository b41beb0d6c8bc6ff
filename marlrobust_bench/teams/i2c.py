"""I2C (Ding et al., NeurIPS 2020): an agent asks a teammate for its observation only when its prior says so.

The prior's labels are made in `learners/influence.py`.
"""

import torch
from torch import Tensor, nn

from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.channel import Inbox, pool
from marlrobust_bench.teams.gated import GatedTeam
from marlrobust_bench.teams.guard import Verdict
from marlrobust_bench.teams.influence import JointActionCritic, correlation_loss
from marlrobust_bench.teams.insight import Insight
from marlrobust_bench.teams.player import linear, masked_mean
from marlrobust_bench.teams.policies import Categorical
from marlrobust_bench.teams.team import TeamInputs

REGULARISED_ENVS = 16  # of each minibatch: each costs the critic a pass for every agent and action


class I2cTeam(GatedTeam):
    """An agent's features end with its observation."""

    asks = True
    taught_apart = (*GatedTeam.taught_apart, "prior", "critic")

    def __init__(self, spec: TaskSpec, settings: TeamSettings, insight: Insight | None = None) -> None:
        super().__init__(spec, settings, insight, settings.influence.confidence)
        hidden, self.message_size = settings.hidden, spec.obs_size
        self.feature_size += spec.obs_size
        self.prior = nn.Sequential(
            linear(spec.obs_size, hidden),
            nn.ReLU(),
            linear(hidden, hidden),
            nn.ReLU(),
            linear(hidden, spec.agents, 0.01),
        )
        self.critic = JointActionCritic(spec.obs_size, spec.actions, settings.influence.hidden)
        self.reader = nn.Sequential(linear(spec.obs_size, hidden), nn.ReLU())
        self.from_features = linear(self.feature_size, hidden, 1)
        self.from_replies = linear(hidden, hidden, 1, bias=False)
        self.head = nn.Sequential(nn.ReLU(inplace=True), linear(hidden, spec.actions, 0.01))

    def features_of(self, state: Tensor, obs: Tensor) -> Tensor:
        return torch.cat([super().features_of(state, obs), obs], -1)

    def gate_parameters(self) -> list[nn.Parameter]:
        return [*self.prior.parameters(), *self.critic.parameters()]

    def gate_chances(self, features: Tensor) -> Tensor:
        chances: Tensor = self.prior(features[..., -self.message_size :]).sigmoid()
        return chances

    def message(self, features: Tensor) -> Tensor:
        """The observation, squeezed into the channel's range."""
        return torch.tanh(features[..., -self.message_size :])

    def weigh(self, features: Tensor, messages: Tensor, links: Tensor) -> Verdict:
        read, (subsets, senders) = self.reader(messages), links.shape[-2:]
        # The layer is linear, so it can go on whichever side of the sum has fewer rows.
        replies = pool(links, self.from_replies(read)) if subsets > senders else self.from_replies(pool(links, read))
        return Verdict(self.head(replies.add_(self.from_features(features)[..., None, :])))

    def own_loss(
        self, inputs: TeamInputs, features: Tensor, inbox: Inbox, preferences: Tensor, action: Tensor
    ) -> Tensor:
        """The correlation regulariser of Eq. 4."""
        obs, loyal, legal, preferences, action = (
            tensor[:, :REGULARISED_ENVS] for tensor in (inputs.obs, inputs.loyal, inputs.legal, preferences, action)
        )
        with torch.no_grad():
            code, changes = self.critic(obs, action, loyal)
            values = self.critic.value(code[..., None, None, :] + changes)
        losses = correlation_loss(values, Categorical(preferences, legal).log_probs.movedim(0, -1), legal)
        return self.settings.influence.regulariser * masked_mean(losses, loyal)
