"""A job makes one file in the run folder. If the file is there, the job is done."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import FileLock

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

    def run(self, on_steps: OnSteps) -> None:
        """The lock lets two runs share a folder without doing, or damaging, each other's work."""
        self.checkpoints.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.checkpoints}.lock"), one_thread():
            if not self.path.exists():
                self.make(on_steps)
            shutil.rmtree(self.checkpoints, ignore_errors=True)
