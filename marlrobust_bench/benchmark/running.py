"""From requests to records. Torch is imported only once there is work to do."""

import json
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from marlrobust_bench.benchmark.plan import Plan
from marlrobust_bench.benchmark.requests import Request, check_request
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import Record

if TYPE_CHECKING:
    from marlrobust_bench.benchmark.crews import Advanced, Crew, Worker
    from marlrobust_bench.benchmark.jobs import Job, Workspace
    from marlrobust_bench.benchmark.record_job import RecordJob

FOLDERS = ("records", "teams", "attackers", "work")


def run_requests(
    requests: Sequence[Request], device: str, out: str | Path, workers: int | None, watcher: Watcher | None
) -> list[Record]:
    """One record for each request, seed and attack. All are checked before any is begun, and share the workers."""
    from marlrobust_bench.benchmark.crews import Worker

    watcher, budget, records = watcher or Watcher(), requests[0].plan.budget, []
    with closing(Worker()) as first:
        if device != "cuda" and count_workers(workers, device, budget) > 1:
            first.warm_up()
        space = workspace(out, device)
        goals = [goal for request in requests for goal in goals_of(request, space)]
        make_writable(Path(out), *FOLDERS)
        for request in requests:
            watcher.chose(request.choices | {"device": space.device.type})
        for job in run_jobs(goals, count_workers(workers, space.device.type, budget), watcher, first):
            records.append(job.read())
            watcher.recorded(records[-1])
    return records


def goals_of(request: Request, space: "Workspace") -> list["RecordJob"]:
    """Its records, once all that can be checked before training has been."""
    from marlrobust_bench.benchmark.record_job import RecordJob
    from marlrobust_bench.benchmark.team_jobs import fingerprint

    make_task = request.plan.task_maker(space.device)
    check_request(request, make_task.spec)
    plan = replace(request.plan, engine=make_task.spec.engine)
    if plan.defense.is_policy:
        plan = replace(plan, fingerprint=fingerprint(plan, make_task))
    plans = [replace(plan, seed=seed) for seed in request.seeds]
    goals = [RecordJob(space, plan, attack) for plan in plans for attack in request.attacks]
    for goal in goals:
        _ = goal.path  # refuses a team that the zoo lacks
    if pool := next((goal.pool for goal in goals if goal.pool), None):
        pool.check(make_task.spec)
    return goals


def run_jobs[Goal: Job](
    goals: Sequence[Goal], workers: int, watcher: Watcher, first: "Worker | None" = None
) -> Iterator[Goal]:
    """Yield each goal, in order, as soon as it is done."""
    from marlrobust_bench.benchmark.scheduler import complete, missing_jobs

    if not goals:
        return
    jobs = missing_jobs(goals)
    with closing(local_crew(goals[0].space, min(workers, len(jobs)), watcher.advanced, first)) as crew:
        for goal, _ in complete(goals, jobs, crew, watcher):
            yield goal


def run_pool(
    plan: Plan, output: Path, device: str, out: str | Path, workers: int | None, watcher: Watcher | None
) -> Path:
    from marlrobust_bench.benchmark.pool_job import PoolJob, task_of
    from marlrobust_bench.benchmark.pools import publish_pool, read_manifest

    space = workspace(out, device)
    workers = count_workers(workers, space.device.type, plan.budget)
    job = PoolJob.for_task(space, replace(plan, engine=plan.task_maker(space.device).spec.engine))
    job.check()
    read_manifest(output.expanduser())
    make_writable(Path(out), *FOLDERS)
    make_writable(output, option="--output")
    list(run_jobs([job], workers, watcher or Watcher()))
    settings = (
        word for key, value in plan.changed_settings.items() for word in ("--set", f"{key}={json.dumps(value)}")
    )
    command = shlex.join(["mrbench", "pool", "--task", plan.task, "--budget", plan.budget, *settings])
    return publish_pool(job.path, task_of(plan), output.expanduser(), command)


def workspace(out: str | Path, device: str) -> "Workspace":
    from marlrobust_bench.benchmark.jobs import Workspace
    from marlrobust_bench.compute.devices import resolve_device

    return Workspace(Path(out).expanduser().absolute(), resolve_device(device))


def count_workers(asked: int | None, device: str, budget: str) -> int:
    import loky

    if asked is not None and asked < 1:
        raise UsageError(f"workers must be at least 1, got {asked}")
    if budget == "smoke":  # it ends before a worker has started
        asked = asked or 1
    if device == "cuda":
        from marlrobust_bench.benchmark.gpu_crew import count_lanes

        return count_lanes(asked)
    return asked or loky.cpu_count()


def local_crew(space: "Workspace", size: int, advanced: "Advanced", first: "Worker | None" = None) -> "Crew":
    from marlrobust_bench.benchmark.crews import Processes, ThisProcess
    from marlrobust_bench.benchmark.gpu_crew import Lanes

    if size > 1 and space.device.type == "cpu":
        return Processes(size, advanced, first)
    if first:
        first.close()
    return Lanes(size, advanced) if size > 1 else ThisProcess(advanced)


def make_writable(folder: Path, *parts: str, option: str = "--out") -> None:
    try:
        for place in (folder.expanduser() / part for part in ("", *parts)):
            place.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=place).close()
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}; choose another folder with {option}") from None
