"""Choosing a method's records in a run folder, and copying them with all that they name."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from marlrobust_bench.benchmark.sources import AttackSource, DefenseSource, Source
from marlrobust_bench.benchmark.stored import needs_code, pool_file
from marlrobust_bench.benchmark.weights import file_of
from marlrobust_bench.catalog import ATTACKS, BOARD_SEEDS, BUDGETS
from marlrobust_bench.errors import UsageError
from marlrobust_bench.manifest import MANIFEST, Manifest, record_digest
from marlrobust_bench.report.reading import find_records
from marlrobust_bench.results import BUILT_IN, OUTSIDE, Record
from marlrobust_bench.shipped import zoo_path
from marlrobust_bench.submissions.rules import NOT_COUNTED, team_of


def _made_by(record: Record, kind: str, source: Source) -> bool:
    version = getattr(record, f"{kind}_version").partition("+")[0]
    return (getattr(record, kind), version) == (source.name, source.version)


def _belongs_on_a_board(record: Record, kind: str, root: Path) -> bool:
    if record.changed_settings or ":" in record.task or record.budget not in BUDGETS:
        return False
    if record.budget != "smoke" and record.seed >= BOARD_SEEDS[record.budget]:
        return False
    if kind == "attack":
        return not needs_code(record, root)
    attack = ATTACKS.entries.get(record.attack) if record.attack_version == BUILT_IN else None
    return attack is not None and attack.in_all and attack.track in (None, record.track)


def choose_records(
    method: str | Path, root: Path, filters: Mapping[str, str]
) -> tuple[str, Source, dict[Path, Record]]:
    """Its kind and source, and its records with default settings: at the largest budget, from the latest mrbench.

    Where a cell was run both with and without the zoo, the zoo's record is the one that can stand on a board.
    """
    if str(method) in {*DefenseSource.registered(), *AttackSource.registered()}:
        raise UsageError(f"{method} comes from a package; a submission is one file, so run and submit it as a file")
    source, found = DefenseSource.find(method), find_records([root / "records" if root.is_dir() else root]).files
    kind = (
        "attack" if source.file and any(_made_by(record, "attack", source) for record in found.values()) else "defense"
    )
    own = {file: record for file, record in found.items() if _made_by(record, kind, source)}
    if not own:
        raise UsageError(f"{root} has no records of {method} as it is now; run it first, also after any edit")
    if kind == "defense" and any(record.backbone == OUTSIDE for record in own.values()):
        raise UsageError(NOT_COUNTED)
    wanted = ((file, each) for file, each in own.items() if all(getattr(each, k) == v for k, v in filters.items()))
    if not (fit := {file: record for file, record in wanted if _belongs_on_a_board(record, kind, root)}):
        raise UsageError(
            f"no record of {method} fits a board. One needs a built-in task, default settings, seeds from 0, and "
            + ("a team that loads without its author's code" if kind == "attack" else "a built-in attack of its track")
        )
    last = max(fit.values(), key=lambda record: (BUDGETS.index(record.budget), record.created))
    latest = last.budget, last.source_digest
    files = (file for file, each in fit.items() if (each.budget, each.source_digest) == latest)
    zoo_last = sorted(files, key=lambda file: fit[file].team.path == zoo_path(fit[file]))
    cells = {(team_of(fit[file]), fit[file].track, fit[file].attack, fit[file].seed): file for file in zoo_last}
    return kind, source, {file: fit[file] for file in cells.values()}


def pack(kind: str, source: Source, records: dict[Path, Record], root: Path, folder: Path) -> Manifest:
    """`folder` gets a run folder's layout, so that `report` and `replay` read it too."""
    copies = {Path("records", file.name): file for file in records}
    for record in records.values():
        attackers = (restart.weights for attempt in record.attempts for restart in attempt.restarts)
        copies[Path(record.team.path)] = file_of(record.team, root, "team")
        copies |= {Path(weights.path): file_of(weights, root, "attacker") for weights in attackers}
        if (pool := pool_file(record, root)) and pool.is_relative_to(root / "pools"):
            copies[pool.relative_to(root)] = pool
    if source.file:
        copies[Path(source.name)] = source.file
    for name, file in copies.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
    digests = {file.name: record_digest(file) for file in records}
    manifest = Manifest.model_validate(
        {"kind": kind, "name": source.name, "code": source.file and source.name, "records": digests}
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", "utf-8")
    return manifest
