"""From grids to the records that they ask for, and a shard's part of those."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from marlrobust_bench.benchmark.overrides import setting_fields, unknown_setting
from marlrobust_bench.benchmark.plan import digest, make_plan
from marlrobust_bench.benchmark.requests import Request, find_attack, make_request
from marlrobust_bench.benchmark.running import goals_of
from marlrobust_bench.errors import BenchError, UsageError
from marlrobust_bench.sweeps.file import Grid, SweepFile

if TYPE_CHECKING:
    from marlrobust_bench.benchmark.jobs import Workspace
    from marlrobust_bench.benchmark.record_job import RecordJob

TEAM_AXES = {"tasks": "task", "defenses": "defense", "comms": "comm", "backbones": "backbone", "budgets": "budget"}


class Mishap(NamedTuple):
    command: str
    """Runs these cells alone."""
    reason: str

    @classmethod
    def of(cls, options: dict[str, Any], error: BaseException) -> "Mishap":
        overrides = options.get("overrides", {})
        named = [
            (name, str(value))
            for name, value in options.items()
            if name not in ("overrides", "zoo") and value is not None
        ]
        named += [("set", f"{key}={json.dumps(value, default=str)}") for key, value in overrides.items()]
        words = (word for name, value in named for word in (f"--{name}", value))
        reason = str(error) if isinstance(error, BenchError) else f"{type(error).__name__}: {error}"
        return cls(shlex.join(["mrbench", "run", *words, *["--zoo"] * options.get("zoo", False)]), reason)


def options_of(request: Request) -> dict[str, Any]:
    plan, attacks = request.plan, ",".join(str(attack.file or attack.name) for attack in request.attacks)
    own = {"defense": plan.defense.file or plan.defense.name, "attack": attacks, "overrides": dict(plan.overrides)}
    return request.choices | own | {"zoo": plan.zoo}


@dataclass
class Cells:
    requests: list[Request] = field(default_factory=list)
    skipped: list[Mishap] = field(default_factory=list)
    """Combinations that `run` would refuse."""
    failed: list[Mishap] = field(default_factory=list)

    @classmethod
    def of(cls, file: SweepFile, zoo: bool = False) -> "Cells":
        cells, grids = cls(), file.grids()
        known: dict[str, None] = {}
        for grid in grids:
            for options in _teams(grid, zoo):
                try:
                    keys = {key.lower(): key for key, _ in setting_fields(make_plan(**options).schema)}
                except UsageError as error:
                    cells.skipped.append(Mishap.of({k: v for k, v in options.items() if k != "attacks"}, error))
                    continue
                known |= dict.fromkeys(keys)
                cells._add(file, grid, options, {keys[key]: v for key, v in grid.settings.items() if key in keys})
        for key in (key for grid in grids for key in grid.settings if known and key not in known):
            with file.at(key.rpartition(".")[2]):
                raise unknown_setting(key, known)
        return cells

    def _add(self, file: SweepFile, grid: Grid, team: dict[str, Any], settings: dict[str, list[Any]]) -> None:
        for values in product(*settings.values()):
            overrides = dict(zip(settings, values, strict=True))
            plan = make_plan(**team, overrides=overrides)
            try:
                _ = plan.settings  # a wrong value is the file's fault, and not one cell's
            except UsageError as error:
                raise UsageError(f"{file.path}: {error}") from None
            options = {k: v for k, v in team.items() if k != "attacks"} | {"track": plan.track, "overrides": overrides}
            for attack in grid.axes["attacks"]:
                try:
                    request = make_request([attack], grid.axes["seeds"], **options)
                except UsageError as error:
                    self.skipped.append(Mishap.of(options | {"attack": attack}, error))
                else:  # the zoo may have only some of the seeds
                    self.requests += [replace(request, seeds=[s]) for s in request.seeds] if plan.zoo else [request]

    def goals(self, space: "Workspace") -> list["RecordJob"]:
        """Each once. The requests that turn out to have no meaning, or whose code fails, are noted."""
        goals: dict[Path, RecordJob] = {}
        for request in self.requests:
            try:
                goals |= {goal.path: goal for goal in goals_of(request, space)}
            except Exception as error:
                mishaps = self.skipped if isinstance(error, UsageError) else self.failed
                mishaps.append(Mishap.of(options_of(request), error))
        return list(goals.values())


def _teams(grid: Grid, zoo: bool) -> Iterator[dict[str, Any]]:
    attacks = [find_attack(name) for name in grid.axes["attacks"] if name != "all"]
    for track, *values in product(grid.axes["tracks"], *(grid.axes[axis] for axis in TEAM_AXES)):
        yield dict(zip(TEAM_AXES.values(), values, strict=True)) | {"track": track, "attacks": attacks, "zoo": zoo}


def parse_shard(shard: str) -> tuple[int, int]:
    """Counted from 0 or from 1, as a job array's indices may be: shard N of N is shard 0."""
    match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", shard)
    if not match or not int(match[2]) or int(match[1]) > int(match[2]):
        raise UsageError(f"bad shard {shard!r}; write I/N with I from 1 to N, or from 0 to N - 1, as in 2/4")
    return int(match[1]) % int(match[2]), int(match[2])


def by_team(goals: Sequence["RecordJob"], index: int = 0, shards: int = 1) -> list["RecordJob"]:
    """One shard's, whatever is finished. A team's stay together, beside those that share its first half."""
    families: dict[str, dict[Path, list[RecordJob]]] = {}
    for goal in goals:
        family = families.setdefault(digest(goal.plan.undefended.recipe()), {})
        family.setdefault(goal.team_job.path, []).append(goal)
    teams = [team for family in families.values() for team in family.values()]
    return [goal for team in teams[index * len(teams) // shards : (index + 1) * len(teams) // shards] for goal in team]
