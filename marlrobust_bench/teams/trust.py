"""The league's trust: each message counts by the probability that it is honest."""

import torch
from torch import Tensor

from marlrobust_bench.settings.teams import TrustSettings
from marlrobust_bench.teams.channel import Inbox
from marlrobust_bench.teams.guard import Guard, Guarding, Verdict, Weigh
from marlrobust_bench.teams.player import linear


class Trust(Guard):
    """It sets each message against the receiver's own knowledge and the rest of the inbox."""

    acts_in_training = True

    def __init__(self, feature_size: int, message_size: int, settings: TrustSettings) -> None:
        super().__init__()
        hidden = settings.hidden
        self.from_message, self.from_features = linear(message_size, hidden), linear(feature_size, hidden, 0.5)
        self.from_link, self.from_inbox = linear(hidden, hidden, 1), linear(hidden, hidden, 1)
        self.head = linear(hidden, 1, 0.01)
        torch.nn.init.constant_(self.head.bias, -2)  # an untrained one lets nearly everything pass

    def suspicion(self, features: Tensor, inbox: Inbox) -> Tensor:
        """The logit that each link is forged, [..., receiver, sender]."""
        links = (self.from_message(inbox.messages) + self.from_features(features)[..., None, :]).relu()
        heard = inbox.open.float()[..., None, :]
        usual = heard @ links / heard.sum(-1, keepdim=True).clamp(min=1)
        logits: Tensor = self.head((self.from_link(links) + self.from_inbox(usual)).relu())
        return logits[..., 0]

    def forward(self, weigh: Weigh, features: Tensor, inbox: Inbox, guarding: Guarding, soft: bool) -> Verdict:
        with torch.set_grad_enabled(soft and torch.is_grad_enabled()):  # the team's reward does not teach it
            suspicion = self.suspicion(features, inbox)
            # Unlike a sigmoid, this never flattens out, so an attacker can always see the way past.
            trust = 0.5 - suspicion.atan() / torch.pi if soft else (-suspicion).sigmoid()
        return weigh(inbox.messages, (inbox.open * trust)[..., None, :]).merged()
