"""Replay a function as a CUDA graph."""

from collections.abc import Callable

import torch
from torch import Tensor

from marlrobust_bench.compute.lanes import giving_way

EAGER_CALLS = 1


def graphed(function: Callable[[], Tensor], device: torch.device) -> Callable[[], Tensor]:
    """`function` itself on the CPU; on CUDA, the same work replayed as one graph. Its result is on the CPU.

    The function must keep all of its state in tensors that it updates in place, and never read one on the host.
    """
    return _Graphed(function) if device.type == "cuda" else function


class _Graphed:
    """Every call does the work exactly once, so a graphed run takes the same steps as an eager one."""

    def __init__(self, function: Callable[[], Tensor]) -> None:
        self._function = function
        self._calls = 0
        # A lane captures on its own stream: graphs of one stream share cuBLAS's scratch memory.
        current = torch.cuda.current_stream()
        self._stream = torch.cuda.Stream() if current == torch.cuda.default_stream() else current
        self._graph, self._ended = torch.cuda.CUDAGraph(), torch.cuda.Event(blocking=True)

    def __call__(self) -> Tensor:
        self._calls += 1
        if self._calls <= EAGER_CALLS:
            return self._warm_up()
        if self._calls == EAGER_CALLS + 1:
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._result = self._function()
        self._graph.replay()
        self._ended.record()
        with giving_way():
            self._ended.synchronize()
        return self._result.cpu()

    def _warm_up(self) -> Tensor:
        """Kernels compile and lazy state is allocated here, on the stream that will capture."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._function()
        torch.cuda.current_stream().wait_stream(self._stream)
        return result.cpu()
