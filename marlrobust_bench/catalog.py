"""Every public name and what it stands for. Nothing here imports torch until an entry is loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from marlrobust_bench.errors import unknown
from marlrobust_bench.settings import RendezvousSettings, Section, TrafficSettings

BUDGETS = ("smoke", "quick", "full")
BACKBONES = ("mappo",)
DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Track:
    task: str
    comm: str


TRACKS = {"messages": Track(task="rendezvous", comm="t2mac")}


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    target: str
    """`module:attribute` inside the package."""

    def load(self) -> Any:
        return resolve_name(f"marlrobust_bench.{self.target}")


@dataclass(frozen=True, kw_only=True)
class TaskEntry(Entry):
    version: int
    """Raised whenever the rules change. Scores of different versions are never averaged."""
    settings: type[Section]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Settings for this task at every budget."""
    quick: Mapping[str, Any]
    """Settings for the `quick` budget."""

    def preset(self, budget: str) -> dict[str, Any]:
        return {**self.defaults, **{"smoke": SMOKE, "quick": self.quick, "full": FULL}[budget]}


AnyEntry = TypeVar("AnyEntry", bound=Entry)


class Catalog(Generic[AnyEntry]):
    def __init__(self, kind: str, *entries: AnyEntry) -> None:
        self.kind, self.entries = kind, {entry.name: entry for entry in entries}

    def __getitem__(self, name: str) -> AnyEntry:
        if name not in self.entries:
            raise unknown(self.kind, name, self.entries)
        return self.entries[name]


SMOKE = {
    "team.steps": 12_800,
    "attack.steps": 1280,
    "score.episodes": 64,
    **{f"{learner}.envs": 32 for learner in ("ppo", "forger", "masker")},
}
FULL = {
    "team.steps": 10_000_000,
    "team.hidden": 64,
    "ppo.critic_hidden": 64,
    "attack.steps": 10_000_000,
    "attack.restarts": 3,
    "score.episodes": 10_000,
    "score.batch": 2500,
    **{f"{attacker}.hidden": 64 for attacker in ("forger", "masker")},
    **{f"{learner}.envs": 512 for learner in ("ppo", "forger", "masker")},
    "masker.batch": 256,
    "masker.buffer_rollouts": 8,
}

# With a small entropy bonus, a junction team settles on always-gas before it has learnt to listen.
_JUNCTION = {"ppo.entropy": 0.3, "ppo.final_entropy": 0.03}


def _junction(level: str, summary: str, arrival: float, quick: Mapping[str, Any]) -> TaskEntry:
    defaults = {"task.arrival": arrival, **_JUNCTION}
    target = f"tasks.traffic:build_{level}"
    return TaskEntry(
        f"traffic-{level}", summary, target, version=1, settings=TrafficSettings, defaults=defaults, quick=quick
    )


TASKS = Catalog(
    "task",
    TaskEntry(
        "rendezvous",
        "9 agents pool noisy readings to meet at the exit",
        "tasks.rendezvous:build",
        version=1,
        settings=RendezvousSettings,
        defaults={"threat.forgers": 2, "forger.discount": 0.5},
        quick={"team.steps": 300_000, "attack.steps": 250_000},
    ),
    _junction(
        "easy", "Traffic Junction: 5 cars, two one-way roads", 0.3, {"team.steps": 600_000, "attack.steps": 300_000}
    ),
    _junction(
        "medium",
        "Traffic Junction: 10 cars, two two-way roads",
        0.2,
        {"team.steps": 2_000_000, "attack.steps": 800_000},
    ),
    _junction(
        "hard", "Traffic Junction: 20 cars, four junctions", 0.05, {"team.steps": 3_000_000, "attack.steps": 800_000}
    ),
)
COMMS = Catalog(
    "kind of message",
    Entry("silent", "no messages", "teams.silent:SilentTeam"),
    Entry("t2mac", "evidence fused by Dempster's rule, with learned gates", "teams.t2mac:T2macTeam"),
)
DEFENSES = Catalog(
    "defense",
    Entry("none", "the undefended team", "defenses.none:Undefended"),
    Entry("random", "fine-tuned under random cuts", "defenses.random:RandomCuts"),
    Entry("dmac", "fine-tuned against a masker that learns to cut critical links", "defenses.dmac:Dmac"),
)
ATTACKS = Catalog(
    "attack",
    Entry("none", "clean episodes", "attacks.suites:NONE"),
    Entry("heuristic", "forged messages: uniform noise, extreme values, sign flip, replay", "attacks.suites:HEURISTIC"),
    Entry("learned", "forged messages: trained raw forgers and liars, fresh and transferred", "attacks.suites:LEARNED"),
    Entry("mask", "cut links: random, busiest first, a trained masker", "attacks.suites:MASK"),
)
