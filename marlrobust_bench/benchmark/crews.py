"""Who does the jobs: this process, or one single-threaded process a core."""

import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import loky
from loky.backend import get_context

if TYPE_CHECKING:
    from marlrobust_bench.benchmark.jobs import Job

REPORT_SECONDS = 0.2
# glibc would hand large tensors back to the system, and faulting them in again can take longer than the sums.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}
Advanced = Callable[[str, int], None]


class Crew(ABC):
    size: int
    deaths: tuple[type[Exception], ...] = ()
    """What a job's future raises when its worker was killed."""

    @abstractmethod
    def start(self, job: "Job", label: str, wait: bool) -> Future[bool]:
        """The future of `job.run`. At most `size` are asked for at once."""

    def report(self) -> None:  # noqa: B027
        """Pass on how far the jobs have come."""

    def close(self) -> None:  # noqa: B027
        """Stop whatever still runs."""


class ThisProcess(Crew):
    size = 1

    def __init__(self, advanced: Advanced) -> None:
        self._advanced = advanced

    def start(self, job: "Job", label: str, wait: bool) -> Future[bool]:
        future: Future[bool] = Future()
        try:
            future.set_result(job.run(partial(self._advanced, label), wait))
        except Exception as error:
            future.set_exception(error)
        return future


class Worker:
    """A pool of one, so that its death takes no other job along.

    Loky, unlike multiprocessing, does not run the caller's script again.
    """

    def __init__(self) -> None:
        self.future: Future[bool] | None = None
        self._pool: Any = None
        self._reports: Any = None

    def warm_up(self) -> None:
        """Start the process now, so that it imports torch while the caller does."""
        self.submit(_import_jobs)

    def submit(self, *call: Any) -> Future[bool]:
        # Python would let a file in the working folder stand in for any module of the new processes.
        with patch.dict(os.environ, PYTHONSAFEPATH="1", OMP_NUM_THREADS="1", **KEEP_FREED_MEMORY):
            if self._pool is None:
                self._reports = get_context().SimpleQueue()
                self._pool = loky.ProcessPoolExecutor(
                    1, initializer=_start_worker, initargs=(self._reports, os.getpid())
                )
            future: Future[bool] = self._pool.submit(*call)
        return future

    def reports(self) -> Iterator[tuple[str, int]]:
        while self._pool and not self._reports.empty():
            yield self._reports.get()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)


class Processes(Crew):
    deaths = (loky.BrokenProcessPool,)

    def __init__(self, size: int, advanced: Advanced, first: Worker | None) -> None:
        self.size, self._advanced = size, advanced
        self._workers = [first or Worker(), *(Worker() for _ in range(size - 1))]

    def start(self, job: "Job", label: str, wait: bool) -> Future[bool]:
        index, worker = next((i, each) for i, each in enumerate(self._workers) if not each.future or each.future.done())
        try:
            worker.future = worker.submit(_run_in_worker, job, label, wait)
        except self.deaths:
            worker.close()
            self._workers[index] = Worker()
            return self.start(job, label, wait)
        return worker.future

    def report(self) -> None:
        for worker in self._workers:
            for label, steps in worker.reports():
                self._advanced(label, steps)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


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


def _import_jobs() -> None:
    import_module("marlrobust_bench.benchmark.record_job")


def _run_in_worker(job: "Job", label: str, wait: bool) -> bool:
    return job.run(lambda steps: _reports.put((label, steps)), wait)
