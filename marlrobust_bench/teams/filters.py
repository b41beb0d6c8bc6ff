"""R-MACRL's message filter (Xue et al., AAMAS 2022): detect a forged message, then reconstruct it."""

import torch
from torch import Tensor

from marlrobust_bench.settings.teams import FilterSettings
from marlrobust_bench.teams.channel import MESSAGE_LIMIT, Inbox
from marlrobust_bench.teams.guard import Guard, Guarding, Verdict, Weigh
from marlrobust_bench.teams.stacked import StackedMlp, draw_members


class FilterNetworks(StackedMlp):
    """Each member reads a receiver's features and one message. Its two heads are detector and reconstructor."""

    def __init__(self, members: int, feature_size: int, message_size: int, hidden: int) -> None:
        super().__init__(members, (feature_size + message_size, hidden, hidden, 1 + message_size))
        with torch.no_grad():  # an untrained filter lets everything pass
            self.biases[-1][..., 0] = -1

    def inspect(self, features: Tensor, messages: Tensor, members: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The logit that each link is forged, [..., receiver, sender], and what it should have said."""
        links = (*features.shape[:-1], messages.shape[-2], -1)
        inputs = torch.cat([features[..., None, :].expand(links), messages.expand(links)], -1)
        outputs = self(inputs)[0] if members is None else self.of_envs(inputs, members)
        return outputs[..., 0], outputs[..., 1:]


def repaired(messages: Tensor, reconstructed: Tensor, flags: Tensor) -> Tensor:
    """A flag of 0 passes the message unchanged, and one of 1 replaces it."""
    return messages.lerp(reconstructed.clamp(-MESSAGE_LIMIT, MESSAGE_LIMIT), flags[..., None])


class Filters(Guard):
    """A population, of which one is drawn for each episode from the solved mixture."""

    lots, lots_last_an_episode = 1, True
    mixture: Tensor

    def __init__(self, feature_size: int, message_size: int, settings: FilterSettings) -> None:
        super().__init__()
        self.networks = FilterNetworks(settings.members, feature_size, message_size, settings.hidden)
        self.register_buffer("mixture", torch.eye(settings.members)[0].clone())

    def forward(self, weigh: Weigh, features: Tensor, inbox: Inbox, guarding: Guarding, soft: bool) -> Verdict:
        members = draw_members(self.mixture, self.drawn(guarding)[:, 0])
        suspicion, reconstructed = self.networks.inspect(features, inbox.messages, members)
        # Unlike a sigmoid, this never flattens out, so an attacker can always see the way past the detector.
        flags = 0.5 + suspicion.atan() / torch.pi if soft else (suspicion > 0).float()
        verdict = weigh(repaired(inbox.messages, reconstructed, flags), inbox.open[..., None, :].float()).merged()
        return verdict._replace(flagged=suspicion > 0)
