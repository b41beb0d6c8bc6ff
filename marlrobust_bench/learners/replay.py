"""A ring of recurrent chunks that lives on the device."""

from collections.abc import Mapping

import torch
from torch import Tensor

from marlrobust_bench.compute.records import map_tensors, named_tensors, prefixed, under


class ChunkBuffer[Record]:
    """Holds records of [time, env, ...] tensors. The write position is a tensor, so that a CUDA graph advances it."""

    def __init__(self, rollouts: int, megabytes: float, envs: int, device: torch.device) -> None:
        self._rollouts, self._bytes = rollouts, megabytes * 1e6
        self._rows = torch.arange(envs, device=device)
        self._written = torch.zeros((), dtype=torch.int64, device=device)
        self._storage: dict[str, Tensor] = {}

    @property
    def _capacity(self) -> int:
        return next(iter(self._storage.values())).shape[1]

    def add(self, chunks: Record) -> None:
        tensors = dict(named_tensors(chunks, "chunks"))
        if not self._storage:
            affordable = max(1, int(self._bytes / sum(tensor.nbytes for tensor in tensors.values())))
            capacity = min(self._rollouts, affordable) * len(self._rows)
            self._storage = {name: t.new_zeros(len(t), capacity, *t.shape[2:]) for name, t in tensors.items()}
        rows = (self._written + self._rows) % self._capacity
        for name, tensor in tensors.items():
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
