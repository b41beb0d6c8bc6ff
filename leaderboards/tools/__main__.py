"""Run sweeps, keep their results, and remake the pages."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from leaderboards.tools.collecting import collect
from leaderboards.tools.pages import pages
from leaderboards.tools.picture import draw_boards
from marlrobust_bench import sweep
from marlrobust_bench.cli.progress import RunDisplay
from marlrobust_bench.shipped import LEADERBOARDS


def main(
    names: Annotated[list[str] | None, typer.Argument()] = None, out: Path = Path("runs"), device: str = "cpu"
) -> None:
    for name in names or ():
        with closing(RunDisplay(as_json=False)) as display:
            result = sweep(LEADERBOARDS / "sweeps" / f"{name}.toml", out=out, device=device, watcher=display)
        for command, reason in (*result.failed, *result.skipped):
            raise SystemExit(f"{name} is incomplete, so none of it is kept: {command}: {reason}")
        collect(name, result.records, out, LEADERBOARDS)
    for path, text in pages().items():
        path.write_text(text, "utf-8")
    draw_boards(LEADERBOARDS / "boards.png")


if __name__ == "__main__":
    typer.run(main)
