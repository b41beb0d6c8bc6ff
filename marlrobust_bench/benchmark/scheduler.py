"""Running jobs in the order of their needs, in one single-threaded process a core."""

import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import loky
from loky.backend import get_context

from marlrobust_bench.benchmark.jobs import Job
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.errors import BenchError

REPORT_SECONDS = 0.2


def missing_jobs(goals: Sequence[Job]) -> dict[Path, Job]:
    """The goals that are not done and what they still need, each once and after its needs."""
    missing: dict[Path, Job] = {}

    def visit(job: Job) -> None:
        if job.path not in missing and not job.path.exists():
            for need in job.needs():
                visit(need)
            missing[job.path] = job

    for goal in goals:
        visit(goal)
    return missing


def _distinct_labels(jobs: dict[Path, Job]) -> dict[Path, str]:
    """A watcher tells jobs apart by label, and an experiment's may differ only in their settings."""
    seen: Counter[str] = Counter()
    labels = {}
    for path, job in jobs.items():
        seen[job.label] += 1
        labels[path] = job.label if seen[job.label] == 1 else f"{job.label} #{seen[job.label]}"
    return labels


def complete(goals: Sequence[Job], workers: int, watcher: Watcher) -> Iterator[Job]:
    """Yield each goal, in order, as soon as it is done."""
    jobs = missing_jobs(goals)
    labels = _distinct_labels(jobs)
    watcher.planned({labels[path]: job.steps for path, job in jobs.items()})
    waiting = list(goals)
    workers = min(workers, len(jobs))
    runner = _in_workers(jobs, labels, workers, watcher) if workers > 1 else _in_turn(jobs, labels, watcher)
    with closing(runner) as finished:
        while waiting:
            if waiting[0].path.exists() and waiting[0].path not in jobs:
                yield waiting.pop(0)
            else:
                path = next(finished)
                del jobs[path]
                watcher.finished(labels[path])


def _in_turn(jobs: dict[Path, Job], labels: dict[Path, str], watcher: Watcher) -> Generator[Path, None, None]:
    for path, job in list(jobs.items()):
        watcher.advanced(labels[path], 0)
        job.run(partial(watcher.advanced, labels[path]))
        yield path


def _in_workers(
    jobs: dict[Path, Job], labels: dict[Path, str], workers: int, watcher: Watcher
) -> Generator[Path, None, None]:
    """Loky, unlike multiprocessing, does not run the caller's script again in each worker."""
    needs = {path: {need.path for need in job.needs()} & jobs.keys() for path, job in jobs.items()}
    # Jobs that others wait for go first, so that no core idles later.
    queue = sorted(needs, key=lambda path: -sum(path in needed for needed in needs.values()))
    reports = get_context().SimpleQueue()
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(reports, os.getpid()), env={"OMP_NUM_THREADS": "1"}
    )
    running: dict[Future[None], Path] = {}
    done: set[Path] = set()
    try:
        while queue or running:
            for path in [path for path in queue if needs[path] <= done][: workers - len(running)]:
                queue.remove(path)
                watcher.advanced(labels[path], 0)
                running[pool.submit(_run_in_worker, jobs[path], labels[path])] = path
            finished = wait(running, REPORT_SECONDS, FIRST_COMPLETED).done
            while not reports.empty():
                watcher.advanced(*reports.get())
            for future in finished:
                future.result()
                done.add(running[future])
                yield running.pop(future)
    except loky.BrokenProcessPool:
        raise BenchError(
            "a worker process died, perhaps out of memory; run again with fewer --workers to resume"
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


_reports: Any = None


def _start_worker(reports: Any, parent: int) -> None:
    global _reports
    _reports = reports
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C and stops its workers

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(REPORT_SECONDS)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_in_worker(job: Job, label: str) -> None:
    job.run(lambda steps: _reports.put((label, steps)))
