"""The `mrbench` command."""

import json
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from marlrobust_bench.benchmark import api
from marlrobust_bench.benchmark.listing import CATALOGS, list_names
from marlrobust_bench.catalog import ATTACKS, BACKBONES, BUDGETS, COMMS, DEFENSES, DEVICES, TRACKS
from marlrobust_bench.cli.lists import listing_lines
from marlrobust_bench.cli.progress import RunDisplay
from marlrobust_bench.errors import BenchError, UsageError
from marlrobust_bench.experiments.api import experiment
from marlrobust_bench.experiments.grids import EXPERIMENTS
from marlrobust_bench.report.api import make_report
from marlrobust_bench.report.formats import FORMATS
from marlrobust_bench.version import __version__

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Defense = Annotated[str, Option(help=f"{', '.join(DEFENSES.entries)}, or path/to/file.py.")]
Task = Annotated[str | None, Option(help="One from 'mrbench list tasks'. Default: the track's.")]
Budget = Annotated[str, Option(help=f"{', '.join(BUDGETS)}.")]
Seeds = Annotated[str, Option(help="Training seeds, as in 0,1,2.")]
Device = Annotated[str, Option(help=f"{', '.join(DEVICES)}.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; see 'mrbench list settings'.")
]
Out = Annotated[Path, Option(help="Folder for records and weights. What it holds is reused.")]
Workers = Annotated[int | None, Option(help="Processes that train at once. Default: one a core.")]


@app.callback(invoke_without_command=True)
def mrbench(
    context: typer.Context, version: Annotated[bool, Option("--version", help="Show the version.")] = False
) -> None:
    """A benchmark for adversarial robustness in cooperative multi-agent reinforcement learning."""
    if version or context.invoked_subcommand is None:
        print(f"mrbench {__version__}" if version else context.get_help())
        raise typer.Exit


@app.command()
def run(
    defense: Defense = "none",
    attack: Annotated[str, Option(help=f"One or more of {', '.join(ATTACKS.entries)}, with commas; or all.")] = "none",
    task: Task = None,
    comm: Annotated[str | None, Option(help=f"{', '.join(COMMS.entries)}. Default: the track's.")] = None,
    backbone: Annotated[str | None, Option(help=f"{', '.join(BACKBONES)}. Default: the defense's.")] = None,
    track: Annotated[
        str | None, Option(help=f"{', '.join(TRACKS)}. Default: the first attack's, or else the defense's.")
    ] = None,
    budget: Budget = "quick",
    seeds: Seeds = "0",
    device: Device = "auto",
    overrides: Overrides = None,
    out: Out = Path("runs"),
    workers: Workers = None,
    as_json: Annotated[bool, Option("--json", help="Print each record as one line of JSON.")] = False,
) -> None:
    """Train a defended team, train attackers against it, and score it."""
    with closing(RunDisplay(as_json)) as display:
        api.run(
            defense,
            attack,
            task=task,
            comm=comm,
            backbone=backbone,
            track=track,
            budget=budget,
            seeds=seeds,
            device=device,
            set=overrides or (),
            out=out,
            workers=workers,
            watcher=display,
        )


@app.command("experiment")
def experiment_command(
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
        findings = experiment(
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


@app.command()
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
        file = api.build_pool(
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


@app.command()
def report(
    folders: Annotated[list[Path] | None, Argument(help="Run folders. Default: runs.", show_default=False)] = None,
    format: Annotated[str, Option(help=f"{', '.join(FORMATS)}.")] = "table",
    output: Annotated[Path | None, Option(help="Write to this file, not to standard output.")] = None,
) -> None:
    """Show the stored scores, averaged over seeds."""
    text = make_report(*folders or (), format=format, output=output)
    if output is None:
        print(text, end="")


@app.command("list")
def list_command(
    kind: Annotated[str | None, Argument(help=f"{', '.join(CATALOGS)} or settings.", show_default=False)] = None,
    defense: Defense = "none",
    task: Task = None,
    budget: Budget = "quick",
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """List what can be named. --defense, --task and --budget choose whose settings or sizes are shown."""
    lists = {
        name: list_names(name, defense=defense, task=task, budget=budget) for name in ([kind] if kind else CATALOGS)
    }
    if as_json:
        print(json.dumps(lists[kind] if kind else lists, indent=1))
        return
    for name, entries in lists.items():
        print(name, *listing_lines(entries, detailed=kind == "tasks"), sep="\n")


def main() -> None:
    """Anything that is the user's to mend is one line on standard error."""
    try:
        sys.exit(app(prog_name="mrbench", standalone_mode=False))
    except (BenchError, OSError, typer.TyperException) as error:
        message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        print("error:", " ".join(message.splitlines()), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError | typer.TyperException) else 1)
