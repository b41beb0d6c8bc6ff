"""RAP (Vinitsky et al. 2020): team and a population of traitors learn from the same episodes, one member in each."""

from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.settings.defenses import RapSettings


class Rap(Defense):
    Settings = RapSettings
    settings: RapSettings

    def train(self, context: TrainingContext) -> None:
        settings = self.settings
        population = Traitors(context.spec, settings.traitor.hidden, settings.traitors, settings.members)
        context.enrol(population, settings.traitor, context.steps_left)
        threat = Swap(population, settings.traitors, chance=settings.traitor_chance)
        context.reschedule(settings.schedule_from)
        context.train(context.team, context.steps_left, threat, beside=[population])
        context.keep("population", population)
