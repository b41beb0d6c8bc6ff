"""Several jobs on one GPU. Each has a lane: a thread, and a CUDA stream of its own.

Processes would only take turns at the GPU, which one job's small kernels leave mostly idle. Lanes share it, and take
turns at Python instead: one runs while the others wait for their graphs. So no job needs to be thread-safe, and nothing
is launched while a graph is captured.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

MOST_LANES = 32  # on a GPU; with more, torch would hand out the same stream twice

_turn, _lane = threading.Lock(), threading.local()


def open_lane(index: int) -> None:
    """Give this thread a stream. Neighbouring lanes are on different GPUs."""
    torch.cuda.set_device(index % torch.cuda.device_count())
    torch.cuda.set_stream(torch.cuda.Stream())


@contextmanager
def taking_turns() -> Iterator[None]:
    with _turn:
        _lane.has_turn = True
        try:
            yield
        finally:
            _lane.has_turn = False


@contextmanager
def giving_way() -> Iterator[None]:
    """Let the other lanes run. They seed torch's one generator too, so this lane's state of it is put back."""
    if not getattr(_lane, "has_turn", False):
        yield
        return
    with torch.random.fork_rng(devices=[]):
        _turn.release()
        try:
            yield
        finally:
            _turn.acquire()
