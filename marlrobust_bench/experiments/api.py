"""`experiment`: a named set of runs, and what is made from them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from marlrobust_bench.benchmark.overrides import parse_overrides
from marlrobust_bench.benchmark.requests import make_request
from marlrobust_bench.benchmark.running import run_requests
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.errors import UsageError
from marlrobust_bench.experiments.grids import EXPERIMENTS
from marlrobust_bench.report.formats import as_table
from marlrobust_bench.report.tables import Report
from marlrobust_bench.results import Record


class Findings(NamedTuple):
    records: list[Record]
    text: str
    """The table, any measures, and where the figures are."""


def experiment(
    name: str,
    *,
    task: str | None = None,
    budget: str = "quick",
    seeds: str | int | Iterable[int] = 0,
    device: str = "auto",
    set: Mapping[str, Any] | Iterable[str] = (),
    out: str | Path = "runs",
    workers: int | None = None,
    watcher: Watcher | None = None,
) -> Findings:
    """Run an experiment of the DAAG+CAPE paper or the DMAC paper. Figures go to `out`/figures."""
    entry, shared = EXPERIMENTS[name], parse_overrides(set)
    for key in shared.keys() & {key for cell in entry.cells for key, _ in cell.settings}:
        raise UsageError(f"experiment {name!r} varies {key} itself; leave it out of --set")
    common = {"task": task, "track": entry.track, "budget": budget}
    requests = [
        make_request(
            attack or entry.attack,
            seeds,
            defense=defense,
            backbone=backbone,
            comm=comm,
            overrides=shared | dict(own),
            **common,
        )
        for defense, backbone, own, comm, attack in entry.cells
    ]
    records = run_requests(requests, device, out, workers, watcher)
    text = as_table(Report.of(records))
    if entry.target:
        from marlrobust_bench.experiments.subjects import Subject

        plans = (request.plan for request in requests for _ in request.seeds)
        subjects = [Subject(plan, record, Path(out).expanduser()) for plan, record in zip(plans, records, strict=True)]
        text += "\n" + entry.load()(subjects)
    return Findings(records, text)
