"""Tensor operations over nested named tuples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn


def map_tensors[Record](function: Callable[..., Any], record: Record, *others: Record) -> Record:
    """Apply `function` to the matching tensors of records of one shape; other fields are kept."""
    if isinstance(record, Tensor):
        return function(record, *others)  # type: ignore[no-any-return]
    if isinstance(record, tuple):
        fields = (map_tensors(function, *parts) for parts in zip(record, *others, strict=True))
        return getattr(record, "_make", tuple)(fields)  # type: ignore[return-value]
    return record


def named_tensors(record: Any, name: str) -> Iterator[tuple[str, Tensor]]:
    """Every tensor of a record, under a dotted path that starts with `name`."""
    if isinstance(record, Tensor):
        yield name, record
    elif isinstance(record, tuple):
        for field, part in zip(getattr(record, "_fields", range(len(record))), record, strict=True):
            yield from named_tensors(part, f"{name}.{field}")


def stack[Record](records: Sequence[Record]) -> Record:
    """Join records along a new first axis."""
    return map_tensors(lambda *tensors: torch.stack(tensors), *records)


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `prefixed`: the tensors below one prefix, without it."""
    start = f"{prefix}."
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}


def load_widened(network: nn.Module, saved: Mapping[str, Tensor]) -> None:
    """Load a network that may have grown since it was saved, so that it computes what it did.

    New inputs get weights of zero, and new parts keep the weights that they have.
    """
    own = network.state_dict()
    for name, tensor in saved.items():
        own[name] = nn.functional.pad(tensor, (0, own[name].shape[1] - tensor.shape[1])) if tensor.ndim == 2 else tensor
    network.load_state_dict(own)
