"""Every public name and what it stands for. Nothing here imports torch until an entry is loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from marlrobust_bench.errors import unknown
from marlrobust_bench.settings import CutTrainingSettings, DmacSettings, RendezvousSettings, Section, TrafficSettings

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


@dataclass(frozen=True)
class DefenseEntry(Entry):
    settings: type[Section] = Section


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
_JUNCTION = {"ppo.entropy": 0.2, "ppo.final_entropy": 0.02, "ppo.minibatches": 2, "ppo.discount": 0.9}
_EASY = {"task.arrival": 0.3, "team.gate_quantile": 0.25, "ppo.discount": 0.8, "ppo.learning_rate": 5e-3}
# Among many cars, a sender can seldom tell that nobody needs it, and each gate closed wrongly is a crash.
_MEDIUM = {"task.arrival": 0.2, "team.gate_quantile": 0.15}
_HARD = {"task.arrival": 0.05, "team.gate_quantile": 0.15, "masker.buffer_rollouts": 8}


def _junction(level: str, summary: str, own: Mapping[str, Any], team_steps: int, attack_steps: int) -> TaskEntry:
    return TaskEntry(
        f"traffic-{level}",
        f"Traffic Junction: {summary}",
        f"tasks.traffic:build_{level}",
        version=1,
        settings=TrafficSettings,
        defaults={**_JUNCTION, **own},
        quick={"team.steps": team_steps, "attack.steps": attack_steps},
    )


TASKS = Catalog(
    "task",
    TaskEntry(
        "rendezvous",
        "9 agents pool noisy readings to meet at the exit",
        "tasks.rendezvous:build",
        version=1,
        settings=RendezvousSettings,
        defaults={"threat.forgers": 2, "forger.discount": 0.5, "masker.discount": 0.0},
        quick={"team.steps": 400_000, "attack.steps": 250_000},
    ),
    _junction("easy", "5 cars, two one-way roads", _EASY, team_steps=600_000, attack_steps=300_000),
    _junction("medium", "10 cars, two two-way roads", _MEDIUM, team_steps=1_600_000, attack_steps=600_000),
    _junction("hard", "20 cars, four junctions", _HARD, team_steps=3_000_000, attack_steps=600_000),
)
COMMS = Catalog(
    "kind of message",
    Entry("silent", "no messages", "teams.silent:SilentTeam"),
    Entry("t2mac", "evidence fused by Dempster's rule, with learned gates", "teams.t2mac:T2macTeam"),
)
DEFENSES = Catalog(
    "defense",
    DefenseEntry("none", "the undefended team", "defenses.none:Undefended"),
    DefenseEntry("random", "fine-tuned under random cuts", "defenses.random:RandomCuts", CutTrainingSettings),
    DefenseEntry("dmac", "fine-tuned against a masker that cuts critical links", "defenses.dmac:Dmac", DmacSettings),
)
ATTACKS = Catalog(
    "attack",
    Entry("none", "clean episodes", "attacks.suites:NONE"),
    Entry("heuristic", "forged messages: uniform noise, extreme values, sign flip, replay", "attacks.suites:HEURISTIC"),
    Entry(
        "learned", "forged messages: raw forgers and liars, trained afresh and transferred", "attacks.suites:LEARNED"
    ),
    Entry("mask", "cut links: random, busiest first, a trained masker", "attacks.suites:MASK"),
)
