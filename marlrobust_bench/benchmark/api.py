"""`run`, `load_team` and the tasks. Names are checked before torch is imported, so a typing slip is told at once."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marlrobust_bench.benchmark.overrides import parse_overrides
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.benchmark.requests import Attacks, make_request
from marlrobust_bench.benchmark.running import run_pool, run_requests
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import RECORD_SUFFIX, Record, read_record
from marlrobust_bench.shipped import LEADERBOARDS, ZOO_PREFIX, zoo_record

if TYPE_CHECKING:
    from marlrobust_bench.tasks.contract import Task, TaskMaker
    from marlrobust_bench.tasks.export import ExportedTask
    from marlrobust_bench.teams.team import Team

MOST_ENVS = 2**20


def run(
    defense: str | Path = "none",
    attack: Attacks = "none",
    *,
    task: str | None = None,
    comm: str | None = None,
    backbone: str | None = None,
    track: str | None = None,
    budget: str = "quick",
    seeds: str | int | Iterable[int] = 0,
    zoo: bool = False,
    device: str = "auto",
    set: Mapping[str, Any] | Iterable[str] = (),
    out: str | Path = "runs",
    workers: int | None = None,
    watcher: Watcher | None = None,
) -> list[Record]:
    """Train a defended team for each seed, attack it, and return one record for each seed and attack.

    The options are those of `mrbench run`. Whatever `out` already holds is reused, and unfinished work is resumed.
    """
    request = make_request(
        attack,
        seeds,
        defense=defense,
        task=task,
        comm=comm,
        backbone=backbone,
        track=track,
        budget=budget,
        zoo=zoo,
        overrides=parse_overrides(set),
    )
    return run_requests([request], device, out, workers, watcher)


def build_pool(
    task: str | None = None,
    *,
    budget: str = "quick",
    device: str = "auto",
    set: Mapping[str, Any] | Iterable[str] = (),
    output: str | Path = "adversaries",
    out: str | Path = "runs",
    workers: int | None = None,
    watcher: Watcher | None = None,
) -> Path:
    """Train a task's held-out pool, and add it to the folder `output` and its manifest. Returns the pool's file."""
    overrides = parse_overrides(set)
    plan = make_request("swap", 0, task=task, budget=budget, overrides=overrides).plan
    for key in overrides:
        if key != "pool.steps" and not key.startswith("task."):
            raise UsageError(f"{key} does not shape a pool; only pool.steps and the task's settings do")
    return run_pool(plan, Path(output), device, out, workers, watcher)


def load_team(
    source: Record | str | Path, *, out: str | Path = "runs", device: str = "cpu", defense: str | Path | None = None
) -> "Team":
    """A trained team, frozen: by its `zoo:` name, or from a weights file, a record's file, or a record in `out`.

    A team with parts of its author's own making loads only if `defense` names their code, which is then run.
    """
    from marlrobust_bench.benchmark.stored import plan_of
    from marlrobust_bench.benchmark.weights import file_of, load_weights, read_team
    from marlrobust_bench.compute.devices import resolve_device

    if isinstance(source, str) and source.startswith(ZOO_PREFIX):
        out, source = LEADERBOARDS, zoo_record(source)
    if not isinstance(source, Record) and str(source).endswith(RECORD_SUFFIX):
        out, source = Path(source).absolute().parents[1], read_record(Path(source))
    if isinstance(source, Record) and not (Path(out).expanduser() / source.team.path).exists():
        raise UsageError(f"{Path(out, source.team.path)} does not exist; pass the record's run folder as out=")
    path = file_of(source.team, Path(out).expanduser(), "team") if isinstance(source, Record) else Path(source)
    recipe = load_weights(path, "team")[1]["recipe"]
    return read_team(path, resolve_device(device), lambda sizes: plan_of(recipe, True, defense).new_team(sizes))[0]


def make_task(name: str, envs: int = 1, device: str = "cpu", seed: int = 0, **settings: Any) -> "Task":
    """A batch of environments. Keywords are the task's own settings, such as `agents=5` on `rendezvous`."""
    if not (isinstance(envs, int) and 1 <= envs <= MOST_ENVS):
        raise UsageError(f"envs must be a whole number from 1 to {MOST_ENVS}, got {envs!r}")
    return _task_maker(name, device, settings)(envs, seed)


def parallel_env(name: str, seed: int = 0, **settings: Any) -> "ExportedTask":
    """A task as a PettingZoo parallel environment. `seed` counts until `reset` is given one."""
    from marlrobust_bench.tasks.export import ExportedTask

    return ExportedTask(name, _task_maker(name, "cpu", settings), seed)


def _task_maker(name: str, device: str, settings: Mapping[str, Any]) -> "TaskMaker":
    plan = make_plan(task=name, overrides={f"task.{key}": value for key, value in settings.items()})

    from marlrobust_bench.compute.devices import resolve_device

    return plan.task_maker(resolve_device(device))
