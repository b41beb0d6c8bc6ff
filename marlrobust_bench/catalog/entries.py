"""A name, what it stands for, and lists of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, NamedTuple

from marlrobust_bench.errors import unknown
from marlrobust_bench.settings.section import Section

BACKBONES = {"mappo": "ppo", "qmix": "qmix", "maddpg": "maddpg"}
"""Each with the section of the settings that shapes it."""


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    target: str
    """`module:attribute` inside the package."""

    def load(self) -> Any:
        return resolve_name(f"marlrobust_bench.{self.target}")


class Sizes(NamedTuple):
    agents: int
    actions: int
    obs_size: int
    state_size: int
    horizon: int


@dataclass(frozen=True, kw_only=True)
class TaskEntry(Entry):
    arguments: tuple[Any, ...] = ()
    """If there are any, the target makes the task's builder from them."""
    version: int | str
    """Changes whenever the rules do. Scores of different versions are never averaged."""
    sizes: Sizes | None
    """Under the default settings; None where only the environment knows."""
    win: str
    departures: str
    """From the task's original."""
    unranked: str | None = None
    """Why scores on this task should not be used to rank defenses."""
    settings: type[Section] = Section
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Settings for this task at every budget."""
    budgets: Mapping[str, Mapping[str, Any]]
    """Further settings for each budget."""

    def load(self) -> Any:
        return super().load()(*self.arguments) if self.arguments else super().load()

    def preset(self, budget: str) -> dict[str, Any]:
        return {**self.defaults, **self.budgets[budget]}


@dataclass(frozen=True)
class DefenseEntry(Entry):
    settings: type[Section] = Section
    track: str | None = None
    backbones: tuple[str, ...] = tuple(BACKBONES)
    """Those that it works on. The first is its default."""
    task: str | None = None
    """In place of the track's default."""
    on_track: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Settings whose default differs on one track."""


@dataclass(frozen=True)
class AttackEntry(Entry):
    threat: str | None = None
    """Attacks with the same threat model count as one in a rank: their lowest score."""
    track: str | None = None
    unranked: str | None = None
    in_all: bool = True


class Catalog[AnyEntry: Entry]:
    def __init__(self, kind: str, *entries: AnyEntry) -> None:
        self.kind, self.entries = kind, {entry.name: entry for entry in entries}

    def __getitem__(self, name: str) -> AnyEntry:
        if name not in self.entries:
            raise unknown(self.kind, name, self.entries)
        return self.entries[name]
