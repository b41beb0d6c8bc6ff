"""Counter-based random numbers, one stream for each environment slot.

A slot's numbers depend only on the seed and the slot's index: not on the batch size or the device. The whole
state is one integer a slot, so it replays inside a CUDA graph and is saved like any other tensor.
"""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marlrobust_bench.compute.kernels import Launch, bind, scalar

# SplitMix64 (Steele, Lea and Flood 2014).
_GAMMA, _MIX_1, _MIX_2 = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SLOT_STRIDE = 0x1_2545_F491_5  # draws between the starts of neighbouring slots


def derive_seed(*labels: object) -> int:
    """An unrelated 56-bit seed for each distinct list of labels."""
    return int.from_bytes(hashlib.sha256("/".join(map(str, labels)).encode()).digest()[:7])


@contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Seed the generator that initialises networks, and give the caller's back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def slot_counters(seed: int, envs: int, device: torch.device, first_slot: int = 0) -> Tensor:
    return derive_seed(seed) + _SLOT_STRIDE * torch.arange(first_slot, first_slot + envs, device=device)


@scalar
def draw_uniform(env: int, counters: Any) -> float:
    """A number strictly between 0 and 1, also once rounded to float32."""
    bits = np.uint64(counters[env]) * _GAMMA
    counters[env] += 1
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return (float(np.int64(bits >> np.uint64(41))) + 0.5) / 2**23


@scalar
def draw_below(env: int, counters: Any, count: int) -> int:
    return int(draw_uniform(env, counters) * count)


@scalar
def draw_normal(env: int, counters: Any) -> float:
    radius = math.sqrt(-2 * math.log(draw_uniform(env, counters)))
    return radius * math.cos(2 * math.pi * draw_uniform(env, counters))


@scalar
def fill_uniform(env: int, counters: Any, out: Any) -> None:
    for index in range(out.shape[1]):
        out[env, index] = draw_uniform(env, counters)


class RandomStream:
    """Random tensors whose first axis is the environment."""

    def __init__(self, seed: int, envs: int, device: torch.device, first_slot: int = 0) -> None:
        self.counters = slot_counters(seed, envs, device, first_slot)
        self._fills: dict[int, tuple[Tensor, Launch]] = {}

    def fork(self) -> "RandomStream":
        """Other numbers for the same slots. Drawing them does not move this stream."""
        forked = RandomStream(0, len(self.counters), self.counters.device)
        forked.counters.copy_(self.counters + derive_seed("fork"))
        return forked

    def uniform(self, *shape: int) -> Tensor:
        """[env, *shape], strictly between 0 and 1."""
        envs, device, count = len(self.counters), self.counters.device, math.prod(shape)
        if count not in self._fills:
            out = torch.empty(envs, count, device=device)
            self._fills[count] = out, bind(fill_uniform, envs, device, self.counters, out)
        out, fill = self._fills[count]
        fill()
        return out.view(envs, *shape).clone()

    def gumbel(self, *shape: int) -> Tensor:
        return self.uniform(*shape).log_().neg_().log_().neg_()

    def normal(self, *shape: int) -> Tensor:
        return self.uniform(*shape).mul_(2).sub_(1).erfinv_().mul_(math.sqrt(2))
