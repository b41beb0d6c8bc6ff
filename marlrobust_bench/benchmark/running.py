"""From requests to records. Torch is imported only once there is work to do."""

import json
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from marlrobust_bench.benchmark.plan import Plan
from marlrobust_bench.benchmark.requests import Request, check_request
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import Record, read_record

if TYPE_CHECKING:
    from marlrobust_bench.benchmark.jobs import Workspace

FOLDERS = ("records", "teams", "attackers", "work")


def run_requests(
    requests: Sequence[Request], device: str, out: str | Path, workers: int | None, watcher: Watcher | None
) -> list[Record]:
    """One record for each request, seed and attack. All are checked before any is begun, and share the workers."""
    from marlrobust_bench.benchmark.record_job import RecordJob
    from marlrobust_bench.benchmark.scheduler import complete

    space, watcher = workspace(out, device), watcher or Watcher()
    workers = count_workers(workers, space, requests[0].plan.budget)
    goals = []
    for request in requests:
        spec = request.plan.task_maker(space.device).spec
        check_request(request, spec)
        plans = (replace(request.plan, engine=spec.engine, seed=seed) for seed in request.seeds)
        goals += [RecordJob(space, plan, attack) for plan in plans for attack in request.attacks]
        for goal in goals[-len(request.attacks) :]:
            if goal.pool:
                goal.pool.check(spec)
    make_writable(Path(out), *FOLDERS)

    for request in requests:
        watcher.chose(request.choices | {"device": space.device.type})
    records = []
    for job in complete(goals, workers, watcher):
        records.append(read_record(job.path))
        watcher.recorded(records[-1])
    return records


def run_pool(
    plan: Plan, output: Path, device: str, out: str | Path, workers: int | None, watcher: Watcher | None
) -> Path:
    from marlrobust_bench.benchmark.pool_job import PoolJob, task_of
    from marlrobust_bench.benchmark.pools import publish_pool, read_manifest
    from marlrobust_bench.benchmark.scheduler import complete

    space = workspace(out, device)
    workers = count_workers(workers, space, plan.budget)
    job = PoolJob.for_task(space, replace(plan, engine=plan.task_maker(space.device).spec.engine))
    job.check()
    read_manifest(output.expanduser())
    make_writable(Path(out), *FOLDERS)
    make_writable(output, option="--output")
    list(complete([job], workers, watcher or Watcher()))
    settings = (
        word for key, value in plan.changed_settings.items() for word in ("--set", f"{key}={json.dumps(value)}")
    )
    command = shlex.join(["mrbench", "pool", "--task", plan.task, "--budget", plan.budget, *settings])
    return publish_pool(job.path, task_of(plan), output.expanduser(), command)


def workspace(out: str | Path, device: str) -> "Workspace":
    from marlrobust_bench.benchmark.jobs import Workspace
    from marlrobust_bench.compute.devices import resolve_device

    return Workspace(Path(out).expanduser().absolute(), resolve_device(device))


def count_workers(asked: int | None, space: "Workspace", budget: str) -> int:
    import loky

    if asked is not None and asked < 1:
        raise UsageError(f"workers must be at least 1, got {asked}")
    # A smoke run ends before a worker has started.
    return asked or (1 if space.device.type == "cuda" or budget == "smoke" else loky.cpu_count())


def make_writable(folder: Path, *parts: str, option: str = "--out") -> None:
    try:
        for place in (folder.expanduser() / part for part in ("", *parts)):
            place.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=place).close()
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}; choose another folder with {option}") from None
