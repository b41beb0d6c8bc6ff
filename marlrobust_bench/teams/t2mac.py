"""T2MAC (Sun et al., AAAI 2024): messages are evidence for actions, fused by Dempster's rule, and sent selectively.

Evidence e over K actions is held as its weight w = log(1 + e / K). Dempster's rule multiplies 1 + e / K over
sources, so fusing is adding weights, and a closed link is a weight of zero.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from marlrobust_bench.compute.records import map_tensors
from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.channel import Inbox, pool
from marlrobust_bench.teams.gated import GatedTeam, reaches_quantile
from marlrobust_bench.teams.guard import Verdict
from marlrobust_bench.teams.insight import Insight
from marlrobust_bench.teams.player import linear, masked_mean
from marlrobust_bench.teams.team import TeamInputs

LABELLED_ENVS = 16  # of each minibatch: plenty for a small selector, and labels need a sort


def evidence_weight(scores: Tensor) -> Tensor:
    """The weight of the evidence e = K softplus(score). It grows slowly, so one loud sender cannot simply dictate."""
    return functional.softplus(scores).log1p()


def fuse(own: Tensor, received: Tensor, links: Tensor) -> Tensor:
    """Dempster's rule on weights: own [..., action], received [..., sender, action], links [..., subset, sender]."""
    if links.shape[-2] == 1:  # quicker than a product of one row
        return (own + (received.mT * links).sum(-1))[..., None, :]
    return own[..., None, :] + links.to(received.dtype) @ received


def uncertainty(weights: Tensor) -> Tensor:
    """u = K / S, with the Dirichlet strength S = K + the sum of the evidence."""
    return 1 / (1 + weights.expm1().sum(-1))


def link_values(own: Tensor, received: Tensor, reachable: Tensor) -> Tensor:
    """The share of its receiver's uncertainty that each sender removes, by leaving it out. [..., sender]

    The paper's plain difference is smallest where all the messages together leave no doubt, and would close the
    gates just where they help most.
    """
    fused = fuse(own, received, reachable[..., None, :])
    return 1 - uncertainty(fused) / uncertainty(fused - received * reachable[..., None])


class T2macTeam(GatedTeam):
    """Unlike the paper, the receiver decodes the evidence: only it knows what a message means for its own actions."""

    def __init__(self, spec: TaskSpec, settings: TeamSettings, insight: Insight | None = None) -> None:
        super().__init__(spec, settings, insight, settings.gate_confidence)
        self.actions, self.message_size = spec.actions, settings.message_size
        self.own_evidence = linear(settings.hidden, spec.actions, gain=0.01)
        self.voice = linear(settings.hidden, settings.message_size, gain=1)
        self.reader = linear(settings.hidden, spec.actions * settings.message_size, gain=0.1)
        self.reader_bias = linear(settings.hidden, spec.actions, gain=0.01)
        self.selector = nn.Sequential(
            linear(settings.hidden, settings.hidden), nn.ReLU(), linear(settings.hidden, spec.agents, 0.01)
        )

    def gate_parameters(self) -> list[nn.Parameter]:
        return list(self.selector.parameters())

    def message(self, features: Tensor) -> Tensor:
        return torch.tanh(self.voice(features))

    def gate_chances(self, features: Tensor) -> Tensor:
        chances: Tensor = self.selector(features).sigmoid().mT
        return chances

    def read(self, features: Tensor, messages: Tensor) -> tuple[Tensor, Tensor]:
        """The weights of each agent's own evidence and of each link's, [..., receiver, sender, action]."""
        queries = self.reader(features).unflatten(-1, (self.actions, self.message_size))
        received = evidence_weight(pool(queries, messages.mT).add_(self.reader_bias(features)[..., None]))
        return evidence_weight(self.own_evidence(features)), received.mT

    def weigh(self, features: Tensor, messages: Tensor, links: Tensor) -> Verdict:
        return Verdict(fuse(*self.read(features, messages), links))

    def own_loss(
        self, inputs: TeamInputs, features: Tensor, inbox: Inbox, preferences: Tensor, action: Tensor
    ) -> Tensor:
        return self.selector_loss(features, inbox)

    def selector_loss(self, features: Tensor, inbox: Inbox) -> Tensor:
        """Selective engagement: cross-entropy against whether a link lowered its receiver's uncertainty."""
        features, inbox = map_tensors(lambda tensor: tensor[:, :LABELLED_ENVS].detach(), (features, inbox))
        with torch.no_grad():
            # Weight that a source gives to all actions alike moves no choice, so reward leaves it arbitrary.
            own, received = (
                weights - weights.amin(-1, keepdim=True) for weights in self.read(features, inbox.messages)
            )
            labels = self.gate_labels(link_values(own, received, inbox.reachable), inbox.reachable)
        losses = functional.binary_cross_entropy_with_logits(
            self.selector(features).mT, labels.float(), reduction="none"
        )
        return masked_mean(losses, inbox.reachable)

    def gate_labels(self, values: Tensor, reachable: Tensor) -> Tensor:
        if self.settings.gate_threshold is not None:
            return values > self.settings.gate_threshold
        return reaches_quantile(values, reachable, self.settings.gate_quantile)
