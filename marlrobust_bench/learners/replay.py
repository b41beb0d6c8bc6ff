"""A ring of recurrent chunks that lives on the device."""

from collections.abc import Mapping
from typing import Generic

import torch
from torch import Tensor

from marlrobust_bench.compute.records import Record, map_tensors, named_tensors, prefixed, under


class ChunkBuffer(Generic[Record]):
    """Holds records of [time, env, ...] tensors. The write position is a tensor, so that a CUDA graph advances it."""

    def __init__(self, rollouts: int, envs: int, device: torch.device) -> None:
        self._capacity = rollouts * envs
        self._rows = torch.arange(envs, device=device)
        self._written = torch.zeros((), dtype=torch.int64, device=device)
        self._storage: dict[str, Tensor] = {}

    def add(self, chunks: Record) -> None:
        rows = (self._written + self._rows) % self._capacity
        for name, tensor in named_tensors(chunks, "chunks"):
            if name not in self._storage:
                self._storage[name] = tensor.new_zeros(len(tensor), self._capacity, *tensor.shape[2:])
            self._storage[name].index_copy_(1, rows, tensor)
        self._written += len(rows)

    def sample(self, like: Record, uniform: Tensor) -> Record:
        """One stored chunk for each number in `uniform`, in a record of the same kind as `like`."""
        rows = (uniform.double() * self._written.clamp(max=self._capacity)).long()
        stored = (self._storage[name] for name, _ in named_tensors(like, "chunks"))
        return map_tensors(lambda _: next(stored).index_select(1, rows), like)

    def clear(self) -> None:
        self._written.zero_()
        self._storage = {}

    def state(self) -> dict[str, Tensor]:
        return prefixed("storage", self._storage) | {"written": self._written}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self._written.copy_(state["written"])
        self._storage = {
            name: saved.to(self._rows.device, copy=True) for name, saved in under("storage", state).items()
        }
