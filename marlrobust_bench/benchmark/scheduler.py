"""Running jobs in the order of their needs."""

import heapq
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from graphlib import TopologicalSorter
from pathlib import Path

from marlrobust_bench.benchmark.crews import REPORT_SECONDS, Crew
from marlrobust_bench.benchmark.jobs import Job
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.errors import BenchError

LIVES = 3  # of a job whose worker dies; each resumes from its checkpoint
HEAD_START = 16  # places in the queue, for each further worker and each job that must follow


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


def _distinct_labels(jobs: Mapping[Path, Job]) -> dict[Path, str]:
    """A watcher tells jobs apart by label, and an experiment's may differ only in their settings."""
    seen: Counter[str] = Counter()
    labels = {}
    for path, job in jobs.items():
        seen[job.label] += 1
        labels[path] = job.label if seen[job.label] == 1 else f"{job.label} #{seen[job.label]}"
    return labels


def _places(needs: Mapping[Path, Sequence[Path]], workers: int) -> dict[Path, int]:
    """The goals' own order, so that results come early, but with a head start for what others wait for."""
    followers = dict.fromkeys(needs, 0)
    for path in reversed(list(needs)):
        for need in needs[path]:
            followers[need] = max(followers[need], followers[path] + 1)
    return {path: index - HEAD_START * (workers - 1) * followers[path] for index, path in enumerate(needs)}


def _work_through(
    jobs: Mapping[Path, Job], crew: Crew, watcher: Watcher, check: Callable[[], None]
) -> Iterator[tuple[Job, BaseException | None]]:
    """Each job as it ends. One whose need has failed ends with that error, without being begun."""
    needs = {path: [need.path for need in job.needs() if need.path in jobs] for path, job in jobs.items()}
    labels, places, order = _distinct_labels(jobs), _places(needs, crew.size), TopologicalSorter(needs)
    watcher.planned({labels[path]: job.steps for path, job in jobs.items()})
    order.prepare()
    ready: list[tuple[bool, int, Path]] = []  # the flag: another run holds it, so it comes last and is waited for
    running: dict[Future[bool], Path] = {}
    errors: dict[Path, BaseException] = {}
    deaths: Counter[Path] = Counter()
    while order.is_active():
        check()
        for path in order.get_ready():
            if error := next((errors[need] for need in needs[path] if need in errors), None):
                errors[path] = error
                order.done(path)
                yield jobs[path], error
            else:
                heapq.heappush(ready, (False, places[path], path))
        while ready and len(running) < crew.size:
            held, _, path = heapq.heappop(ready)
            watcher.advanced(labels[path], 0)
            running[crew.start(jobs[path], labels[path], wait=held)] = path
        ended = wait(running, REPORT_SECONDS, FIRST_COMPLETED).done
        crew.report()
        for future in ended:
            path, error = running.pop(future), future.exception()
            if isinstance(error, crew.deaths):
                deaths[path] += 1
                error = BenchError("a worker died, perhaps out of memory; run again with fewer --workers to resume")
                if deaths[path] < LIVES:
                    heapq.heappush(ready, (False, places[path], path))
                    continue
            if error:
                errors[path] = error
                watcher.failed(labels[path], error)
            elif future.result():
                watcher.finished(labels[path])
            else:
                heapq.heappush(ready, (True, places[path], path))
                continue
            order.done(path)
            yield jobs[path], error


def complete[Goal: Job](
    goals: Sequence[Goal],
    jobs: Mapping[Path, Job],
    crew: Crew,
    watcher: Watcher,
    *,
    carry_on: bool = False,
    check: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Goal, BaseException | None]]:
    """Do the goals' missing `jobs`, and yield each goal, in order, as soon as it has ended.

    The first error is raised, or with `carry_on` yielded beside each goal that it stops. `check` is called often, and
    may end the work by raising.
    """
    waiting = deque(goals)
    ended: dict[Path, BaseException | None] = {}

    def due() -> Iterator[tuple[Goal, BaseException | None]]:
        while waiting and (waiting[0].path in ended or waiting[0].path not in jobs):
            goal = waiting.popleft()
            yield goal, ended.get(goal.path)

    for job, error in _work_through(jobs, crew, watcher, check):
        if error and not carry_on:
            raise error
        ended[job.path] = error
        yield from due()
    yield from due()
