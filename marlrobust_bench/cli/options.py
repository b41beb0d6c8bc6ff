"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from marlrobust_bench.catalog import BACKBONES, BUDGETS, COMMS, DEFENSES, DEVICES, TRACKS

Defense = Annotated[str, Option("--defense", "--team", help=f"{', '.join(DEFENSES.entries)}, or path/to/file.py.")]
Task = Annotated[str | None, Option(help="One from 'mrbench list tasks'. Default: the track's.")]
Comm = Annotated[str | None, Option(help=f"{', '.join(COMMS.entries)}. Default: the track's.")]
Backbone = Annotated[str | None, Option(help=f"{', '.join(BACKBONES)}. Default: the defense's.")]
Track = Annotated[str | None, Option(help=f"{', '.join(TRACKS)}. Default: the first attack's, or else the defense's.")]
Budget = Annotated[str, Option(help=f"{', '.join(BUDGETS)}.")]
Seeds = Annotated[str, Option(help="Training seeds, as in 0,1,2.")]
Device = Annotated[str, Option(help=f"{', '.join(DEVICES)}.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; see 'mrbench list settings'.")
]
Out = Annotated[Path, Option(help="Folder for records and weights. What it holds is reused.")]
Workers = Annotated[int | None, Option(help="Jobs at once. Default: one a core, or up to 8 a GPU.")]
Only = Annotated[str | None, Option(help="Only the records that have this one.")]
Zoo = Annotated[bool, Option("--zoo", help="Attack the leaderboards' own teams, and train none.")]
JsonLines = Annotated[bool, Option("--json", help="Print each record as one line of JSON.")]
