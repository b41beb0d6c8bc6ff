"""A finished team under study, on episodes that neither training nor scoring has seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.arena.rollout import Arena, Moment
from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.arena.threats import Threat
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.benchmark.attacker_job import episodes
from marlrobust_bench.benchmark.jobs import Workspace
from marlrobust_bench.benchmark.plan import Plan
from marlrobust_bench.benchmark.pool_job import HeldOutPool, load_pool
from marlrobust_bench.benchmark.weights import frozen, read_kept, read_team
from marlrobust_bench.compute.random import seeded_weights
from marlrobust_bench.defenses.daag_cape.generator import Generator
from marlrobust_bench.results import Record
from marlrobust_bench.settings.defenses import DaagCapeSettings
from marlrobust_bench.teams.team import Team

CPU = torch.device("cpu")
MOST_EPISODES = 2000  # in one batch


class Codes(NamedTuple):
    """What the loyal, living agents inferred at one step. Each row is one agent."""

    codes: Tensor
    episode: Tensor
    agent: Tensor
    traitor: Tensor
    """Its slot."""
    member: Tensor


@dataclass(frozen=True)
class Subject:
    plan: Plan
    record: Record
    root: Path

    @cached_property
    def team(self) -> Team:
        return read_team(self.root / self.record.team.path, CPU)[0]

    @cached_property
    def episodes(self) -> Episodes:
        study = episodes(replace(self.plan, seed=self.record.seed), self.plan.task_maker(CPU), "study")
        return replace(study, count=min(study.count, MOST_EPISODES))

    def kept(self, name: str) -> dict[str, Tensor]:
        return read_kept(self.root / self.record.team.path, name)

    @cached_property
    def generator(self) -> Generator:
        assert isinstance(self.plan.settings.defense, DaagCapeSettings)
        with seeded_weights(0):
            generator = Generator(self.episodes.make_task.spec, self.plan.settings.defense)
        generator.samples = True
        return frozen(generator, self.kept("generator"), CPU)

    @cached_property
    def pool(self) -> Traitors:
        plan = replace(self.plan, engine=self.record.engine)
        return load_pool(HeldOutPool(Workspace(self.root, CPU), plan).file, plan, self.episodes.make_task.spec, CPU)

    def watch(self, threat: Threat | None) -> Iterator[tuple[Moment, Tensor, Arena]]:
        """Each step, with the environments that are still in their first episode."""
        arena = self.episodes.arena(self.team, threat, 0, self.episodes.count)
        playing = torch.ones(self.episodes.count, dtype=torch.bool)
        while playing.any():
            moment = arena.play(arena.task.snapshot())
            yield moment, playing, arena
            playing = playing & ~moment.after.finished

    def codes(self, threat: Swap) -> list[Codes]:
        """For each step of an episode."""
        steps = []
        for moment, playing, _ in self.watch(threat):
            assert moment.takeover
            traitors, member = moment.takeover.traitors, moment.takeover.member
            episode, agent = (moment.before.alive & ~traitors & playing[:, None]).nonzero().unbind(-1)
            codes = self.team.memory_parts(moment.decision.memory)[1][episode, agent]
            steps.append(Codes(codes, episode, agent, traitors.long().argmax(-1)[episode], member[episode]))
        return steps
