"""A job makes one file in the run folder. If the file is there, the job is done."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from marlrobust_bench.benchmark.plan import Plan
from marlrobust_bench.compute.devices import one_thread

OnSteps = Callable[[int], None]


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
            if not self.path.exists():
                self.make(on_steps)
            shutil.rmtree(self.checkpoints, ignore_errors=True)
        return True
