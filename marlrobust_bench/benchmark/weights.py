"""Trained networks on disk. Each file describes what produced it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from marlrobust_bench.benchmark.migrations import migrate
from marlrobust_bench.catalog.entries import Sizes
from marlrobust_bench.compute.files import load_tensors, save_tensors, weights_digest
from marlrobust_bench.compute.random import seeded_weights
from marlrobust_bench.compute.records import load_widened, under
from marlrobust_bench.errors import DivergenceError, UsageError
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.results import Weights
from marlrobust_bench.teams.factory import Blueprint
from marlrobust_bench.teams.team import Team

Build = Callable[[Sizes], Team]


def save_weights(path: Path, tensors: dict[str, torch.Tensor], kind: str, trainer: Trainer, **description: Any) -> None:
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise DivergenceError(f"the trained {kind} has NaN weights; no score was written")
    work = {"steps": trainer.steps, "seconds": round(trainer.seconds, 2), "log": trainer.log}
    if trainer.curve:
        work["curve"] = trainer.curve.model_dump()["points"]
    save_tensors(path, tensors, {"kind": kind, "sha256": weights_digest(tensors), **work, **description})


def load_weights(path: Path, kind: str) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    tensors, description = load_tensors(path)
    if description.get("kind") != kind:
        raise UsageError(f"{path} does not hold a finished {kind}")
    if weights_digest(tensors) != description["sha256"]:
        raise UsageError(f"{path} is damaged: its weights do not match its hash; remove it to train it again")
    return tensors, description


def reference(path: Path, root: Path, description: dict[str, Any]) -> Weights:
    fields = {name: description[name] for name in ("sha256", "steps", "seconds")}
    return Weights(path=path.relative_to(root).as_posix(), **fields)


def description_of(weights: Weights, root: Path, kind: str) -> dict[str, Any]:
    """A record names its weights, and so must not be able to name anything outside its run folder."""
    path = root / weights.path
    if not path.resolve().is_relative_to(root.resolve()):
        raise UsageError(f"the record names the file {weights.path}, which lies outside {root}")
    if not path.exists():
        raise UsageError(f"{path} does not exist; a record's weights belong in the run folder beside its records/")
    description = load_weights(path, kind)[1]
    if description["sha256"] != weights.sha256:
        raise UsageError(f"{path} does not hold the weights that the record scored")
    return description


def file_of(weights: Weights, root: Path, kind: str) -> Path:
    """Once it has been checked."""
    description_of(weights, root, kind)
    return root / weights.path


def frozen[Network: nn.Module](network: Network, tensors: dict[str, torch.Tensor], device: torch.device) -> Network:
    network.load_state_dict(tensors)
    return network.to(device).requires_grad_(False)


def _blank_team(description: dict[str, Any], build: Build | None) -> Team:
    blueprint = Blueprint.model_validate(description["blueprint"])
    with seeded_weights(0):
        assert build or not blueprint.own_code
        team = build(blueprint.sizes) if build and blueprint.own_code else blueprint.build()
    migrate(team, description)
    return team


def read_team(path: Path, device: torch.device, build: Build | None = None) -> tuple[Team, dict[str, Any]]:
    """The frozen team and its description. Nothing that the file names is imported; a user's own parts need `build`."""
    tensors, description = load_weights(path, "team")
    return frozen(_blank_team(description, build), tensors, device), description


def history_path(team: Path) -> Path:
    """Beside a team lie its checkpoints, and the networks that its defense kept."""
    return team.with_name(f"history-{team.name}")


def read_checkpoints(team: Path, device: torch.device, build: Build | None = None) -> dict[int, Team]:
    """The team as it was after each tenth of its budget, by its steps. The finished team is not among them."""
    tensors, description = load_weights(history_path(team), "history")
    snapshots, teams = under("snapshots", tensors), {}
    for steps in sorted({int(name.partition(".")[0]) for name in snapshots} - {description["steps"]}):
        teams[steps] = _blank_team(description, build).to(device).requires_grad_(False)
        load_widened(teams[steps], under(str(steps), snapshots))
    return teams


def read_kept(team: Path, name: str) -> dict[str, torch.Tensor]:
    return under(f"kept.{name}", load_weights(history_path(team), "history")[0])
