"""Faults of an attack, found in what it proposes before its threat model has put that right."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.arena.takeovers import Opening, Seats
from marlrobust_bench.compute.files import weights_digest
from marlrobust_bench.compute.records import map_tensors, named_tensors
from marlrobust_bench.teams.policies import one_hot
from marlrobust_bench.teams.team import Team
from marlrobust_bench.workshop.team_checks import STEPS


def _tensors(record: Any) -> list[Tensor]:
    return [tensor.clone() for _, tensor in named_tensors(record, "")]


def _equal(first: list[Tensor], second: list[Tensor]) -> bool:
    return all(torch.equal(a.nan_to_num(), b.nan_to_num()) for a, b in zip(first, second, strict=True))


class Audit:
    """Plays a threat, standing between it and its attack."""

    def __init__(self, threat: Any, team: Team, episodes: Episodes) -> None:
        self._attack, self.policies = threat.attack, getattr(threat.attack, "policies", 1)
        self.proposals: list[Tensor] = []
        self.illegal: set[str] = set()
        self.meddled = False
        weights = weights_digest(team.state_dict())
        arena = episodes.arena(team, replace(threat, attack=self), 0, episodes.count)
        for _ in range(STEPS):
            arena.play(arena.task.snapshot())
        self.meddled |= weights_digest(team.state_dict()) != weights

    def __call__(self, scene: Scene, *offered: Any) -> Any:
        shown = scene.now, scene.recalled, getattr(scene, "features", None), getattr(scene, "speech", None), offered
        before = _tensors(shown)
        proposal = self._attack(scene, *offered)
        self.meddled |= not _equal(before, _tensors(shown))
        self.proposals += _tensors(proposal)
        self.illegal |= set(_illegal(proposal, scene.now.legal, *offered))
        return map_tensors(torch.nan_to_num, proposal)

    def same_as(self, other: "Audit") -> bool:
        return _equal(self.proposals, other.proposals)


def _illegal(proposal: Any, legal: Tensor, offered: Any = None) -> Iterator[str]:
    if not all(tensor.isfinite().all() for tensor in _tensors(proposal)):
        yield "it proposes NaN or infinity"
    if isinstance(offered, Seats):
        actions, legal, played = proposal, offered.of(legal), offered.present
    elif isinstance(offered, Opening):
        actions, played = proposal[1], offered.victims & one_hot(proposal[0], legal.shape[1], torch.bool)
    else:
        return
    if (played & ~(one_hot(actions, legal.shape[-1], torch.bool) & legal).any(-1)).any():
        yield "it proposes illegal actions, which would become the first legal one; mask them with scene.now.legal"
