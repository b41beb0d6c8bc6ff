"""R-MACRL's population loop. The filters that it trains stand in `teams/filters.py`."""

import json
import math

import numpy as np
import torch

from marlrobust_bench.arena.threats import Forge
from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.defenses.r_macrl.attackers import Perturbers
from marlrobust_bench.defenses.r_macrl.filtering import Filtering, NewFilter
from marlrobust_bench.defenses.r_macrl.game import maximin
from marlrobust_bench.settings.defenses import RMacrlSettings
from marlrobust_bench.settings.teams import FilterSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.filters import Filters

ATTACKER_SHARE, FILTER_SHARE, TABLE_SHARE = 0.35, 0.5, 0.15  # of the loop's steps
VALUE_SHARPNESS = 15.0  # action values lie so close together that, taken as logits, they would play at random
MOST_EPISODES = 2000  # in a cell of the table


class RMacrl(Defense):
    Settings = RMacrlSettings
    settings: RMacrlSettings
    needs_messages = True

    @property
    def guard(self) -> FilterSettings:
        return self.settings.filters

    def fewest_steps(self, spec: TaskSpec, team_update: int) -> int:
        settings, members = self.settings, self.settings.filters.members
        loop = max(
            (members - 1) * settings.forger.steps_per_update / ATTACKER_SHARE,
            members * settings.learner.steps_per_update / FILTER_SHARE,
        )
        loop = max(loop, (1 - TABLE_SHARE) * loop + members**2 * spec.horizon)
        return math.ceil(max(team_update / settings.team_share, loop / (1 - settings.team_share))) + members**2

    def train(self, context: TrainingContext) -> None:
        settings, team, members = self.settings, context.team, self.settings.filters.members
        filters, attackers = team.guard, Perturbers(team, settings, members).to(context.device)
        assert isinstance(filters, Filters)
        team_steps = int(settings.team_share * context.steps_left)
        context.reschedule(settings.schedule_from, team_steps)
        context.train(team, team_steps)
        team.requires_grad_(False)

        steps, attack = context.steps_left, Forge(attackers, settings.forgers)
        episode_each = members**2 * context.spec.horizon
        episodes = max(1, min(MOST_EPISODES, int(TABLE_SHARE * steps / episode_each)))
        steps = min(steps, math.ceil((steps - episodes * episode_each) / (1 - TABLE_SHARE)))  # long episodes take more
        attacker_steps = int(ATTACKER_SHARE * steps / (members - 1))
        filter_steps = int(FILTER_SHARE * steps / members)
        table, alone = np.zeros((members, members)), torch.eye(members)
        # Each side goes on from its last member. The first attacker is untrained: plain Gaussian noise.
        new_filter = NewFilter(team, settings, VALUE_SHARPNESS if context.prefers_values else 1)
        new_attacker = Perturbers(team, settings)
        context.enrol(new_attacker, settings.forger, (members - 1) * attacker_steps)
        context.enrol(new_filter, settings.learner, members * filter_steps)

        for newest in range(members):
            if newest:
                context.train(new_attacker, attacker_steps, Forge(new_attacker, settings.forgers))
            attackers.network.place(newest, new_attacker.network.member(0))
            context.train(new_filter, filter_steps, Filtering(attack, new_filter))
            filters.networks.place(newest, new_filter.network.member(0))

            for row, column in np.ndindex(newest + 1, newest + 1):
                if newest in (row, column):
                    filters.mixture.copy_(alone[row])
                    attackers.mixture.copy_(alone[column])
                    table[row, column] = context.play(attack, episodes, "table")["return"].mean()
            game = table[: newest + 1, : newest + 1]
            for side, mixture in ((filters, maximin(game)), (attackers, maximin(-game.T))):
                side.mixture.zero_()[: newest + 1] = torch.from_numpy(mixture)
            solved = {
                "table": game.tolist(),
                "filters": filters.mixture.tolist(),
                "attackers": attackers.mixture.tolist(),
            }
            context.log(**{name: json.dumps(np.round(part, 3).tolist()) for name, part in solved.items()})
        context.keep("attackers", attackers)
