"""The commands that only read: `report`, `replay` and `list`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import marlrobust_bench as bench
from marlrobust_bench.benchmark.listing import CATALOGS
from marlrobust_bench.cli.lists import listing_lines
from marlrobust_bench.cli.options import Budget, Defense, Only, Task
from marlrobust_bench.report.formats import FORMATS
from marlrobust_bench.report.tables import printable


def report(
    folders: Annotated[
        list[Path] | None,
        Argument(help="Run folders. Default: runs, or if it has no records, the leaderboards.", show_default=False),
    ] = None,
    format: Annotated[
        str | None, Option(help=f"{', '.join(FORMATS)}. Default: by --output's suffix, or table.")
    ] = None,
    output: Annotated[Path | None, Option(help="Write to this file, not to standard output.")] = None,
    leaderboards: Annotated[bool, Option("--leaderboards", help="Rank them among the shipped boards.")] = False,
    against: Annotated[str, Option(help="The defense that the others are compared with, seed by seed.")] = "none",
    figures: Annotated[Path | None, Option(help="Also draw figures, as PNG and PDF, into this folder.")] = None,
    tensorboard: Annotated[Path | None, Option(help="Also write training curves into this folder.")] = None,
) -> None:
    """Show the stored scores as ranked boards."""
    text = bench.make_report(
        *folders or (),
        format=format,
        output=output,
        leaderboards=leaderboards,
        against=against,
        figures=figures,
        tensorboard=tensorboard,
        wrote=lambda path: print(printable(f"Wrote {path}"), file=sys.stderr),
    )
    if output is None:
        print(text, end="")


def replay(
    source: Annotated[Path, Argument(help="A record, or a run folder to take the lowest score from.")] = Path("runs"),
    defense: Annotated[str | None, Option("--defense", "--team", help="Only this one. A file may be run.")] = None,
    attack: Annotated[str | None, Option(help="Only this one. A file is run.")] = None,
    task: Only = None,
    seed: Annotated[int | None, Option(help="Only this one.")] = None,
    output: Annotated[Path, Option(help="The GIF.")] = Path("replay.gif"),
) -> None:
    """Draw the worst episode as a GIF, with the traitor, forged messages and cut links marked."""
    print(bench.replay(source, defense=defense, attack=attack, task=task, seed=seed, output=output))


def list_command(
    kind: Annotated[str | None, Argument(help=f"{', '.join(CATALOGS)}, zoo or settings.", show_default=False)] = None,
    defense: Defense = "none",
    task: Task = None,
    budget: Budget = "quick",
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """List what can be named. --defense, --task and --budget choose whose settings or sizes are shown."""
    lists = {
        name: bench.list_names(name, defense=defense, task=task, budget=budget)
        for name in ([kind] if kind else CATALOGS)
    }
    if as_json:
        print(json.dumps(lists[kind] if kind else lists, indent=1))
        return
    for name, entries in lists.items():
        print(name, *listing_lines(entries, detailed=kind == "tasks"), sep="\n")
