"""Algorithm 1: the generator and the team take turns. The undefended first half warms the team up.

The encoders are in `teams/cape.py`.
"""

import math

from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.defenses.daag_cape.contrast import CapeStudent
from marlrobust_bench.defenses.daag_cape.generator import Generator
from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.settings.defenses import DaagCapeSettings
from marlrobust_bench.settings.teams import CapeSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.cape import Cape

WARM_UP = 3  # line 2: the generator's head start, in lengths of one of its stages


class DaagCape(Defense):
    Settings = DaagCapeSettings
    settings: DaagCapeSettings

    @property
    def insight(self) -> CapeSettings | None:
        return self.settings.cape if self.settings.use_cape else None

    def fewest_steps(self, spec: TaskSpec, team_update: int) -> int:
        share, iterations = self.settings.generator_share, self.settings.iterations
        generator = (self.settings.traitor.steps_per_update + 1) * (iterations + WARM_UP) / share
        return math.ceil(max(generator, (team_update + 1) * iterations / (1 - share)))

    def train(self, context: TrainingContext) -> None:
        settings, spec, cape = self.settings, context.spec, context.team.insight
        generator = Generator(spec, settings)
        generator_steps = int(context.steps_left * settings.generator_share / (settings.iterations + WARM_UP))
        context.enrol(generator, settings.traitor, generator_steps * (settings.iterations + WARM_UP))
        # A style means another policy after each stage, so the team meets a copy of every stage's generator.
        pool = Traitors(spec, settings.traitor.hidden, settings.traitors, settings.iterations, settings.styles)
        pool.to(context.device).samples = True
        encoders = [CapeStudent(cape, settings.cape, context, settings.iterations)] if isinstance(cape, Cape) else []
        context.reschedule(settings.schedule_from)

        for iteration in range(settings.iterations):
            stages = 1 if iteration else 1 + WARM_UP
            context.train(generator, stages * generator_steps, Swap(generator, settings.traitors))
            pool.network.place(iteration, generator.network.member(0))
            pool.policies = (iteration + 1) * settings.styles
            left = settings.iterations - iteration
            steps = (context.steps_left - (left - 1) * generator_steps) // left
            context.train(context.team, steps, Swap(pool, settings.traitors, chance=settings.traitor_chance), encoders)
            for encoder in encoders:
                encoder.remember()
        context.keep("generator", generator)
