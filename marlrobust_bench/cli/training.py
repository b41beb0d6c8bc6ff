"""The commands that train."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import marlrobust_bench as bench
from marlrobust_bench.catalog import ATTACKS
from marlrobust_bench.cli.options import (
    Backbone,
    Budget,
    Comm,
    Defense,
    Device,
    JsonLines,
    Out,
    Overrides,
    Seeds,
    Task,
    Track,
    Workers,
    Zoo,
)
from marlrobust_bench.cli.progress import RunDisplay
from marlrobust_bench.experiments.grids import EXPERIMENTS
from marlrobust_bench.report.tables import printable


def run(
    defense: Defense = "none",
    attack: Annotated[
        str, Option(help=f"One or more of {', '.join(ATTACKS.entries)} or path/to/file.py, with commas; or all.")
    ] = "none",
    task: Task = None,
    comm: Comm = None,
    backbone: Backbone = None,
    track: Track = None,
    budget: Budget = "quick",
    seeds: Seeds = "0",
    zoo: Zoo = False,
    device: Device = "auto",
    overrides: Overrides = None,
    out: Out = Path("runs"),
    workers: Workers = None,
    as_json: JsonLines = False,
) -> None:
    """Train a defended team, train attackers against it, and score it."""
    with closing(RunDisplay(as_json)) as display:
        bench.run(
            defense,
            attack,
            task=task,
            comm=comm,
            backbone=backbone,
            track=track,
            budget=budget,
            seeds=seeds,
            zoo=zoo,
            device=device,
            set=overrides or (),
            out=out,
            workers=workers,
            watcher=display,
        )


def sweep(
    file: Annotated[Path, Argument(help="A TOML file of tasks, defenses, attacks, settings and seeds.")],
    shard: Annotated[str | None, Option(metavar="I/N", help="Do one of N parts, as in a Slurm array.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on a Ray cluster: HOST:PORT, or auto.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count the cells and estimate the time.")] = False,
    time_limit: Annotated[float | None, Option(metavar="MINUTES", help="Stop then. The same command resumes.")] = None,
    zoo: Zoo = False,
    device: Device = "auto",
    out: Out = Path("runs"),
    workers: Workers = None,
    as_json: JsonLines = False,
) -> None:
    """Run every cell of a sweep file that the run folder lacks."""
    with closing(RunDisplay(as_json)) as display:
        result = bench.sweep(
            file,
            shard=shard,
            ray=ray,
            dry_run=dry_run,
            time_limit=time_limit,
            zoo=zoo,
            device=device,
            out=out,
            workers=workers,
            watcher=display,
        )
    for word, mishaps in (("skipped", result.skipped), ("failed", result.failed)):
        for command, reason in mishaps:
            print(f"{word}: {printable(command)}\n  {printable(reason)}", file=sys.stderr)
    if not dry_run:
        counts = f"cells: {len(result.records)} done, {len(result.skipped)} skipped, {len(result.failed)} failed"
        left = f", {result.unfinished} left at the time limit; repeat the command to resume" * bool(result.unfinished)
        print(counts + left, file=sys.stderr)
    raise Exit(int(bool(result.failed)))


def experiment(
    name: Annotated[str, Argument(help=" ".join(f"{e.name}: {e.summary}." for e in EXPERIMENTS.entries.values()))],
    task: Task = None,
    budget: Budget = "quick",
    seeds: Seeds = "0",
    device: Device = "auto",
    overrides: Overrides = None,
    out: Out = Path("runs"),
    workers: Workers = None,
) -> None:
    """Run an experiment of the DAAG+CAPE paper or the DMAC paper."""
    with closing(RunDisplay(as_json=False)) as display:
        findings = bench.experiment(
            name,
            task=task,
            budget=budget,
            seeds=seeds,
            device=device,
            set=overrides or (),
            out=out,
            workers=workers,
            watcher=display,
        )
    print(f"\n{findings.text}", end="")


def pool(
    task: Task = None,
    budget: Budget = "quick",
    output: Annotated[Path, Option(help="Folder for the pool and its manifest.")] = Path("adversaries"),
    device: Device = "auto",
    overrides: Overrides = None,
    out: Out = Path("runs"),
    workers: Workers = None,
) -> None:
    """Train a task's pool of held-out traitors."""
    with closing(RunDisplay(as_json=False)) as display:
        file = bench.build_pool(
            task,
            budget=budget,
            device=device,
            set=overrides or (),
            output=output,
            out=out,
            workers=workers,
            watcher=display,
        )
    print(file)
