"""Reading a sweep file into grids of checked names."""

import math
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marlrobust_bench.benchmark.overrides import parse_seeds
from marlrobust_bench.benchmark.requests import find_attack
from marlrobust_bench.benchmark.sources import AttackSource, DefenseSource
from marlrobust_bench.catalog import ATTACKS, BACKBONES, BUDGETS, COMMS, TASKS, TRACKS
from marlrobust_bench.errors import UsageError, unknown

MOST_CELLS, MOST_BYTES = 100_000, 2**20
AXES = {
    "tasks": None,
    "defenses": "none",
    "attacks": "none",
    "comms": None,
    "backbones": None,
    "tracks": None,
    "budgets": "quick",
    "seeds": 0,
}
"""Each with its default, which is that of `mrbench run`."""
_CHOICES = {"comms": [*COMMS.entries], "backbones": [*BACKBONES], "tracks": [*TRACKS], "budgets": [*BUDGETS]}
_IN_ALL = max(sum(e.in_all and e.track in (None, track) for e in ATTACKS.entries.values()) for track in TRACKS)


@dataclass(frozen=True)
class Grid:
    """Every combination of its values is a cell."""

    axes: dict[str, list[Any]]
    settings: dict[str, list[Any]]

    @property
    def cells(self) -> int:
        attacks = sum(_IN_ALL if str(name).lower() == "all" else 1 for name in self.axes["attacks"])
        others = [*(values for axis, values in self.axes.items() if axis != "attacks"), *self.settings.values()]
        return attacks * math.prod(map(len, others))


class SweepFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.stat().st_size > MOST_BYTES:
                raise UsageError(f"{path} is larger than a sweep file may be, {MOST_BYTES:,} bytes")
            self._text = path.read_text("utf-8-sig")
            self._table = tomllib.loads(self._text)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise UsageError(f"{path} is not valid TOML: {error}") from None

    @contextmanager
    def at(self, word: str) -> Iterator[None]:
        """Adds to an error the first line that has this key or name outside a comment."""
        try:
            yield
        except UsageError as error:
            pattern = re.compile(rf"[^#]*(?<![\w-]){re.escape(word)}(?![\w-])", re.IGNORECASE)
            lines = (number for number, line in enumerate(self._text.split("\n"), 1) if pattern.match(line))
            raise UsageError(f"{self.path}{next((f', line {n}' for n in lines), '')}: {error}") from None

    def grids(self) -> list[Grid]:
        """Each `[[grid]]` starts from the keys at the top. Without any, those are the one grid."""
        shared = self._keys(self._table, "grid")
        tables = shared.pop("grid", None) or [{}]
        tables = [tables] if isinstance(tables, dict) else tables
        with self.at("grid"):
            if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
                raise UsageError("write each grid under a line [[grid]]")
        if not (shared or any(tables)):
            raise UsageError(f'{self.path} names nothing to run; start with a line such as defenses = ["none", "dmac"]')
        grids = [self._grid(shared, self._keys(table)) for table in tables]
        if (cells := sum(grid.cells for grid in grids)) > MOST_CELLS:
            raise UsageError(f"{self.path} has {cells:,} cells, and a sweep may have {MOST_CELLS:,}; split it")
        return [Grid({axis: self._checked(axis, each) for axis, each in g.axes.items()}, g.settings) for g in grids]

    def _keys(self, table: Mapping[str, Any], *further: str) -> dict[str, Any]:
        """In any letter case, and singular or plural."""
        known, found = [*AXES, "set", *further], {}
        spellings = {spelling: key for key in known for spelling in (key.removesuffix("s"), key)}
        spellings |= {"team": "defenses", "teams": "defenses"}
        for written, value in table.items():
            with self.at(written):
                if (key := spellings.get(written.lower())) is None:
                    listing = f"Keys: {', '.join(known)}. Settings go under [set]."
                    raise unknown("key", written, known, listing=listing)
                if key in found:
                    raise UsageError(f"{key} is given twice")
            found[key] = value
        return found

    def _grid(self, shared: Mapping[str, Any], own: Mapping[str, Any]) -> Grid:
        axes = {}
        for axis, default in AXES.items():
            given = own.get(axis, shared.get(axis, default))
            axes[axis] = self._values(axis, given.split(",") if isinstance(given, str) else given)
        return Grid(axes, self._settings(shared.get("set", {})) | self._settings(own.get("set", {})))

    def _values(self, key: str, given: Any) -> list[Any]:
        with self.at(key):
            if given == []:
                raise UsageError(f"{key} is empty; give it a value, or leave it out")
        return given if isinstance(given, list) else [given]

    def _settings(self, table: Any, prefix: str = "") -> dict[str, list[Any]]:
        with self.at("set"):
            if not isinstance(table, dict):
                raise UsageError("write the settings under a line [set], as in threat.forgers = [1, 2]")
        settings: dict[str, list[Any]] = {}
        for name, value in table.items():
            key = prefix + name.lower()
            found = self._settings(value, f"{key}.") if isinstance(value, dict) else {key: self._values(key, value)}
            with self.at(name):
                if not isinstance(value, dict) and (key in AXES or f"{key}s" in AXES):
                    raise UsageError(f"{name} is no setting; move it above [set]")
                for twice in found.keys() & settings.keys():
                    raise UsageError(f"{twice} is given twice")
            settings |= {key: [self._setting(key, each) for each in values] for key, values in found.items()}
        return settings

    def _setting(self, key: str, value: Any) -> Any:
        """TOML has no null."""
        if isinstance(value, str) and value.lower() == "none":
            return None
        return str(self._beside(value)) if key == "pool.file" and isinstance(value, str) else value

    def _beside(self, name: str) -> Path:
        return self.path.parent / Path(name).expanduser()

    def _checked(self, axis: str, values: list[Any]) -> list[Any]:
        if axis == "seeds":
            with self.at("seeds"):
                return parse_seeds(",".join(map(str, values)))
        for value in values:
            with self.at(axis):
                if not isinstance(value, str | None):
                    raise UsageError(f"{axis} takes names in quotes, not {value!r}")
        return list(dict.fromkeys(value if value is None else self._name(axis, value.strip()) for value in values))

    def _name(self, axis: str, name: str) -> str:
        sources: dict[str, tuple[list[str], Callable[[str], object]]] = {
            "defenses": (DefenseSource.names(), lambda name: DefenseSource.find(name).entry),
            "attacks": ([*AttackSource.names(), "all"], lambda name: name == "all" or find_attack(name).entry),
        }
        with self.at(name):
            if axis == "tasks":
                return _task(name)
            if axis in sources:
                names, check = sources[axis]
                check(name := str(self._beside(name)) if name.endswith(".py") else _in_its_case(name, names))
                return name
            if name.lower() not in _CHOICES[axis]:
                raise unknown(axis.removesuffix("s"), name, _CHOICES[axis])
            return name.lower()


def _in_its_case(name: str, names: Iterable[str]) -> str:
    return next((each for each in names if each.lower() == name.lower()), name)


def _task(name: str) -> str:
    kind, colon, module = name.partition(":")
    armies, dash, health = name.lower().rpartition("-h") if re.search(r"-[hH]\d+$", name) else (name.lower(), "", "")
    return TASKS[kind.lower() + colon + module if colon else _in_its_case(armies, TASKS.entries) + dash + health].name
