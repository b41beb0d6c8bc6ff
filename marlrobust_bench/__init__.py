"""mrbench: a benchmark for adversarial robustness in cooperative multi-agent reinforcement learning."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from marlrobust_bench.benchmark.api import build_pool, load_team, make_task, parallel_env, run
from marlrobust_bench.benchmark.listing import list_names
from marlrobust_bench.errors import BenchError, DivergenceError, UsageError
from marlrobust_bench.experiments.api import experiment
from marlrobust_bench.report.api import make_report
from marlrobust_bench.results import Record
from marlrobust_bench.version import __version__

if TYPE_CHECKING:
    from marlrobust_bench.defenses.interface import Defense, TrainingContext

__all__ = [
    "BenchError",
    "Defense",
    "DivergenceError",
    "Record",
    "TrainingContext",
    "UsageError",
    "__version__",
    "build_pool",
    "experiment",
    "list_names",
    "load_team",
    "make_report",
    "make_task",
    "parallel_env",
    "run",
]


def __getattr__(name: str) -> Any:
    """The names that need torch are imported on first use."""
    if name in ("Defense", "TrainingContext"):
        return resolve_name(f"marlrobust_bench.defenses.interface:{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
