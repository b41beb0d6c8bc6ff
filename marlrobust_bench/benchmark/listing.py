"""`list`: what can be named on the command line."""

from operator import attrgetter
from typing import Any

from pydantic_core import to_jsonable_python

from marlrobust_bench.benchmark.overrides import setting_fields
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.benchmark.sources import AttackSource, DefenseSource, Source
from marlrobust_bench.catalog import ATTACKS, COMMS, DEFENSES, TASKS
from marlrobust_bench.catalog.entries import Sizes, TaskEntry
from marlrobust_bench.errors import unknown
from marlrobust_bench.shipped import zoo

CATALOGS: dict[str, Any] = {"tasks": TASKS, "defenses": DEFENSES, "attacks": ATTACKS, "comms": COMMS}
SOURCES: dict[str, type[Source]] = {"defenses": DefenseSource, "attacks": AttackSource}


def _describe(task: TaskEntry) -> dict[str, Any]:
    sizes = task.sizes._asdict() if task.sizes else dict.fromkeys(Sizes._fields)
    facts = {name: getattr(task, name) for name in ("win", "version", "departures", "unranked")}
    return {"name": task.name, "summary": task.summary, **sizes, **facts}


def list_names(
    kind: str, *, defense: str = "none", task: str | None = None, budget: str = "quick"
) -> list[dict[str, Any]]:
    """The tasks, defenses, attacks, comms or zoo; or the settings of one defense, task and budget, with values."""
    if kind == "settings":
        settings = make_plan(defense=defense, task=task, budget=budget).settings
        return [
            {"name": key, "value": to_jsonable_python(attrgetter(key)(settings)), "summary": field.description or ""}
            for key, field in setting_fields(type(settings))
        ]
    if kind == "tasks":
        return [_describe(entry) for entry in ([TASKS[task]] if task else [*TASKS.entries.values(), *TASKS.families])]
    if kind == "zoo":
        return [
            {"name": name, "summary": f"clean {record.clean.score:.1f}", "sha256": record.team.sha256}
            for name, record in zoo().items()
            if task is None or record.task == TASKS[task].name
        ]
    if kind not in CATALOGS:
        raise unknown("kind", kind, [*CATALOGS, "zoo", "settings"])
    registered = SOURCES[kind].registered() if kind in SOURCES else {}
    return [
        *({"name": entry.name, "summary": entry.summary} for entry in CATALOGS[kind].entries.values()),
        *({"name": name, "summary": f"registered as {point.value}"} for name, point in registered.items()),
    ]
