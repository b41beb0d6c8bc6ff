"""Going back from a record to its plan, its files and its trial. Only code that the caller names is ever run."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from marlrobust_bench.benchmark.jobs import Workspace
from marlrobust_bench.benchmark.overrides import setting_fields
from marlrobust_bench.benchmark.plan import Plan, make_plan
from marlrobust_bench.benchmark.pools import SHIPPED
from marlrobust_bench.benchmark.sources import AttackSource, DefenseSource, Source
from marlrobust_bench.benchmark.trial import Trial
from marlrobust_bench.benchmark.weights import description_of, file_of
from marlrobust_bench.catalog import TASKS
from marlrobust_bench.compute.files import load_tensors
from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import BUILT_IN, Record
from marlrobust_bench.shipped import LEADERBOARDS


def needs_code(record: Record, root: Path) -> bool:
    """Whether its team has parts that only its author's file can build."""
    return bool(description_of(record.team, root, "team")["blueprint"].get("own_code"))


def pool_file(record: Record, root: Path) -> Path | None:
    if record.pool is None:
        return None
    named = [Path(name).expanduser() for name in [record.settings.get("pool", {}).get("file")] if name]
    for file in [*SHIPPED.glob("*.safetensors"), *root.glob("pools/*.safetensors"), *filter(Path.is_file, named)]:
        if load_tensors(file)[1].get("sha256") == record.pool.sha256:
            return file
    raise UsageError(f"the pool {record.pool.sha256[:12]} is neither shipped with mrbench nor in {root / 'pools'}")


def _source[AnySource: Source](kind: type[AnySource], name: str, version: str, given: str | Path | None) -> AnySource:
    option = kind.catalog.kind
    if version == BUILT_IN:
        return kind(kind.catalog[name].name)
    if given is None:
        raise UsageError(f"this needs the code of the {option} {name}; if you trust it, give its file as the {option}")
    source = kind.find(given)
    if source.version != version.partition("+")[0]:
        raise UsageError(f"{given} is not the version of {name} that was scored")
    return source


def plan_of(recipe: Mapping[str, Any], own_code: bool, defense: str | Path | None, budget: str = "quick") -> Plan:
    """With the stored settings. A team that loads without its defense's code gets the undefended team's plan."""
    options = {name: recipe[name] for name in ("task", "track")}
    if own_code:
        source = _source(DefenseSource, recipe["defense"], recipe["defense_version"], defense)
        options["defense"] = source.file or source.name
    plan = make_plan(**options, comm=recipe["comm"], backbone=recipe["backbone"], budget=budget)
    values = {}
    for key, _ in setting_fields(plan.schema):
        *sections, name = key.split(".")
        section = reduce(lambda level, part: level.get(part, {}), sections, recipe["settings"])
        if name in section:
            values[key] = section[name]
    return replace(plan, overrides=tuple(values.items()), seed=recipe["seed"], engine=recipe["engine"])


def trial_of(
    record: Record, space: Workspace, defense: str | Path | None = None, attack: str | Path | None = None
) -> Trial:
    """`defense` and `attack` name the users' code, where the record needs any."""
    if ":" in record.task:
        raise UsageError(f"{record.task} is an outside task, and only built-in ones are played again from a record")
    if record.task_version != TASKS[record.task].version:
        raise UsageError(
            f"the record is of version {record.task_version} of {record.task}, "
            f"and this mrbench has version {TASKS[record.task].version}"
        )
    team = file_of(record.team, space.root, "team")
    plan = plan_of(dict(record), needs_code(record, space.root), defense, record.budget)
    if space.root.resolve() == LEADERBOARDS and any(attempt.restarts for attempt in record.attempts):
        raise UsageError("the leaderboards keep no attackers; train them with 'mrbench run --zoo', and replay that run")
    attackers = {
        attempt.name: [file_of(restart.weights, space.root, "attacker") for restart in attempt.restarts]
        for attempt in record.attempts
        if attempt.restarts
    }
    suite = _source(AttackSource, record.attack, record.attack_version, attack).suite
    return Trial(space, plan, suite, team, attackers, pool_file(record, space.root))
