"""Adds steps a second and peak memory to pytest-benchmark's timings."""

import re
from pathlib import Path

import pytest

LINES = []


@pytest.fixture
def measure(benchmark, request):
    """`measure(function, steps)`. A function whose work is done by another process returns that one's peak, in kB."""

    def measured(function, steps=None, rounds=3, warmup=1, setup=None):
        Path("/proc/self/clear_refs").write_text("5")  # Linux then forgets this process's earlier peak
        result = benchmark.pedantic(function, setup=setup, rounds=rounds, warmup_rounds=warmup)
        own = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
        seconds, peak = benchmark.stats["median"], (result if isinstance(result, int) else own) / 1024
        steps = steps() if callable(steps) else steps
        benchmark.extra_info.update(steps=steps, peak_megabytes=peak)
        rate = f"{steps / seconds:,.0f}" if steps else ""
        LINES.append(f"{request.node.name.removeprefix('test_'):60}{seconds:10.3f}{rate:>12}{peak:9.0f}")

    return measured


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line("\n".join([f"{'':60}{'seconds':>10}{'steps/s':>12}{'peak MB':>9}", *LINES]))
