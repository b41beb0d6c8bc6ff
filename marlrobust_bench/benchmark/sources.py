"""Finding a defense or an attack: built in, in a user's file, or registered by a package.

Finding one runs no code. `entry` and `load` do.
"""

import hashlib
import os
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Self

from marlrobust_bench.catalog import ATTACKS, DEFENSES, THREATS
from marlrobust_bench.catalog.entries import AttackEntry, Catalog, DefenseEntry
from marlrobust_bench.catalog.outside import package_digest
from marlrobust_bench.errors import UsageError, unknown
from marlrobust_bench.results import BUILT_IN, OUTSIDE

if TYPE_CHECKING:
    from marlrobust_bench.attacks.suites import Suite


@dataclass(frozen=True)
class Source:
    name: str
    version: str = BUILT_IN
    """Otherwise the hash of the file or package, so that an edit is never answered from stored results."""
    file: Path | None = None
    target: str | None = None
    """An entry point's `module:Class`."""

    catalog: ClassVar[Catalog[Any]]
    bases: ClassVar[tuple[str, ...]]
    """The public classes of which it must be a subclass."""

    @classmethod
    def registered(cls) -> dict[str, EntryPoint]:
        points = _entry_points(f"mrbench.{cls.catalog.kind}s")
        return {point.name: point for point in points if point.name not in cls.catalog.entries}

    @classmethod
    def names(cls) -> list[str]:
        return [*cls.catalog.entries, *cls.registered()]

    @classmethod
    def find(cls, name: str | Path) -> Self:
        name = str(name)
        if name in cls.catalog.entries:
            return cls(name)
        if name.endswith(".py"):
            file = Path(name).expanduser().resolve()
            if not file.is_file():
                raise UsageError(f"the {cls.catalog.kind} file {name} does not exist")
            return cls(file.name, text_digest(file.read_bytes()), file)
        if point := cls.registered().get(name):
            return cls(name, package_digest(point.module.partition(".")[0]), target=point.value)
        raise cls.unknown(name)

    @classmethod
    def unknown(cls, name: str, *further: str) -> UsageError:
        file = [f"{name}.py"] if os.path.isfile(f"{name}.py") else []  # noqa: PTH113 (it takes any text)
        return unknown(cls.catalog.kind, name, [*cls.names(), *further, *file])

    @property
    def built_in(self) -> bool:
        return self.version == BUILT_IN

    def load(self) -> Any:
        if self.built_in:
            return self.catalog[self.name].load()
        found = [resolve_name(self.target)] if self.target else classes_in(self.file, self.version)
        bases = tuple(resolve_name(f"marlrobust_bench:{name}") for name in self.bases)
        found = [value for value in found if isinstance(value, type) and issubclass(value, bases)]
        if len(found) != 1:
            raise UsageError(
                f"{self.file or self.target} must define exactly one subclass of "
                f"marlrobust_bench.{' or '.join(self.bases)}, but has {len(found)}"
            )
        return found[0]


class DefenseSource(Source):
    catalog, bases = DEFENSES, ("Defense", "TeamPolicy")

    @property
    def is_policy(self) -> bool:
        """Whether it is a team that was trained elsewhere."""
        return not self.built_in and issubclass(self.load(), resolve_name("marlrobust_bench:TeamPolicy"))

    @property
    def entry(self) -> DefenseEntry:
        if self.built_in:
            return DEFENSES[self.name]
        own = self.load()
        if self.is_policy:
            track = "messages" if own.message_size else "teammates"
            return DefenseEntry(self.name, "", "", track=track, backbones=(OUTSIDE,), task=own.default_task)
        return DefenseEntry(self.name, "", "", own.Settings, own.default_track, own.backbones)


class AttackSource(Source):
    catalog, bases = ATTACKS, ("Attack",)

    @property
    def entry(self) -> AttackEntry:
        """A user's attack takes its track and its threat model from the built-in attack that it stands beside."""
        if self.built_in:
            return ATTACKS[self.name]
        threat = getattr(self.load(), "threat", None)
        if threat not in THREATS:
            raise UsageError(f"the attack in {self.name} must set threat to one of {', '.join(THREATS)}")
        return THREATS[threat]

    @property
    def suite(self) -> "Suite":
        suite: Suite = self.entry.load()
        return suite if self.built_in else suite.around(self.load(), self.entry.track)


def text_digest(text: bytes) -> str:
    """The same with either line ending, which git changes from one machine to another."""
    return hashlib.sha256(text.replace(b"\r\n", b"\n")).hexdigest()[:16]


@cache
def _entry_points(group: str) -> list[EntryPoint]:
    return list(entry_points(group=group))


@cache
def classes_in(file: Path, version: str) -> list[type]:
    """Runs the file."""
    text = file.read_bytes()
    if text_digest(text) != version:
        raise UsageError(f"{file} was edited while the run was under way; run the command again")
    try:
        code = compile(text, file, "exec")  # not through the loader, whose bytecode can be stale
    except SyntaxError as error:
        raise UsageError(f"{file}, line {error.lineno}: {error.msg}") from None
    spec = spec_from_file_location(f"mrbench_file_{version}", file)
    assert spec is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    exec(code, vars(module))
    return [value for value in vars(module).values() if isinstance(value, type) and value.__module__ == spec.name]
