"""Training under random cuts: the control that shows whether DMAC's learned masker adds anything."""

from marlrobust_bench.arena.threats import Cut
from marlrobust_bench.attacks.scripted import random_cuts
from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.settings import CutTrainingSettings


class RandomCuts(Defense):
    Settings = CutTrainingSettings
    settings: CutTrainingSettings
    needs_messages = True

    def train(self, context: TrainingContext) -> None:
        threat = Cut(random_cuts, self.settings.cut_share, self.settings.clean_share)
        context.train(context.team, context.steps_left, threat)
