"""Choosing where a run computes."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import torch

from marlrobust_bench.catalog import DEVICES
from marlrobust_bench.errors import UsageError, unknown


def resolve_device(name: str | torch.device) -> torch.device:
    """`auto` is CUDA when both torch and Numba can use it, and otherwise the CPU."""
    name = str(name)
    if name not in DEVICES:
        raise unknown("device", name, DEVICES)
    if name == "cpu":
        return torch.device("cpu")
    obstacle = _cuda_obstacle()
    if obstacle and name == "cuda":
        raise UsageError(f"device 'cuda' is not available: {obstacle}; use --device cpu")
    return torch.device("cpu" if obstacle else "cuda")


def _cuda_obstacle() -> str | None:
    if not torch.cuda.is_available():
        return "torch finds no GPU"
    if find_spec("numba_cuda") is None:
        extra = f"cuda{str(torch.version.cuda).partition('.')[0]}"
        return f"the simulators need the '{extra}' extra, pip install '.[{extra}]' in a clone"
    return None


@contextmanager
def one_thread() -> Iterator[None]:
    """Small networks gain nothing from threads, which stall beside other work and change how sums round."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def describe_hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} CPU ({torch.backends.cpu.get_cpu_capability()})"
