"""DMAC (Ma et al. 2025, section 3.2): retrain the team against an adversary that cuts its critical links.

The adversary is in `attacks/masker.py`.
"""

import math

from marlrobust_bench.arena.threats import Cut
from marlrobust_bench.attacks.masker import Masker
from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.settings.defenses import DmacSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.team import Team

PROBE_EPISODES, PROBE_SHARE = 32, 0.01  # after each round, at most, for the log


class Dmac(Defense):
    Settings = DmacSettings
    settings: DmacSettings
    needs_messages = True

    def objection(self, team: Team) -> str | None:
        if self.settings.gates_only and not team.gate_parameters():
            return "defense.gates_only needs a team that has gates; use --comm t2mac or i2c"
        return None

    def fewest_steps(self, spec: TaskSpec, team_update: int) -> int:
        share = self.settings.masker_share
        team_steps = (team_update + spec.horizon) / (1 - PROBE_SHARE)
        each_round = max(self.settings.masker.steps_per_update / share, team_steps / (1 - share))
        return self.settings.rounds * math.ceil(each_round + 1)

    def train(self, context: TrainingContext) -> None:
        settings = self.settings
        if settings.gates_only:
            context.team.requires_grad_(False)
            for weight in context.team.gate_parameters():
                weight.requires_grad_()
        masker = Masker(context.spec, settings.masker.hidden, settings.cut_share, settings.mask_cost)
        masker_steps = int(context.steps_left * settings.masker_share)
        probe_steps = PROBE_SHARE * (context.steps_left - masker_steps) / settings.rounds
        probe_episodes = min(PROBE_EPISODES, math.ceil(probe_steps / context.spec.horizon))
        context.enrol(masker, settings.masker, masker_steps)
        always, mixed = Cut(masker, settings.cut_share), Cut(masker, settings.cut_share, settings.clean_share)
        context.reschedule(settings.schedule_from)

        for rounds_left in range(settings.rounds, 0, -1):
            context.train(masker, masker_steps // settings.rounds, always)
            probe = context.evaluate(always, probe_episodes)
            context.log(cut_links=probe.spent.cut_links, score_under_masker=probe.score)
            masker_steps_to_come = (rounds_left - 1) * (masker_steps // settings.rounds)
            context.train(context.team, (context.steps_left - masker_steps_to_come) // rounds_left, mixed)
