"""The only way between agents. Link tensors are indexed [..., receiver, sender]."""

from typing import NamedTuple

import torch
from torch import Tensor

MESSAGE_LIMIT = 1.0


class Forgery(NamedTuple):
    senders: Tensor
    """[..., forger]: distinct slots."""
    messages: Tensor
    """[..., receiver, forger, feature]"""
    gates: Tensor
    """[..., receiver, forger], bool: the links that each forger opens."""


class Tampering(NamedTuple):
    """What a threat did to the channel at one step. It is stored, so that an update replays it."""

    forgery: Forgery | None = None
    cut: Tensor | None = None
    """[..., receiver, sender], bool"""


class Speech(NamedTuple):
    messages: Tensor
    """[..., sender, feature]"""
    gates: Tensor
    """[..., receiver, sender], bool: the links that the team opens."""
    asked: bool = False
    """Whether the gates are requests. A forger can then refuse one, but is not heard unasked."""


class Inbox(NamedTuple):
    messages: Tensor
    """[..., receiver, sender, feature]. The receiver axis has length 1 when all are told the same."""
    open: Tensor
    """[..., receiver, sender], bool. A receiver must ignore the message on a closed link."""
    reachable: Tensor
    """The links that would be open if every gate were."""


def live_links(alive: Tensor) -> Tensor:
    others = ~torch.eye(alive.shape[-1], dtype=torch.bool, device=alive.device)
    return alive[..., :, None] & alive[..., None, :] & others


def pool(weights: Tensor, values: Tensor) -> Tensor:
    """Weighted sums over senders: [..., receiver, subset, sender] and values shaped as `Inbox.messages`."""
    if values.shape[-3] > 1:
        return weights @ values
    return torch.unflatten(weights.flatten(-3, -2) @ values[..., 0, :, :], -2, weights.shape[-3:-1])


def deliver(speech: Speech, alive: Tensor, tampering: Tampering) -> Inbox:
    """Honest and forged messages are clipped alike, and absent agents neither send nor receive."""
    messages, gates = speech.messages.clamp(-MESSAGE_LIMIT, MESSAGE_LIMIT)[..., None, :, :], speech.gates
    if tampering.forgery is not None:
        senders, forged, forged_gates = tampering.forgery
        slots = senders[..., None, :].expand_as(forged_gates)
        gates = gates.scatter(-1, slots, forged_gates & gates.gather(-1, slots) if speech.asked else forged_gates)
        forged = forged.clamp(-MESSAGE_LIMIT, MESSAGE_LIMIT)
        messages = messages.expand(*gates.shape, -1).scatter(-2, slots[..., None].expand_as(forged), forged)
    reachable = live_links(alive) if tampering.cut is None else live_links(alive) & ~tampering.cut
    return Inbox(messages, gates & reachable, reachable)
