"""Replay a function as a CUDA graph."""

from collections.abc import Callable

import torch
from torch import Tensor

EAGER_CALLS = 3


def graphed(function: Callable[[], Tensor], device: torch.device) -> Callable[[], Tensor]:
    """`function` itself on the CPU; on CUDA, the same work replayed as one graph.

    The function must keep all of its state in tensors that it updates in place, and never read one on the host.
    """
    return _Graphed(function) if device.type == "cuda" else function


class _Graphed:
    """Every call does the work exactly once, so a graphed run takes the same steps as an eager one."""

    def __init__(self, function: Callable[[], Tensor]) -> None:
        self._function = function
        self._calls = 0
        self._stream = torch.cuda.Stream()
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> Tensor:
        self._calls += 1
        if self._calls <= EAGER_CALLS:
            return self._warm_up()
        if self._calls == EAGER_CALLS + 1:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._result = self._function()
        self._graph.replay()
        return self._result.clone()

    def _warm_up(self) -> Tensor:
        """Kernels compile and lazy state is allocated here, on the stream that will capture."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._function()
        torch.cuda.current_stream().wait_stream(self._stream)
        return result
