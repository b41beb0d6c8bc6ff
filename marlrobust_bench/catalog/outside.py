"""Finding the code of an outside environment, without importing it."""

import os
import pkgutil
import re
import sys
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from marlrobust_bench.errors import UsageError, unknown
from marlrobust_bench.version import files_digest

INSTALL_SMAC = "pip install git+https://github.com/oxwhirl/smac.git"
INSTALLED = {"site-packages", "dist-packages"}


def search_working_folder() -> None:
    """A console script, unlike `python`, does not look for modules beside the user."""
    if (folder := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.append(folder)


def _package_files(package: str) -> list[Path] | None:
    search_working_folder()
    if (spec := find_spec(package)) is None:
        return None
    if spec.submodule_search_locations is None:
        return [Path(spec.origin)] if spec.has_location and spec.origin else []
    return [file for folder in spec.submodule_search_locations for file in Path(folder).rglob("*.py")]


def _with_neighbours(files: list[Path]) -> set[Path]:
    """A user's own files, with those of their own modules that they import. Installed packages are not followed."""

    def own(file: Path) -> bool:
        return not file.is_relative_to(sysconfig.get_path("stdlib")) and not {*file.parts} & INSTALLED

    found, unread = set(files), list(filter(own, files))
    while unread:
        names = re.findall(rb"^\s*(?:from|import)\s+([A-Za-z_]\w*)", unread.pop().read_bytes(), re.MULTILINE)
        for name in {name.decode() for name in names} - {"__main__", "marlrobust_bench"}:
            neighbours = set(filter(own, _package_files(name) or [])) - found
            found |= neighbours
            unread += neighbours
    return found


@cache
def package_digest(package: str) -> str:
    return files_digest(_with_neighbours(_package_files(package) or []))


@cache
def pettingzoo_version(module: str) -> str:
    """A hash of the package's source, so that stored teams never outlive an edit of their environment."""
    if not all(part.isidentifier() for part in module.split(".")) or module.endswith(".py"):
        raise UsageError(
            f"bad task {f'pettingzoo:{module}'!r}: name a module that has parallel_env(), "
            "as in pettingzoo:mpe2.simple_spread_v4, or pettingzoo:my_env for my_env.py in this folder"
        )
    package = module.partition(".")[0]
    if _package_files(package) is None:
        raise UsageError(
            f"no package {package!r} is installed; install it with pip, or give the module's whole name, "
            "as in pettingzoo:pettingzoo.sisl.pursuit_v6"
        )
    return package_digest(package)


def missing_module(asked: str, error: ModuleNotFoundError) -> UsageError:
    """Either the name is wrong, often by its version, or the environment lacks a package of its own."""
    missing = error.name or asked
    parent = sys.modules.get(missing.rpartition(".")[0])
    if f"{asked}.".startswith(f"{missing}.") and parent:
        siblings = [
            found.name for found in pkgutil.iter_modules(getattr(parent, "__path__", []), f"{parent.__name__}.")
        ]
        return unknown("module", missing, siblings or [parent.__name__], listing="Only installed versions can be used.")
    return UsageError(f"{asked} needs the module {missing!r}; install the package that provides it with pip")


@cache
def smac_version() -> str:
    """PyPI's `smac` is an AutoML tool with the same import name."""
    if (files := _package_files("smac")) is None:
        raise UsageError(f"smac: tasks need StarCraft II and SMAC: {INSTALL_SMAC} (not PyPI's unrelated 'smac')")
    return files_digest(files)
