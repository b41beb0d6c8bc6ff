"""Final scores in the JSON layout of marl-eval (Gorsane et al. 2022): environment, task, algorithm, run."""

import json
from typing import Any

from marlrobust_bench.report.tables import Report
from marlrobust_bench.results import Record


def _run(record: Record) -> dict[str, Any]:
    metrics = {"score": [record.score], "clean_score": [record.clean.score], "return": [record.mean_return]}
    return {"step_1": {"step_count": record.train_steps, **metrics}, "absolute_metrics": metrics}


def as_marl_eval(report: Report) -> str:
    """Each board is an environment and each attack one of its tasks, so that unlike things are not aggregated."""
    environments: dict[str, Any] = {}
    for board in report.boards:
        tasks = environments.setdefault(_unused(board.title, environments), {})
        for entry in board.entries:
            for group in entry.groups.values():
                algorithms = tasks.setdefault(group.first.attack, {})
                runs = {f"seed_{record.seed}": _run(record) for record in group.records}
                algorithms[_unused(entry.label, algorithms)] = runs
    return json.dumps(environments, indent=1) + "\n"


def _unused(name: str, taken: dict[str, Any]) -> str:
    return f"{name} #{len(taken) + 1}" if name in taken else name
