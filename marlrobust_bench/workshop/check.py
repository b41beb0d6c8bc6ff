"""`check`: the faults that would make a method's scores wrong without any error."""

import tempfile
import traceback
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from marlrobust_bench.benchmark.overrides import parse_overrides
from marlrobust_bench.benchmark.requests import make_request
from marlrobust_bench.benchmark.running import goals_of, workspace
from marlrobust_bench.benchmark.sources import AttackSource, DefenseSource, Source, classes_in
from marlrobust_bench.errors import BenchError, UsageError

RUNS = "runs"


def _kind(method: str | Path) -> type[Source]:
    if not str(method).endswith(".py"):
        return AttackSource if str(method) in AttackSource.registered() else DefenseSource
    source = DefenseSource.find(method)
    attacks = (
        issubclass(each, resolve_name("marlrobust_bench:Attack")) for each in classes_in(source.file, source.version)
    )
    return AttackSource if any(attacks) else DefenseSource


def _crash(error: Exception, method: str | Path) -> str:
    """With the last line of the user's own file that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f"line {frame.lineno}: " for frame in frames if Path(frame.filename).name == Path(method).name]
    text = str(error) if isinstance(error, BenchError) else f"{type(error).__name__}: {error}"
    return "".join([*lines[-1:], " ".join(text.split())])


def check(
    method: str | Path,
    *,
    task: str | None = None,
    comm: str | None = None,
    backbone: str | None = None,
    track: str | None = None,
    set: Mapping[str, Any] | list[str] | None = None,
) -> dict[str, list[str]]:
    """Run a defense, attack or team at the `smoke` budget. Returns the faults that each check found."""
    from marlrobust_bench.compute.devices import one_thread
    from marlrobust_bench.workshop.subjects import attack_checks, team_checks

    options = {
        "task": task,
        "comm": comm,
        "backbone": backbone,
        "track": track,
        "overrides": parse_overrides(set or ()),
    }
    faults: dict[str, list[str]] = {RUNS: []}
    with tempfile.TemporaryDirectory() as out, one_thread():
        try:
            is_attack = _kind(method) is AttackSource
            attack, defense = (method, "none") if is_attack else ("none", method)
            request = make_request([attack], 0, defense=defense, budget="smoke", **options)
            (goal,) = goals_of(request, workspace(out, "cpu"))
        except UsageError:
            raise
        except Exception as error:
            return {RUNS: [_crash(error, method)]}
        try:
            checks = (attack_checks if is_attack else team_checks)(goal)
        except Exception as error:
            return {RUNS: [_crash(error, method)]}
        for name, find in checks.items():
            try:
                faults[name] = sorted({*find()})
            except Exception as error:
                faults[name] = [_crash(error, method)]
    return faults
