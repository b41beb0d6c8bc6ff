"""Unordered pairs of agents, in the order (0, 1), (0, 2), ..., (1, 2), ..."""

import torch
from torch import Tensor


def pair_ends(agents: int, device: torch.device) -> tuple[Tensor, Tensor]:
    first, second = torch.triu_indices(agents, agents, offset=1, device=device)
    return first, second


def to_pairs(links: Tensor) -> Tensor:
    """The entries [..., i, j] with i < j, as [..., pair]."""
    agents = links.shape[-1]
    first, second = pair_ends(agents, links.device)
    return links.flatten(-2).index_select(-1, first * agents + second)


def to_links(pairs: Tensor, agents: int) -> Tensor:
    """[..., pair] flags as a symmetric [..., receiver, sender]."""
    first, second = pair_ends(agents, pairs.device)
    upper = pairs.new_zeros(*pairs.shape[:-1], agents * agents).index_copy_(-1, first * agents + second, pairs)
    links = torch.unflatten(upper, -1, (agents, agents))
    return links | links.mT


def live_pairs(alive: Tensor) -> Tensor:
    return to_pairs(alive[..., :, None] & alive[..., None, :])
