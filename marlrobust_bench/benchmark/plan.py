"""A request, checked and resolved into everything that decides a run's results."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import create_model
from pydantic_core import to_jsonable_python

from marlrobust_bench.benchmark.overrides import apply_overrides, setting_fields
from marlrobust_bench.benchmark.sources import AttackSource, DefenseSource
from marlrobust_bench.catalog import BACKBONES, BUDGETS, COMMS, TASKS, TRACKS
from marlrobust_bench.catalog.entries import Sizes
from marlrobust_bench.errors import UsageError, unknown
from marlrobust_bench.results import OUTSIDE, PROTOCOL_VERSION
from marlrobust_bench.settings.learners import LearnerSettings
from marlrobust_bench.settings.run import RunSettings
from marlrobust_bench.settings.section import Section
from marlrobust_bench.version import __version__, source_digest

if TYPE_CHECKING:
    import torch

    from marlrobust_bench.defenses.interface import Defense
    from marlrobust_bench.tasks.contract import TaskMaker
    from marlrobust_bench.teams.factory import Blueprint
    from marlrobust_bench.teams.team import Team

OWN_MESSAGES = "own"
INNER_ATTACKERS = ("defense.masker.", "defense.forger.", "defense.traitor.")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@cache
def _schema(task: type[Section], defense: type[Section]) -> type[RunSettings]:
    return create_model("RunSettings", __base__=RunSettings, task=(task, ...), defense=(defense, ...))


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One defense on one task with one seed. It holds plain values only, so that it can be sent to a worker."""

    task: str
    track: str
    comm: str
    backbone: str
    defense: DefenseSource
    budget: str
    overrides: tuple[tuple[str, Any], ...] = ()
    seed: int = 0
    zoo: bool = False
    """Whether the team is the leaderboard's own, and is not trained."""
    engine: str | None = None
    fingerprint: str | None = None
    """Of a team that was trained elsewhere, whose weights can change while its file does not."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def settings(self) -> RunSettings:
        return apply_overrides(self.schema, self._preset | dict(self.overrides))

    @cached_property
    def schema(self) -> type[RunSettings]:
        return _schema(TASKS[self.task].settings, self.defense.entry.settings)

    @cached_property
    def _preset(self) -> dict[str, Any]:
        """A defense's own `masker`, `forger` or `traitor` starts from the attack's preset, unless it has its own."""
        preset, keys = TASKS[self.task].preset(self.budget), dict(setting_fields(self.schema))
        if not self.defense.built_in:  # its names may mean other things than a built-in defense's
            preset = {k: v for k, v in preset.items() if not k.startswith("defense.") or k.startswith(INNER_ATTACKERS)}
        preset = {f"defense.{key}": value for key, value in preset.items()} | preset
        preset |= self.defense.entry.on_track.get(self.track, {})
        return {key: value for key, value in preset.items() if key in keys}

    @property
    def changed_settings(self) -> dict[str, Any]:
        """The overrides that differ from what the run would have used without them."""
        fields = dict(setting_fields(self.schema))
        values = {key: attrgetter(key)(self.settings) for key, _ in self.overrides}
        changed = (
            key
            for key in values
            if values[key] != self._preset.get(key, fields[key].get_default(call_default_factory=True))
        )
        return {key: to_jsonable_python(values[key]) for key in changed}

    @property
    def team_learner(self) -> LearnerSettings:
        learner: LearnerSettings = getattr(self.settings, BACKBONES[self.backbone])
        return learner

    @cached_property
    def undefended(self) -> "Plan":
        shared = tuple(item for item in self.overrides if not item[0].startswith("defense."))
        return replace(self, defense=DefenseSource("none"), overrides=shared)

    @property
    def label(self) -> str:
        return f"{self.defense.name}, seed {self.seed}"

    def recipe(self, *sections: str) -> dict[str, Any]:
        """What produced this team, with further `sections` of the settings. Files are named by its hash."""
        sections += ("task", "team", BACKBONES.get(self.backbone, "team"), "defense")
        return {
            "package_version": __version__,
            "source_digest": source_digest(),
            "protocol_version": PROTOCOL_VERSION,
            "task": self.task,
            "task_version": TASKS[self.task].version,
            "engine": self.engine,
            "track": self.track,
            "comm": self.comm,
            "backbone": self.backbone,
            "defense": self.defense.name,
            "defense_version": "+".join(filter(None, (self.defense.version, self.fingerprint))),
            "seed": self.seed,
            "settings": self.settings.model_dump(mode="json", include=set(sections)),
        }

    def make_defense(self) -> "Defense":
        defense: Defense = self.defense.load()(self.settings.defense, self.track)
        return defense

    def blueprint(self, sizes: Sizes) -> "Blueprint":
        """Of the team's built-in parts."""
        from marlrobust_bench.teams.factory import Blueprint

        defense = None if self.defense.is_policy else self.make_defense()
        return Blueprint.of(
            self.comm, sizes, self.settings.team, *((defense.insight, defense.guard) if defense else ())
        )

    def new_team(self, sizes: Sizes) -> "Team":
        from marlrobust_bench.teams.outside import PolicyTeam

        if self.defense.is_policy:
            return PolicyTeam(sizes, self.defense.load()(sizes))
        team = self.blueprint(sizes).build()
        team.guard = self.make_defense().own_guard(sizes, team) or team.guard
        return team

    def task_maker(self, device: "torch.device") -> "TaskMaker":
        from marlrobust_bench.tasks.contract import TaskMaker

        return TaskMaker(partial(TASKS[self.task].load(), self.settings.task), device)


def _choice(kind: str, name: str, choices: Iterable[str]) -> str:
    if name not in choices:
        raise unknown(kind, name, choices)
    return name


def make_plan(
    *,
    defense: str | Path = "none",
    task: str | None = None,
    comm: str | None = None,
    backbone: str | None = None,
    track: str | None = None,
    budget: str = "quick",
    zoo: bool = False,
    overrides: Mapping[str, Any] | None = None,
    attacks: Iterable[AttackSource] = (),
) -> Plan:
    """Check every name and fill in what is left open. The track is the first attack's, or else the defense's."""
    source = DefenseSource.find(defense)
    entry = source.entry
    tracks = [*(attack.entry.track for attack in attacks), entry.track, "messages"]
    track = _choice("track", next(filter(None, tracks)) if track is None else track, TRACKS)
    if source.is_policy:
        own = OWN_MESSAGES if source.load().message_size else "silent"
        if comm not in (None, own) or backbone not in (None, OUTSIDE):
            raise UsageError(f"{source.name} is a team that was trained elsewhere; leave out --comm and --backbone")
        comm, backbone = own, OUTSIDE
    else:
        comm = COMMS[TRACKS[track].comm if comm is None else comm].name
        backbone = _choice("backbone", entry.backbones[0] if backbone is None else backbone, BACKBONES)
    if backbone not in entry.backbones:
        raise UsageError(
            f"defense {source.name!r} has no form on {backbone}; use --backbone {' or '.join(entry.backbones)}"
        )
    return Plan(
        task=TASKS[entry.task or TRACKS[track].task if task is None else task].name,
        track=track,
        comm=comm,
        backbone=backbone,
        defense=source,
        budget=_choice("budget", budget, BUDGETS),
        zoo=zoo,
        overrides=tuple((overrides or {}).items()),
    )
