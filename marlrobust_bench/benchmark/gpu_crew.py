"""The crew on GPUs: lanes of this process."""

import threading
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from itertools import count

import torch

from marlrobust_bench.benchmark.crews import REPORT_SECONDS, Advanced, Crew
from marlrobust_bench.benchmark.jobs import Job
from marlrobust_bench.compute.lanes import MOST_LANES, open_lane, taking_turns
from marlrobust_bench.errors import UsageError

USUAL_LANES = 8  # on a GPU
BYTES_A_LANE = 5e9


def count_lanes(asked: int | None) -> int:
    gpus = torch.cuda.device_count()
    if asked and asked > MOST_LANES * gpus:
        raise UsageError(f"a GPU takes at most {MOST_LANES} workers, so use at most {MOST_LANES * gpus}; got {asked}")
    memory = min(torch.cuda.get_device_properties(gpu).total_memory for gpu in range(gpus))
    return asked or gpus * max(1, min(USUAL_LANES, int(memory / BYTES_A_LANE)))


class Lanes(Crew):
    def __init__(self, size: int, advanced: Advanced) -> None:
        self.size, self._advanced, indices = size, advanced, count()
        self._threads = ThreadPoolExecutor(size, initializer=lambda: open_lane(next(indices)))
        self._steps: dict[str, int] = {}
        self._closed = threading.Event()

    def start(self, job: Job, label: str, wait: bool) -> Future[bool]:
        def on_steps(steps: int) -> None:
            if self._closed.is_set():
                raise CancelledError
            self._steps[label] = steps

        def run() -> bool:
            # Waiting for another run's lock in its turn would stop every lane, so it is asked for again instead.
            self._closed.wait(REPORT_SECONDS * wait)
            with taking_turns():
                on_steps(0)
                try:
                    return job.run(on_steps, wait=False)
                finally:
                    self._steps.pop(label, None)

        return self._threads.submit(run)

    def report(self) -> None:
        for label, steps in self._steps.copy().items():
            self._advanced(label, steps)

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown()
