"""A request, checked and resolved into everything that decides a run's results."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import create_model
from pydantic_core import to_jsonable_python

from marlrobust_bench.benchmark.defense_files import DefenseSource
from marlrobust_bench.benchmark.overrides import apply_overrides, setting_fields
from marlrobust_bench.catalog import ATTACKS, BACKBONES, BUDGETS, COMMS, TASKS, TRACKS
from marlrobust_bench.catalog.entries import Sizes
from marlrobust_bench.errors import UsageError, unknown
from marlrobust_bench.results import PROTOCOL_VERSION
from marlrobust_bench.settings.learners import LearnerSettings
from marlrobust_bench.settings.run import RunSettings
from marlrobust_bench.version import __version__, source_digest

if TYPE_CHECKING:
    import torch

    from marlrobust_bench.defenses.interface import Defense
    from marlrobust_bench.tasks.contract import TaskMaker, TaskSpec
    from marlrobust_bench.teams.factory import Blueprint


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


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
    engine: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def settings(self) -> RunSettings:
        return apply_overrides(self._schema, self._preset | dict(self.overrides))

    @cached_property
    def _schema(self) -> type[RunSettings]:
        task, defense = TASKS[self.task].settings, self.defense.entry.settings
        return create_model("RunSettings", __base__=RunSettings, task=(task, ...), defense=(defense, ...))

    @cached_property
    def _preset(self) -> dict[str, Any]:
        """A defense's own `masker`, `forger` or `traitor` starts from the same preset as the attack's."""
        preset, keys = TASKS[self.task].preset(self.budget), dict(setting_fields(self._schema))
        if self.defense.file:  # its names may mean other things than a built-in defense's
            preset = {key: value for key, value in preset.items() if not key.startswith("defense.")}
        preset = {f"defense.{key}": value for key, value in preset.items()} | preset
        return {key: value for key, value in preset.items() if key in keys}

    @property
    def changed_settings(self) -> dict[str, Any]:
        """The overrides that differ from what the run would have used without them."""
        fields = dict(setting_fields(self._schema))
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

    @property
    def undefended(self) -> "Plan":
        shared = tuple(item for item in self.overrides if not item[0].startswith("defense."))
        return replace(self, defense=DefenseSource("none"), overrides=shared)

    @property
    def label(self) -> str:
        return f"{self.defense.name}, seed {self.seed}"

    def recipe(self, *sections: str) -> dict[str, Any]:
        """What produced this team, with further `sections` of the settings. Files are named by its hash."""
        sections += ("task", "team", BACKBONES[self.backbone], "defense")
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
            "defense_version": self.defense.version,
            "seed": self.seed,
            "settings": self.settings.model_dump(mode="json", include=set(sections)),
        }

    def make_defense(self) -> "Defense":
        return self.defense.load()(self.settings.defense, self.track)

    def blueprint(self, spec: "TaskSpec") -> "Blueprint":
        from marlrobust_bench.teams.factory import Blueprint

        defense, sizes = self.make_defense(), Sizes(*(getattr(spec, name) for name in Sizes._fields))
        return Blueprint.of(self.comm, sizes, self.settings.team, defense.insight, defense.guard)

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
    overrides: Mapping[str, Any] | None = None,
    attacks: Iterable[str] = (),
) -> Plan:
    """Check every name and fill in what is left open. The track is the first attack's, or else the defense's."""
    source = DefenseSource.find(defense)
    tracks = [*(ATTACKS[name].track for name in attacks if name != "all"), source.entry.track, "messages"]
    track = _choice("track", next(filter(None, tracks)) if track is None else track, TRACKS)
    backbones = source.entry.backbones
    backbone = _choice("backbone", backbones[0] if backbone is None else backbone, BACKBONES)
    if backbone not in backbones:
        raise UsageError(f"defense {source.name!r} has no form on {backbone}; use --backbone {' or '.join(backbones)}")
    return Plan(
        task=TASKS[TRACKS[track].task if task is None else task].name,
        track=track,
        comm=COMMS[TRACKS[track].comm if comm is None else comm].name,
        backbone=backbone,
        defense=source,
        budget=_choice("budget", budget, BUDGETS),
        overrides=tuple((overrides or {}).items()),
    )
