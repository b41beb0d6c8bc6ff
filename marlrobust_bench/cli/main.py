"""The `mrbench` command."""

import sys
import warnings
from typing import Annotated

import typer
from typer import Option

from marlrobust_bench.cli import methods, reading, training
from marlrobust_bench.errors import BenchError, RejectedError, UsageError
from marlrobust_bench.report.tables import printable
from marlrobust_bench.version import __version__

INTERRUPTED = 130

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(training.run)
app.command()(training.sweep)
app.command()(reading.report)
app.command()(reading.replay)
app.command("list")(reading.list_command)
app.command()(methods.new)
app.command()(methods.check)
app.command()(methods.submit)
app.command()(methods.verify)
app.command()(training.experiment)
app.command()(training.pool)


@app.callback(invoke_without_command=True)
def mrbench(
    context: typer.Context, version: Annotated[bool, Option("--version", help="Show the version.")] = False
) -> None:
    """A benchmark for adversarial robustness in cooperative multi-agent reinforcement learning."""
    if version or context.invoked_subcommand is None:
        print(f"mrbench {__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> None:
    """Anything that is the user's to mend is one line on standard error."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print("warning:", printable(str(message)), file=sys.stderr)
            status = app(prog_name="mrbench", standalone_mode=False)
        if status == INTERRUPTED:
            print("stopped; a run or sweep resumes when the command is repeated", file=sys.stderr)
        sys.exit(status)
    except RejectedError as error:
        print("rejected:", *(f"  {printable(problem)}" for problem in error.problems), sep="\n", file=sys.stderr)
        sys.exit(1)
    except typer.Abort:
        sys.exit(1)
    except (BenchError, OSError, typer.TyperException) as error:
        message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        print("error:", printable(message), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError | typer.TyperException) else 1)
