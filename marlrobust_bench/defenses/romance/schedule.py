"""ROMANCE (Yuan et al., AAAI 2023): evolve an archive of attackers while the team is fine-tuned against them."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.takeovers import Force, Opening
from marlrobust_bench.compute.records import map_tensors, stack
from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.defenses.romance.archive import Archive, Attacker
from marlrobust_bench.defenses.romance.attackers import DiverseSoftQ, Situation, SparseAttackers, jensen_shannon
from marlrobust_bench.settings.defenses import RomanceSettings
from marlrobust_bench.tasks.contract import TaskSpec

FIRST_RENEWAL, LAST_RENEWAL = 0.4, 0.05
"""The chance that a selected attacker is swapped for a new one. It falls over the first eighth of the generations."""
FIRST_STRICTNESS, LAST_STRICTNESS = 0.1, 0.5


class Trial:
    """Environment e is attacked by member e modulo their number, and keeps the state of each of its strikes."""

    def __init__(self, attackers: SparseAttackers) -> None:
        self.attackers = attackers
        self.strikes: Situation | None = None

    def __call__(self, scene: Scene, opening: Opening) -> tuple[Tensor, Tensor]:
        envs = torch.arange(len(opening.left), device=opening.left.device)
        opening = opening._replace(member=envs % self.attackers.policies)
        victim, actions = self.attackers(scene, opening)
        seen = self.attackers.situation(scene, opening)
        if self.strikes is None:
            self.strikes = map_tensors(torch.zeros_like, stack([seen] * opening.times))
        spent = ((1 - opening.left) * opening.times).round()
        here = (torch.arange(opening.times, device=envs.device)[:, None] == spent) & (victim < scene.team.units)
        for kept, now in zip(self.strikes[:2], seen[:2], strict=True):
            kept.copy_(now.where(here[..., None], kept))
        return victim, actions


def distance(network: SparseAttackers, order: Sequence[Attacker], first: Attacker, second: Attacker) -> float:
    """The divergence of two attackers' choices over the states where either struck. `order` is the network's."""
    states = map_tensors(lambda *parts: torch.cat(parts), first.strikes, second.strikes)
    assert states
    both = network.distributions(states)[[order.index(first), order.index(second)]]
    return float(jensen_shannon(both).nanmean().nan_to_num())


class Romance(Defense):
    Settings = RomanceSettings
    settings: RomanceSettings

    def _trial_steps(self, spec: TaskSpec, generation: int) -> int:
        settings = self.settings
        archived = min(settings.capacity, generation * settings.population)
        return (archived + settings.population) * settings.trial_episodes * spec.horizon

    def fewest_steps(self, spec: TaskSpec, team_update: int) -> int:
        settings, share = self.settings, self.settings.attacker_share
        each = math.ceil(max(settings.attacker.steps_per_update / share, team_update / (1 - share)) + 1)
        return sum(self._trial_steps(spec, generation) + each for generation in range(settings.generations))

    def _as_network(self, context: TrainingContext, attackers: Sequence[Attacker]) -> SparseAttackers:
        network = SparseAttackers(context.spec, self.settings.attacker, len(attackers)).to(context.device)
        for index, attacker in enumerate(attackers):
            network.network.place(index, attacker.weights)
        return network.requires_grad_(False)

    def _measure(self, context: TrainingContext, attackers: Sequence[Attacker]) -> SparseAttackers:
        """Each one's quality and strikes against the team as it is now."""
        trial, count = Trial(self._as_network(context, attackers)), len(attackers)
        returns = context.play(Force(trial, self.settings.times), count * self.settings.trial_episodes)["return"]
        assert trial.strikes
        for index, attacker in enumerate(attackers):
            own = map_tensors(lambda tensor, index=index: tensor[:, index::count], trial.strikes)
            attacker.strikes = map_tensors(lambda tensor, struck=own.available[..., -1]: tensor[struck], own)
            attacker.team_return = float(returns[index::count].mean())
        return trial.attackers

    def train(self, context: TrainingContext) -> None:
        settings, spec, generations = self.settings, context.spec, self.settings.generations
        evolving = math.ceil(settings.evolving_share * generations)
        trials = [self._trial_steps(spec, generation) for generation in range(generations)]
        attacker_steps = int((context.steps_left - sum(trials)) * settings.attacker_share / generations)
        population, archive = SparseAttackers(spec, settings.attacker, settings.population), Archive(settings.capacity)
        learner, threat = DiverseSoftQ(population, context.device), Force(population, settings.times)
        context.enrol(population, learner, evolving * attacker_steps)
        context.reschedule(settings.schedule_from)

        for generation in range(generations):
            renewal = FIRST_RENEWAL + (LAST_RENEWAL - FIRST_RENEWAL) * min(1, 8 * generation / generations)
            fresh = SparseAttackers(spec, settings.attacker, settings.population).network
            for index in range(settings.population):
                renewed = not archive.entries or (generation < evolving and torch.rand(()) < renewal)
                population.network.place(index, fresh.member(index) if renewed else archive.select().weights)
            newcomers = []
            if generation < evolving:
                learner.follow(1.0)
                learner.forget_gradients()
                context.train(population, attacker_steps, threat)
                newcomers = [Attacker(population.network.member(index)) for index in range(settings.population)]

            tried = [*archive.entries, *newcomers]
            between = partial(distance, self._measure(context, tried), tried)
            for newcomer in newcomers:
                archive.offer(
                    newcomer,
                    between,
                    FIRST_STRICTNESS + (LAST_STRICTNESS - FIRST_STRICTNESS) * generation / generations,
                )
            context.log(archive=len(archive.entries), team_return=sum(each.team_return for each in tried) / len(tried))

            promised = sum(trials[generation + 1 :]) + max(0, evolving - generation - 1) * attacker_steps
            context.train(context.team, (context.steps_left - promised) // (generations - generation), threat)
        context.keep("archive", self._as_network(context, archive.entries))
