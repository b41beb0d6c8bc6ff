"""Pools of held-out traitors on disk, and the manifest that vouches for a folder of them."""

from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, TypeAdapter, ValidationError
from torch import Tensor

from marlrobust_bench.atomic import write_atomically
from marlrobust_bench.compute.files import load_tensors, save_tensors, weights_digest
from marlrobust_bench.errors import UsageError
from marlrobust_bench.names import file_name

SHIPPED = Path(__file__).parents[1] / "adversaries"
MANIFEST = "manifest.json"


class PoolEntry(BaseModel):
    task: str
    task_version: int | str
    task_settings: dict[str, Any]
    members: int
    sha256: str
    origin: dict[str, Any]
    file: str = ""
    command: str = ""
    """Rebuilds it."""


_Manifest = TypeAdapter(list[PoolEntry])


def read_manifest(folder: Path) -> list[PoolEntry]:
    path = folder / MANIFEST
    try:
        return _Manifest.validate_json(path.read_text("utf-8-sig")) if path.exists() else []
    except ValidationError, UnicodeDecodeError:
        raise UsageError(
            f"{path} is not a manifest of pools; restore it, or keep the pools in another folder"
        ) from None


def manifest_entry(folder: Path, task: dict[str, Any]) -> PoolEntry | None:
    """The latest for the task with these settings. Its version may be another, for `read_pool` to refuse."""
    wanted = task["task"], task["task_settings"]
    return next((each for each in reversed(read_manifest(folder)) if (each.task, each.task_settings) == wanted), None)


def write_pool(path: Path, tensors: dict[str, Tensor], task: dict[str, Any], origin: dict[str, Any]) -> None:
    entry = PoolEntry(**task, members=len(next(iter(tensors.values()))), sha256=weights_digest(tensors), origin=origin)
    save_tensors(path, tensors, {"kind": "pool", **entry.model_dump(exclude={"file", "command"})})


def read_pool(path: Path, task: dict[str, Any]) -> tuple[dict[str, Tensor], PoolEntry]:
    """Refuses a pool that was altered, or made for anything but `task`: its name, version and settings."""
    tensors, description = load_tensors(path)
    if description.get("kind") != "pool":
        raise UsageError(f"{path} does not hold a pool; 'mrbench pool' builds one")
    entry, actual = PoolEntry.model_validate(description), weights_digest(tensors)
    listed = [each.sha256 for each in read_manifest(path.parent) if each.file == path.name]
    for expected in {entry.sha256, *listed} - {actual}:
        raise UsageError(
            f"{path} has hash {actual[:12]}, not the recorded {expected[:12]}; "
            "restore it, or build it again with 'mrbench pool'"
        )
    for name, needed in task.items():
        if (own := getattr(entry, name)) != needed:
            raise UsageError(
                f"{path} is a pool for {name.replace('_', ' ')} {own}, but this run has {needed}; "
                "build a matching one with 'mrbench pool'"
            )
    return tensors, entry


def publish_pool(built: Path, task: dict[str, Any], folder: Path, command: str) -> Path:
    """Copy a pool into a folder and list it in the manifest. Its name ends in its hash, so none is overwritten."""
    entry = read_pool(built, task)[1]
    file = file_name(entry.task, entry.sha256[:12]) + ".safetensors"
    with FileLock(built.with_suffix(".lock")):
        entries = {each.file: each for each in read_manifest(folder)}
        entries[file] = entry.model_copy(update={"file": file, "command": command})
        write_atomically(folder / file, built.read_bytes())
        write_atomically(folder / MANIFEST, _Manifest.dump_json(list(entries.values()), indent=1) + b"\n")
    return folder / file
