"""The commands for a method of one's own: from `new` to `verify`."""

import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import marlrobust_bench as bench
from marlrobust_bench.cli.options import Backbone, Comm, Device, Only, Overrides, Task, Track, Workers
from marlrobust_bench.cli.progress import RunDisplay
from marlrobust_bench.report.tables import printable
from marlrobust_bench.workshop.new import KINDS


def new(
    name: Annotated[str, Argument(help="Of the file, as in my_defense.")],
    kind: Annotated[str, Option(help=f"{', '.join(KINDS)}.")] = "defense",
) -> None:
    """Write a short, working defense, attack or team to start from."""
    file = bench.new(name, kind)
    run = f"mrbench run --{kind} {file}{' --attack all' * (kind != 'attack')} --budget smoke"
    print(f"Wrote {file}. Edit it, then:\n  mrbench check {file}\n  {run}")


def check(
    method: Annotated[str, Argument(help="The file of a defense, attack or team, or a registered name.")],
    task: Task = None,
    comm: Comm = None,
    backbone: Backbone = None,
    track: Track = None,
    overrides: Overrides = None,
) -> None:
    """Run a method briefly, and look for faults that would make its scores wrong."""
    found = bench.check(method, task=task, comm=comm, backbone=backbone, track=track, set=overrides)
    for name, faults in found.items():
        print(f"{'FAIL' if faults else 'ok':4}  {name}", *(f"      {printable(fault)}" for fault in faults), sep="\n")
    raise typer.Exit(int(any(found.values())))


def submit(
    method: Annotated[str, Argument(help="The file of a defense or attack, or a built-in defense.")],
    task: Only = None,
    comm: Only = None,
    backbone: Only = None,
    track: Only = None,
    budget: Annotated[str | None, Option(help="Default: the largest that it has run at.")] = None,
    out: Annotated[Path, Option(help="The run folder that holds its records.")] = Path("runs"),
    output: Annotated[Path | None, Option(help="A new folder. Default: submissions/NAME.")] = None,
) -> None:
    """Pack a method with its records and weights, for a pull request."""
    folder = bench.submit(
        method, task=task, comm=comm, backbone=backbone, track=track, budget=budget, out=out, output=output
    )
    print(printable(f"Wrote {folder}, with these records:"))
    print(*(f"  {file.name}" for file in sorted(folder.glob("records/*"))), sep="\n")
    print(printable(f"It is self-reported until: mrbench verify {shlex.quote(str(folder))}"))


def verify(
    folder: Annotated[Path, Argument(help="One that 'mrbench submit' wrote.")],
    trust: Annotated[bool, Option("--trust", help="Run the submitter's code without asking.")] = False,
    attacker_seed: Annotated[int | None, Option(help="For the fresh attackers. Default: a random one.")] = None,
    device: Device = "auto",
    workers: Workers = None,
) -> None:
    """Check a submission, score it again and attack it afresh. This runs the submitter's code, and asks first."""

    def consent(code: Path) -> bool:
        if not (trust or sys.stdin.isatty()):
            return False
        warning = f"verify is about to run the submitter's code, {code}, with your rights and no sandbox."
        print(printable(warning), file=sys.stderr)
        return trust or typer.confirm("Run it?", err=True)

    with closing(RunDisplay(as_json=False)) as display:
        result = bench.verify(
            folder, trust=consent, attacker_seed=attacker_seed, device=device, workers=workers, watcher=display
        )
    for score in result.fresh_scores:
        print(printable(f"{score.cell}: recorded {score.recorded:.1f}, fresh attackers {score.fresh:.1f}"))
    print(printable(f"Verified {folder}: attacker seed {result.attacker_seed}."))
