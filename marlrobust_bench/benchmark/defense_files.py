"""Finding a defense by its name or its file."""

import hashlib
import sys
from dataclasses import dataclass
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING, cast

from marlrobust_bench.catalog import DEFENSES
from marlrobust_bench.catalog.entries import DefenseEntry
from marlrobust_bench.errors import UsageError

if TYPE_CHECKING:
    from marlrobust_bench.defenses.interface import Defense


@dataclass(frozen=True)
class DefenseSource:
    name: str
    version: str = "built-in"
    """For a file, the hash of its text: an edited defense is trained again."""
    file: Path | None = None

    @classmethod
    def find(cls, name: str | Path) -> "DefenseSource":
        if not str(name).endswith(".py"):
            return cls(DEFENSES[str(name)].name)
        file = Path(name).expanduser().resolve()
        if not file.is_file():
            raise UsageError(f"the defense file {name} does not exist")
        return cls(file.name, hashlib.sha256(file.read_bytes()).hexdigest()[:16], file)

    @property
    def entry(self) -> DefenseEntry:
        if not self.file:
            return DEFENSES[self.name]
        own = self.load()
        return DefenseEntry(self.name, "", "", own.Settings, own.default_track, own.backbones)

    def load(self) -> "type[Defense]":
        return _load_file(self.file, self.version) if self.file else cast("type[Defense]", DEFENSES[self.name].load())


@cache
def _load_file(file: Path, version: str) -> "type[Defense]":
    from marlrobust_bench.defenses.interface import Defense

    if DefenseSource.find(file).version != version:
        raise UsageError(f"{file} was edited while the run was under way; run the command again")
    spec = spec_from_file_location(f"mrbench_defense_{version}", file)
    assert spec is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))  # not through the loader, whose bytecode can be stale
    classes = (value for value in vars(module).values() if isinstance(value, type) and value.__module__ == spec.name)
    defenses = [value for value in classes if issubclass(value, Defense)]
    if len(defenses) != 1:
        raise UsageError(
            f"{file} must define exactly one subclass of marlrobust_bench.Defense, but has {len(defenses)}"
        )
    return defenses[0]
