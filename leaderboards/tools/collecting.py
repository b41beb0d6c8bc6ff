"""Keeping a sweep's results. A board's join the shipped records and the zoo; any other sweep is a study."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from marlrobust_bench.atomic import write_atomically
from marlrobust_bench.benchmark.weights import file_of
from marlrobust_bench.names import file_name
from marlrobust_bench.report.reading import record_files
from marlrobust_bench.results import RECORD_SUFFIX, Record, read_record
from marlrobust_bench.shipped import zoo_path


def _write(folder: Path, record: Record) -> None:
    """Named by its cell alone, so that a new result takes the place of the old one."""
    cell = record.task, record.budget, record.comm, record.backbone, record.defense, record.attack, f"seed{record.seed}"
    name = file_name(*cell, *(f"{key}-{value}" for key, value in sorted(record.changed_settings.items())))
    write_atomically(folder / f"{name}{RECORD_SUFFIX}", f"{record.model_dump_json()}\n".encode())


def collect(name: str, records: Sequence[Record], runs: Path, leaderboards: Path) -> None:
    if not name.startswith("board-"):
        shutil.rmtree(leaderboards / "studies" / name, ignore_errors=True)
        for record in records:
            _write(leaderboards / "studies" / name, record)
        return
    for record in records:
        team = record.team.model_copy(update={"path": zoo_path(record)})
        write_atomically(leaderboards / team.path, file_of(record.team, runs, "team").read_bytes())
        _write(leaderboards / "records", record.model_copy(update={"team": team}))
    used = {leaderboards / read_record(file).team.path for file in record_files(leaderboards / "records")}
    for replaced in set(leaderboards.glob("teams/*.safetensors")) - used:
        replaced.unlink()
