"""`sweep`: every cell of a file."""

from collections import deque
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from marlrobust_bench.benchmark.requests import Request
from marlrobust_bench.benchmark.running import FOLDERS, count_workers, local_crew, make_writable, workspace
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import Record
from marlrobust_bench.sweeps.cells import Cells, Mishap, by_team, options_of, parse_shard
from marlrobust_bench.sweeps.file import SweepFile
from marlrobust_bench.sweeps.time_limit import OutOfTime, TimeLimit

if TYPE_CHECKING:
    from marlrobust_bench.benchmark.record_job import RecordJob


FEW_CELLS = 6  # at `smoke`, these end before a worker has started


class _Ended(NamedTuple):
    records: list[Record]
    skipped: list[Mishap]
    """Combinations that have no meaning."""
    failed: list[Mishap]


class Sweep(_Ended):
    """Unpacks into the three kinds of cell that have ended."""

    unfinished = 0
    """The cells that the time limit has left for another sweep."""


def sweep(
    file: str | Path,
    *,
    shard: str | None = None,
    ray: str | None = None,
    dry_run: bool = False,
    time_limit: float | None = None,
    zoo: bool = False,
    device: str = "auto",
    out: str | Path = "runs",
    workers: int | None = None,
    watcher: Watcher | None = None,
) -> Sweep:
    """Make the records that `out` lacks, and return all of the file's. The options are those of `mrbench sweep`."""
    part, watcher, limit = parse_shard("0/1" if shard is None else shard), watcher or Watcher(), TimeLimit(time_limit)
    cells = Cells.of(SweepFile(Path(file).expanduser()), zoo)

    from marlrobust_bench.benchmark.scheduler import complete, missing_jobs
    from marlrobust_bench.sweeps.cluster import RayCluster
    from marlrobust_bench.sweeps.estimate import estimate_seconds

    space = workspace(out, device)
    if not (every := cells.goals(space)) and not cells.failed:
        raise UsageError(f"no cell of {file} can run: {cells.skipped[0].reason}")
    goals = by_team(every, *part)
    jobs = missing_jobs(goals)
    brief = len(goals) <= FEW_CELLS and all(goal.plan.budget == "smoke" for goal in goals)
    size = count_workers(workers, space.device.type, "smoke" if brief else "quick")
    if not dry_run:
        make_writable(Path(out), *FOLDERS)
    records, waiting = [], deque(() if dry_run else goals)

    def advanced(label: str, steps: int) -> None:
        limit.check()  # a job in this process keeps the scheduler from looking
        watcher.advanced(label, steps)

    def gather(goal: "RecordJob", error: BaseException | None) -> None:
        try:
            if error:
                raise error
            records.append(goal.read())
        except Exception as failure:
            cells.failed.append(_mishap(goal, failure))
        else:
            watcher.recorded(records[-1])

    crew = RayCluster(ray, space, workers) if ray else local_crew(space, min(size, len(jobs)), advanced)
    with closing(crew), suppress(OutOfTime):
        finished = sum(goal.path not in jobs for goal in goals)
        watcher.estimated(len(goals), finished, estimate_seconds(jobs.values(), crew.size), crew.size)
        for _, error in () if dry_run else complete(goals, jobs, crew, watcher, carry_on=True, check=limit.check):
            gather(waiting.popleft(), error)
    out_of_turn = [goal for goal in waiting if goal.path.exists()]
    for goal in out_of_turn:
        gather(goal, None)
    result = Sweep(records, cells.skipped, cells.failed)
    result.unfinished = len(waiting) - len(out_of_turn)
    return result


def _mishap(goal: "RecordJob", error: Exception) -> Mishap:
    options = options_of(Request(goal.plan, [goal.attack], [goal.plan.seed]))
    return Mishap.of({"out": goal.space.root, "device": goal.space.device.type} | options, error)
