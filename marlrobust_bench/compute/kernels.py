"""Compile one scalar rule for the CPU and for CUDA.

A rule is plain Python, `rule(env, *arrays)`, that updates one environment in place. Its arguments are torch
tensors, and reach it as arrays over the same memory. The first two may be named tuples of tensors; Numba's threads
take no deeper nesting.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba
import torch
from numba import cuda  # at module level, where Numba's CUDA simulator looks for it
from numba.extending import register_jitable

from marlrobust_bench.compute.records import map_tensors, named_tensors
from marlrobust_bench.version import source_digest

Rule = Callable[..., None]
Launch = Callable[[], None]

THREADS_PER_BLOCK = 32
NUMBERS_A_THREAD = 100_000  # in a rule's tensors; with fewer, a CPU thread costs more than it saves


def scalar[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a rule, or a helper of one. Reference counts are off, because rules allocate nothing."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


def bind(rule: Rule, envs: int, device: torch.device, *arguments: Any) -> Launch:
    """A function that applies `rule` to every environment. The tensors must never be replaced."""
    return (bind_cuda if device.type == "cuda" else bind_cpu)(rule, envs, arguments)


def bind_cpu(rule: Rule, envs: int, arguments: tuple[Any, ...]) -> Launch:
    first, second, *rest = map_tensors(torch.Tensor.numpy, arguments)
    useful_threads = sum(tensor.numel() for _, tensor in named_tensors(arguments, "")) // NUMBERS_A_THREAD

    def launch() -> None:
        threads = min(useful_threads, torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
        if threads > 1:
            numba.set_num_threads(threads)
        _cpu_kernel(rule, threads > 1)(envs, first, second, tuple(rest))

    return launch


def bind_cuda(rule: Rule, envs: int, arguments: tuple[Any, ...]) -> Launch:
    # Wrapped once and without a synchronisation, which would break graph capture.
    kernel, arrays = cuda_kernel(rule), map_tensors(_device_array, arguments)
    blocks = -(-envs // THREADS_PER_BLOCK)

    def launch() -> None:
        kernel[blocks, THREADS_PER_BLOCK, _torch_stream()](envs, arrays)

    return launch


def _device_array(tensor: torch.Tensor) -> Any:
    return cuda.as_cuda_array(tensor, sync=False)


def _torch_stream() -> Any:
    """Torch's current stream, which is the capturing one while a graph is recorded."""
    return cuda.external_stream(torch.cuda.current_stream().cuda_stream)


def _sources() -> int:
    """Numba's disk cache watches only this file, but it keys on closures: this, in one, keeps edited rules fresh."""
    return int(source_digest(("compute", "tasks")), 16)


@cache
def _cpu_kernel(rule: Rule, parallel: bool) -> Any:
    sources = _sources()

    def each_env(envs: int, first: Any, second: Any, rest: tuple[Any, ...]) -> int:
        for env in numba.prange(envs):
            rule(numba.int64(env), first, second, *rest)
        return sources + parallel

    return numba.njit(cache=True, parallel=parallel, error_model="numpy")(each_env)


@cache
def cuda_kernel(rule: Rule) -> Any:
    numba.config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # small batches are deliberate
    sources = _sources()

    def each_env(envs: int, arrays: tuple[Any, ...]) -> None:
        env = cuda.grid(1)
        if env < envs and sources:
            rule(env, *arrays)

    return cuda.jit(cache=True)(each_env)
