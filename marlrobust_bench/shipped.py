"""The leaderboards that come with mrbench, and the zoo of their teams."""

from functools import cache
from pathlib import Path

from marlrobust_bench.errors import unknown
from marlrobust_bench.results import RECORD_SUFFIX, Record, read_record

_PACKAGE = Path(__file__).resolve().parent
LEADERBOARDS = (_PACKAGE if (_PACKAGE / "leaderboards").is_dir() else _PACKAGE.parent) / "leaderboards"
"""Laid out as a run folder. A wheel holds it in the package, and a clone beside it."""
SHIPPED_RECORDS = LEADERBOARDS / "records"
ZOO_PREFIX = "zoo:"


def zoo_name(task: str, defense: str, comm: str, backbone: str, budget: str, seed: int) -> str:
    return f"{ZOO_PREFIX}{task}/{defense}/{comm}/{backbone}/{budget}/{seed}"


def zoo_path(record: Record) -> str:
    """Of its team, in the leaderboards and in a run folder."""
    return f"teams/zoo-{record.team.sha256[:16]}.safetensors"


@cache
def zoo() -> dict[str, Record]:
    """One record of each team, which holds the path and hash of its weights."""
    records = map(read_record, sorted(SHIPPED_RECORDS.glob(f"*{RECORD_SUFFIX}")))
    return dict(sorted({zoo_name(r.task, r.defense, r.comm, r.backbone, r.budget, r.seed): r for r in records}.items()))


def zoo_record(name: str) -> Record:
    if name not in zoo():
        raise unknown("team", name, zoo(), listing="'mrbench list zoo' shows them all.")
    return zoo()[name]
