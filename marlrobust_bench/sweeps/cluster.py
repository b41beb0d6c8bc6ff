"""A Ray cluster as the crew. Its nodes share the run folder, so a job that is begun again resumes."""

from concurrent.futures import Future
from typing import Any

from marlrobust_bench.benchmark.crews import Crew
from marlrobust_bench.benchmark.jobs import Job, Workspace
from marlrobust_bench.errors import UsageError
from marlrobust_bench.version import source_digest


def _run_on_node(job: Job, wait: bool, driver_source: str) -> bool:
    if source_digest() != driver_source:
        raise UsageError("a node has another version of mrbench than the driver; install the same on all")
    if not (job.space.root / "records").is_dir():
        raise UsageError(f"a node cannot see {job.space.root}; choose an --out on a file system that all nodes share")
    return job.run(lambda steps: None, wait)


class RayCluster(Crew):
    def __init__(self, address: str, space: Workspace, workers: int | None) -> None:
        try:
            import ray
        except ImportError:
            raise UsageError("--ray needs the 'ray' extra: pip install '.[ray]' in a clone") from None

        self._ray, self._connects = ray, not ray.is_initialized()
        if self._connects:
            try:
                ray.init(address=address, logging_level="error", log_to_driver=False)
            except (ConnectionError, ValueError) as error:
                raise UsageError(f"cannot join a Ray cluster at {address}: {error}") from None
        resource = "GPU" if space.device.type == "cuda" else "CPU"
        self._running: set[Any] = set()
        self.size = workers or int(ray.cluster_resources().get(resource, 0))
        if not self.size:
            self.close()
            raise UsageError(f"the Ray cluster has no {resource}; add nodes, or give --workers to wait for them")
        self.deaths = (ray.exceptions.WorkerCrashedError, ray.exceptions.NodeDiedError, ray.exceptions.OutOfMemoryError)
        self._run: Any = ray.remote(num_cpus=1, num_gpus=int(resource == "GPU"), max_retries=0)(_run_on_node)

    def start(self, job: Job, label: str, wait: bool) -> Future[bool]:
        task, future = self._run.remote(job, wait, source_digest()), Future[bool]()
        self._running.add(task)

        def ended(remote: Future[bool]) -> None:
            self._running.discard(task)
            if error := remote.exception():
                future.set_exception(getattr(error, "cause", None) or error)  # the job's own, without Ray's traceback
            else:
                future.set_result(remote.result())

        task.future().add_done_callback(ended)
        return future

    def close(self) -> None:
        for task in list(self._running):
            self._ray.cancel(task, force=True)
        if self._connects:
            self._ray.shutdown()
