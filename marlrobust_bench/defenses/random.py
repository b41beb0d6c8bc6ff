"""Training under random faults: the control that shows whether a learned adversary adds anything."""

from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.arena.threats import Cut, Threat
from marlrobust_bench.attacks.scripted import random_actions, random_cuts
from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.settings.defenses import RandomSettings


class RandomFaults(Defense):
    """A random teammate on the teammate track, and random cuts on the message track."""

    Settings = RandomSettings
    settings: RandomSettings

    def __init__(self, settings: RandomSettings, track: str) -> None:
        super().__init__(settings, track)
        self.needs_messages = track == "messages"

    def train(self, context: TrainingContext) -> None:
        settings = self.settings
        threat: Threat = Swap(random_actions, settings.traitors, chance=settings.traitor_chance)
        if self.needs_messages:
            threat = Cut(random_cuts, settings.cut_share, settings.clean_share)
        context.reschedule(settings.schedule_from)
        context.train(context.team, context.steps_left, threat)
