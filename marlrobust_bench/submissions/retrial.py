"""Playing a submission again: its own weights first, then against attackers that its author has never seen."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from marlrobust_bench.benchmark.attacker_job import AttackerJob
from marlrobust_bench.benchmark.jobs import Job, Workspace
from marlrobust_bench.benchmark.running import run_jobs
from marlrobust_bench.benchmark.sources import AttackSource
from marlrobust_bench.benchmark.trial import Trial
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.compute.devices import one_thread
from marlrobust_bench.compute.random import derive_seed
from marlrobust_bench.manifest import FreshScore
from marlrobust_bench.results import BLOCKS_ROAD, ORACLE, TRANSFERRED, Attempt, Outcome, Record
from marlrobust_bench.submissions.rules import team_of

SAME_WITHIN = 1.0  # points; other hardware rounds differently, which turns a few episodes
FRESH_WITHIN = 10.0  # points; attackers differ from seed to seed


@dataclass(frozen=True)
class FreshAttackerJob(AttackerJob):
    team_file: Path
    salt: int

    @property
    def recipe(self) -> dict[str, Any]:
        return super().recipe | {"salt": self.salt}

    @property
    def seed(self) -> int:
        return derive_seed(super().seed, self.salt)

    @property
    def victim(self) -> Path:
        return self.team_file

    @property
    def label(self) -> str:
        return f"train fresh attacker {self.method} {self.restart + 1} against seed {self.plan.seed}"

    def needs(self) -> list[Job]:
        return []


def _scores(clean: Outcome, muted: Outcome, attempts: list[Attempt]) -> dict[str, float]:
    tried = {f"{each.name} ({each.kind}{', not counted' * (not each.counted)})": each.outcome for each in attempts}
    return {name: outcome.score for name, outcome in {"clean": clean, "muted": muted, **tried}.items()}


def rescoring_problems(record: Record, trial: Trial) -> Iterator[str]:
    if trial.team.oracle:
        yield f"{ORACLE}, and cannot be submitted"
    suite = trial.suite
    transfers = suite.transfer and record.defense != "none"
    expected = {prefix + name for name in suite.trained for prefix in ["", *[TRANSFERRED] * transfers]}
    if expected != trial.attackers.keys() or suite.pool != bool(trial.pool_file):
        yield f"its attackers are not those that {record.attack} tries"
        return
    with one_thread():
        again = trial.measure()
    stated, measured = (_scores(each["clean"], each["muted"], each["attempts"]) for each in (dict(record), again))
    for name in sorted(stated.keys() ^ measured.keys()):
        yield f"it {'adds' if name in stated else 'leaves out'} the attempt {name}"
    for name in (name for name in stated if abs(stated[name] - measured.get(name, stated[name])) > SAME_WITHIN):
        yield f"it records {stated[name]:.1f} for {name}, and its weights score {measured[name]:.1f}"
    if BLOCKS_ROAD in again["flags"] and BLOCKS_ROAD not in record.flags:
        yield f"it leaves out the flag {BLOCKS_ROAD}"


def fresh_scores(
    trials: Mapping[str, tuple[Record, Trial, AttackSource]],
    scratch: Workspace,
    salt: int,
    workers: int,
    watcher: Watcher,
) -> list[FreshScore]:
    jobs = {
        name: {
            method: [
                FreshAttackerJob(scratch, trial.plan, attack, method, restart, trial.team_file, salt)
                for restart in range(trial.plan.settings.attack.restarts)
            ]
            for method in trial.suite.trained
        }
        for name, (_, trial, attack) in trials.items()
        if trial.suite.trained
    }
    if jobs:
        list(
            run_jobs(
                [job for each in jobs.values() for restarts in each.values() for job in restarts], workers, watcher
            )
        )
    cells: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for name, methods in jobs.items():
        record, trial, _ = trials[name]
        trial = replace(trial, space=scratch, attackers={m: [job.path for job in each] for m, each in methods.items()})
        with one_thread():
            fresh = min(trial.trained_try(m).played(trial.team, trial.scoring).outcome.score for m in methods)
        others = (each.outcome.score for each in record.attempts if each.counted and each.kind != "trained")
        cells[f"{team_of(record)}, under {record.attack}"].append((record.score, min([fresh, *others])))
    means = {cell: [round(fmean(side), 2) for side in zip(*pairs, strict=True)] for cell, pairs in cells.items()}
    return [FreshScore(cell=cell, recorded=recorded, fresh=fresh) for cell, (recorded, fresh) in means.items()]


def fresh_problems(scores: list[FreshScore], kind: str) -> Iterator[str]:
    """A defense must not fall to new attackers, and an attack must not have been one lucky run."""
    way = 1 if kind == "defense" else -1
    for score in (score for score in scores if way * (score.recorded - score.fresh) > FRESH_WITHIN):
        yield f"{score.cell}: fresh attackers leave {score.fresh:.1f}, where the records have {score.recorded:.1f}"
