"""Figures for the pages' templates, each over seeds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any

from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.report.entries import lowest
from marlrobust_bench.report.intervals import Estimate, estimate, paired_difference
from marlrobust_bench.report.ranking import mean_over
from marlrobust_bench.report.reading import record_files
from marlrobust_bench.results import Record, read_record
from marlrobust_bench.shipped import LEADERBOARDS


@cache
def records_of(study: str | None = None) -> list[Record]:
    """Without a name, the boards'."""
    return list(map(read_record, record_files(LEADERBOARDS / (f"studies/{study}" if study else "records"))))


@dataclass(frozen=True)
class Gap:
    difference: Estimate

    def __str__(self) -> str:
        return f"{self.difference:+}".replace("-", "\N{MINUS SIGN}")

    @property
    def sign(self) -> int:
        """0 where the interval includes zero, and where there is none."""
        mean, half = self.difference
        return 0 if half is None else (mean > half) - (mean < -half)

    def above(self, limit: float) -> "Gap":
        return Gap(Estimate(self.difference.mean - limit, self.difference.half))

    def below(self, limit: float) -> "Gap":
        return Gap(Estimate(limit - self.difference.mean, self.difference.half))


@dataclass(frozen=True)
class Scores:
    by_seed: dict[int, float]

    @property
    def mean(self) -> float:
        return fmean(self.by_seed.values())

    def __str__(self) -> str:
        return f"{estimate(self.by_seed.values())}"

    def __sub__(self, other: "Scores") -> Gap:
        difference = paired_difference(self.by_seed, other.by_seed)
        assert difference is not None
        return Gap(difference)


@dataclass(frozen=True)
class Team:
    records: Sequence[Record]

    def _each(self, measure: Callable[[Record], float]) -> Scores:
        return Scores({record.seed: measure(record) for record in self.records})

    @property
    def clean(self) -> Scores:
        return self._each(lambda record: record.clean.score)

    @property
    def links(self) -> Scores:
        return self._each(lambda record: 100 * record.clean.open_links)

    @property
    def pool_curve(self) -> Scores:
        """The pool's mean score against the checkpoints of the second half of training."""
        curves = {record.seed: record.pool_curve for record in self.records if record.pool_curve}
        return Scores({seed: fmean(each.score for each in curve[len(curve) // 2 :]) for seed, curve in curves.items()})

    def under(self, attack: str, *attempts: str) -> Scores:
        """The lowest score under an attack or a threat, or under some of its attempts."""
        records = (record for record in self.records if attack in (record.attack, record.threat))
        scores: dict[tuple[str, str], dict[int, float]] = {}
        for record in records:
            for each in record.attempts:
                if each.counted and (not attempts or each.name in attempts):
                    scores.setdefault((record.attack, each.name), {})[record.seed] = each.outcome.score
        return Scores(lowest(scores.values()))

    def overall(self, *threats: str) -> Scores:
        return Scores(mean_over({threat: self.under(threat).by_seed for threat in threats}))


def team(task: str, defense: str, study: str | None = None, **options: Any) -> Team:
    """`options` are a `comm`, a `backbone`, and settings with `__` for their dots."""
    plan = make_plan(task=task, defense=defense, backbone=options.pop("backbone", None))
    comm, settings = options.pop("comm", None), {key.replace("__", "."): value for key, value in options.items()}
    own = [r for r in records_of(study) if (r.task, r.defense, r.backbone) == (task, defense, plan.backbone)]
    own = [r for r in own if comm in (None, r.comm) and all(setting(r, k) == v for k, v in settings.items())]
    if not own or len({(r.attack, r.seed) for r in own}) < len(own) or len({r.comm for r in own}) > 1:
        raise LookupError(f"{study or 'the boards'}: not exactly one {defense} on {task} with {comm}, {settings}")
    return Team(own)


def setting(record: Record, key: str) -> Any:
    value: Any = record.settings
    for part in key.split("."):
        value = value[part]
    return value


def verdict(gaps: Iterable[Gap]) -> str:
    """On the claim that all of them are positive."""
    return {1: "holds", 0: "does not hold (within noise)", -1: "does not hold (reversed)"}[min(g.sign for g in gaps)]
