"""Showing a run: progress on standard error, results on standard output."""

import time
from collections.abc import Mapping

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.report.tables import printable
from marlrobust_bench.results import Record


class RunDisplay(Watcher):
    """Bars on a terminal; in a log, one line for each finished job."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
        )
        self._bars = Progress(
            *columns,
            console=self._console,
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=90,
            disable=not self._console.is_terminal,
        )
        self._steps: Mapping[str, int] = {}
        self._taken: dict[str, int] = {}
        self._running: dict[str, tuple[TaskID, float]] = {}

    def chose(self, choices: Mapping[str, str]) -> None:
        self.noted("  ".join(f"{option} {choice}" for option, choice in choices.items()))

    def noted(self, text: str) -> None:
        self._console.print(printable(text))

    def estimated(self, cells: int, finished: int, seconds: float, workers: int) -> None:
        outlook = f"; the rest will take about {_duration(seconds)} with {workers} at once" * (finished < cells)
        self.noted(f"cells finished: {finished:,} of {cells:,}{outlook}")

    def planned(self, steps: Mapping[str, int]) -> None:
        self._steps = steps
        self._whole = self._bars.add_task("whole run", total=sum(steps.values()))
        self._bars.start()
        if not steps:
            self._console.print("already done: reusing the stored results")

    def advanced(self, label: str, steps: int) -> None:
        if label not in self._running:
            self._running[label] = self._bars.add_task(printable(label), total=self._steps[label]), time.monotonic()
        self._taken[label] = steps
        self._bars.update(self._running[label][0], completed=steps)
        self._bars.update(self._whole, completed=sum(self._taken.values()))

    def finished(self, label: str) -> None:
        self._end(label, "")

    def failed(self, label: str, error: BaseException) -> None:
        self._end(label, "failed after ")

    def _end(self, label: str, how: str) -> None:
        self.advanced(label, self._steps[label])
        bar, started = self._running.pop(label)
        self._bars.remove_task(bar)
        left = self._bars.tasks[0].time_remaining
        outlook = f", about {_duration(left)} left" if left else ""
        done = len(self._taken) - len(self._running)
        self.noted(f"[{done}/{len(self._steps)}] {label}: {how}{time.monotonic() - started:.0f} s{outlook}")

    def recorded(self, record: Record) -> None:
        self.close()  # or the bars would be drawn over the result
        print(record.model_dump_json() if self._as_json else printable(_summary(record)), flush=True)
        self._bars.start()

    def close(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _summary(record: Record) -> str:
    measure, sign = ("wins", "%") if record.score_unit == "win %" else (record.score_unit, "")
    parts = [f"clean {record.clean.score:.1f}{sign}"]
    if record.strongest:
        parts.append(f"attacked {record.score:.1f}{sign} ({record.attack}, strongest: {record.strongest})")
    if slots := record.attacked.slot_scores:
        parts.append(f"by slot {' '.join('-' if score is None else f'{score:.0f}' for score in slots)}")
    if record.comm != "silent":
        parts.append(f"muted {record.muted.score:.1f}{sign}")
    if record.attacked.certified is not None:
        parts.append(f"certified steps {record.attacked.certified:.1%}")
    flags = f"  flags: {', '.join(record.flags)}" if record.flags else ""
    backbone = "" if record.backbone == "mappo" else f" ({record.backbone})"
    return f"{record.defense}{backbone} on {record.task}, seed {record.seed}, {measure}: {', '.join(parts)}{flags}"
