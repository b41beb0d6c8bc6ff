"""mrbench: a benchmark for adversarial robustness in cooperative multi-agent reinforcement learning."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from marlrobust_bench.benchmark.api import build_pool, load_team, make_task, parallel_env, run
from marlrobust_bench.benchmark.listing import list_names
from marlrobust_bench.catalog.entries import Sizes
from marlrobust_bench.errors import BenchError, DamageWarning, DivergenceError, RejectedError, UsageError
from marlrobust_bench.experiments.api import experiment
from marlrobust_bench.replays.api import replay
from marlrobust_bench.report.api import make_report
from marlrobust_bench.results import Record
from marlrobust_bench.settings.section import Section
from marlrobust_bench.submissions.api import submit, verify
from marlrobust_bench.sweeps.api import sweep
from marlrobust_bench.version import __version__
from marlrobust_bench.workshop.check import check
from marlrobust_bench.workshop.new import new

if TYPE_CHECKING:
    from marlrobust_bench.attacks.interface import Attack, LearnedAttack
    from marlrobust_bench.defenses.interface import Defense, TrainingContext
    from marlrobust_bench.teams.outside import TeamPolicy

__all__ = [
    "Attack",
    "BenchError",
    "DamageWarning",
    "Defense",
    "DivergenceError",
    "LearnedAttack",
    "Record",
    "RejectedError",
    "Section",
    "Sizes",
    "TeamPolicy",
    "TrainingContext",
    "UsageError",
    "__version__",
    "build_pool",
    "check",
    "experiment",
    "list_names",
    "load_team",
    "make_report",
    "make_task",
    "new",
    "parallel_env",
    "replay",
    "run",
    "submit",
    "sweep",
    "verify",
]

_NEED_TORCH = {
    "Attack": "attacks.interface",
    "LearnedAttack": "attacks.interface",
    "Defense": "defenses.interface",
    "TrainingContext": "defenses.interface",
    "TeamPolicy": "teams.outside",
}


def __getattr__(name: str) -> Any:
    """The names that need torch are imported on first use."""
    if name in _NEED_TORCH:
        return resolve_name(f"marlrobust_bench.{_NEED_TORCH[name]}:{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
