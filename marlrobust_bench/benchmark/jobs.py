"""A job makes one file in the run folder. If the file is there, the job is done."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from marlrobust_bench.benchmark.overrides import setting_fields
from marlrobust_bench.benchmark.plan import Plan
from marlrobust_bench.compute.devices import one_thread
from marlrobust_bench.errors import BenchError

OnSteps = Callable[[int], None]
MEMORY_SETTINGS = (".envs", ".buffer_megabytes", "score.batch")


@dataclass(frozen=True)
class Workspace:
    root: Path
    device: torch.device


@dataclass(frozen=True)
class Job(ABC):
    space: Workspace
    plan: Plan

    @property
    @abstractmethod
    def path(self) -> Path: ...

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    @abstractmethod
    def steps(self) -> int:
        """About how many environment steps it takes, for progress bars."""

    @property
    def sections(self) -> Sequence[str]:
        """Those of the settings that decide how much memory it takes."""
        return ("score",)

    def needs(self) -> Sequence["Job"]:
        return ()

    @abstractmethod
    def make(self, on_steps: OnSteps) -> None: ...

    @property
    def checkpoints(self) -> Path:
        return self.space.root / "work" / self.path.name

    def run(self, on_steps: OnSteps, wait: bool = True) -> bool:
        """False if another run is at this job and `wait` is not set. The lock lets two runs share a folder."""
        self.checkpoints.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(f"{self.checkpoints}.lock").acquire(blocking=wait)
        except Timeout:
            return False
        with held, one_thread():
            try:
                if not self.path.exists():
                    self.make(on_steps)
            except torch.OutOfMemoryError:
                raise BenchError(self._out_of_memory()) from None
            shutil.rmtree(self.checkpoints, ignore_errors=True)
        return True

    def _out_of_memory(self) -> str:
        settings = self.plan.settings
        keys = (key for key, _ in setting_fields(type(settings)) if key.partition(".")[0] in self.sections)
        sizes = ", ".join(f"{key} (now {attrgetter(key)(settings):g})" for key in keys if key.endswith(MEMORY_SETTINGS))
        return f"the GPU ran out of memory in '{self.label}'; use fewer --workers, or with --set lower {sizes}"
