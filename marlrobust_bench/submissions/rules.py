"""What can be told about a submission without running its code or playing an episode."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from marlrobust_bench.benchmark.flags import flags_of
from marlrobust_bench.benchmark.plan import Plan, make_plan
from marlrobust_bench.benchmark.pool_job import task_of
from marlrobust_bench.benchmark.pools import SHIPPED, manifest_entry
from marlrobust_bench.benchmark.sources import text_digest
from marlrobust_bench.benchmark.stored import pool_file
from marlrobust_bench.benchmark.weights import description_of
from marlrobust_bench.catalog import BOARD_SEEDS, DEFENSES, TASKS, ranked_attacks
from marlrobust_bench.errors import UsageError
from marlrobust_bench.manifest import Manifest, record_digest
from marlrobust_bench.results import (
    BUILT_IN,
    ORACLE,
    OUTSIDE,
    PROTOCOL_VERSION,
    RECORD_SUFFIX,
    Attempt,
    Record,
    read_record,
)

LEAST_STEP_SHARE = 0.75  # training stops at whole updates, which at `smoke` are large
NOT_COUNTED = "a team that was trained elsewhere cannot be submitted, because its steps were not counted"
TEAM_RECIPE = ("task", "track", "comm", "backbone", "defense", "defense_version", "seed")


def team_of(record: Record) -> str:
    return f"{record.defense} ({record.comm}/{record.backbone}) on {record.task}, {record.budget}"


def read_records(folder: Path) -> tuple[dict[str, Record], list[str]]:
    """All that `report` would find there, and what is wrong with those that cannot be read."""
    records, problems = {}, []
    for file in sorted(folder.rglob(f"*{RECORD_SUFFIX}")):
        try:
            if file.parent != folder / "records":
                raise UsageError(f"{file} lies outside records/")
            records[file.name] = read_record(file)
        except UsageError as error:
            problems.append(str(error))
    return records, problems


def code_file(folder: Path, manifest: Manifest) -> Path | None:
    return None if manifest.code is None else folder / manifest.code


def broken_rules(folder: Path, manifest: Manifest, records: Mapping[str, Record]) -> Iterator[str]:
    code = code_file(folder, manifest)
    if code or manifest.kind == "attack":
        inside = code and code.resolve().parent == folder.resolve()
        if not (code and inside and code.is_file() and code.suffix == ".py" and code.name == manifest.name):
            yield f"its code, {manifest.name}, is not a Python file in its folder"
            return
    version = text_digest(code.read_bytes()) if code else BUILT_IN
    if not records:
        yield "it has no records"
    for name in sorted(manifest.records.keys() ^ records.keys()):
        yield f"{name} is {'not in the manifest' if name in records else 'missing'}"
    for name, record in records.items():
        if name in manifest.records and manifest.records[name] != record_digest(folder / "records" / name):
            yield f"{name} was changed after it was submitted"
        try:
            for rule in (_ownership(record, manifest, version), _consistency(record), _protocol(record, folder)):
                for problem in rule:
                    yield f"{name}: {problem}"
        except UsageError as error:
            yield f"{name}: {error}"
    if len({record.budget for record in records.values()}) > 1:
        yield "it mixes budgets"
    yield from coverage(list(records.values()), manifest.kind)


def _ownership(record: Record, manifest: Manifest, version: str) -> Iterator[str]:
    name, scored = getattr(record, manifest.kind), getattr(record, f"{manifest.kind}_version")
    if (name, scored) != (manifest.name, version):
        yield f"it was not made by this version of the {manifest.kind} {manifest.name}"
    if manifest.kind == "defense" and record.attack_version != BUILT_IN:
        yield "a defense is submitted with the built-in attacks only"


def _consistency(record: Record) -> Iterator[str]:
    if len({attempt.name for attempt in record.attempts}) < len(record.attempts):
        yield "it has an attempt twice"
    lowest = min(
        (each.outcome for each in record.attempts if each.counted), key=lambda o: o.score, default=record.clean
    )
    stated = record.score, record.win_rate, record.mean_return, record.clean_win_rate, record.attacked
    if stated != (lowest.score, lowest.win_rate, lowest.mean_return, record.clean.win_rate, lowest):
        yield f"its score, {record.score:g}, or its rates are not those of its strongest attempt, {lowest.score:g}"
    if any(attempt.kind == "trained" and not attempt.restarts for attempt in record.attempts):
        raise UsageError("a trained attempt names no attacker")
    if record.flags != flags_of(record.clean, record.attacked, record.attempts, record.reference_throughput):
        yield "its flags do not follow from its attempts"


def _default_plan(record: Record) -> Plan:
    options = {name: getattr(record, name) for name in ("task", "track", "budget", "comm", "backbone")}
    return make_plan(**options, defense=DEFENSES[record.defense].name if record.defense_version == BUILT_IN else "none")


def _differences(wanted: Mapping[str, Mapping[str, Any]], stated: Mapping[str, Mapping[str, Any]]) -> list[str]:
    pairs = ((section, name) for section in wanted for name in wanted[section])
    return [
        f"{section}.{name}" for section, name in pairs if stated.get(section, {}).get(name) != wanted[section][name]
    ]


def _protocol(record: Record, folder: Path) -> Iterator[str]:
    if record.protocol_version != PROTOCOL_VERSION:
        raise UsageError(f"it follows protocol version {record.protocol_version}, not {PROTOCOL_VERSION}")
    if ":" in record.task:
        raise UsageError(f"{record.task} is an outside task, and those have no board")
    if record.backbone == OUTSIDE:
        raise UsageError(NOT_COUNTED)
    plan = _default_plan(record)
    if record.task_version != TASKS[plan.task].version:
        raise UsageError(f"it is of version {record.task_version} of its task, not {TASKS[plan.task].version}")
    defaults = plan.settings.model_dump(
        mode="json", exclude=None if plan.defense.name == record.defense else {"defense"}
    )
    if changed := _differences(defaults, record.settings) or list(record.changed_settings):
        yield f"it changes {', '.join(changed[:5])} from the defaults of the {record.budget} budget"
    if record.episodes != plan.settings.score.episodes:
        yield f"it has {record.episodes} episodes, not the {record.budget} budget's {plan.settings.score.episodes}"
    shipped = manifest_entry(SHIPPED, task_of(plan))
    if pool_file(record, folder) and shipped and record.pool and record.pool.sha256 != shipped.sha256:
        yield "it met another pool than its task's"
    yield from _weights(record, plan, folder)


def _weights(record: Record, plan: Plan, folder: Path) -> Iterator[str]:
    team = description_of(record.team, folder, "team")
    if team["blueprint"].get("oracle") is not None:
        raise UsageError(f"{ORACLE}, and cannot be submitted")
    made_for = team["recipe"] | {"comm": team["blueprint"]["comm"]}
    if others := [f"{name} {made_for[name]}" for name in TEAM_RECIPE if made_for[name] != getattr(record, name)]:
        yield f"its team's weights are those of {', '.join(others)}"
    if changed := _differences(made_for["settings"] | {"team": team["blueprint"]["team"]}, record.settings):
        yield f"its team was trained with another {', '.join(changed[:5])} than it records"
    budget = plan.settings.team.steps
    for steps in sorted({record.train_steps, record.team.steps, team["steps"]}):
        if not LEAST_STEP_SHARE * budget <= steps <= budget:
            yield f"its team took {steps:,} steps, and the {record.budget} budget is {budget:,}"
        elif steps != team["steps"]:
            yield f"it records {steps:,} steps, and its team's weights {team['steps']:,}"
    for attempt in record.attempts:
        yield from (f"{attempt.name} {problem}" for problem in _attackers(attempt, record, plan, folder))


def _attackers(attempt: Attempt, record: Record, plan: Plan, folder: Path) -> Iterator[str]:
    budget = plan.settings.attack
    attackers = [description_of(each.weights, folder, "attacker") for each in attempt.restarts]
    if attackers and len({attacker["sha256"] for attacker in attackers}) != budget.restarts:
        yield f"does not have the budget's {budget.restarts} restarts"
    for restart, attacker in zip(attempt.restarts, attackers, strict=True):
        settings = {name: part for name, part in attacker["recipe"]["settings"].items() if name != "defense"}
        if not LEAST_STEP_SHARE * budget.steps <= attacker["steps"] <= budget.steps:
            yield f"took {attacker['steps']:,} steps, and the {record.budget} budget is {budget.steps:,}"
        if changed := _differences(settings, record.settings):
            yield f"was trained with another {', '.join(changed[:5])} than the record has"
        if attempt.kind == "trained" and attacker["victim"] != record.team.sha256:
            yield "was trained against other weights than this team's"
        if attempt.kind == "trained" and attacker["scores"] != [restart.score_at_three_quarters, restart.score]:
            yield "has other scores for its restarts than their weights do"


def coverage(records: Sequence[Record], kind: str) -> Iterator[str]:
    """Each team has every attack of its track on each of the board's seeds, once. A `smoke` entry may have fewer."""
    teams: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for record in records:
        teams[team_of(record), record.track].append(record)
    for (team, track), own in teams.items():
        first, cells = own[0], Counter((record.attack, record.seed) for record in own)
        for attack, seed in (cell for cell, count in cells.items() if count > 1):
            yield f"{team}: seed {seed} is repeated under {attack}"
        weights = {(record.seed, record.team.sha256) for record in own}
        if len({seed for seed, _ in weights}) < len(weights):
            yield f"{team}: one seed has different weights under different attacks"
        if len({sha256 for _, sha256 in weights}) < len(weights):
            yield f"{team}: a seed is repeated under another number, with the same weights"
        if first.budget == "smoke":
            continue
        seeds = range(BOARD_SEEDS.get(first.budget, 0))
        attacks = (ranked_attacks(track, first.comm != "silent") or ["none"]) if kind == "defense" else [first.attack]
        if lacking := [attack for attack in attacks if any((attack, seed) not in cells for seed in seeds)]:
            yield f"{team}: it lacks runs; add --attack {','.join(lacking)} --seeds {','.join(map(str, seeds))}"
        if extra := sorted({seed for _, seed in cells} - {*seeds}):
            yield f"{team}: seed {extra[0]} is not one of the board's"
