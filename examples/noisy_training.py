"""A defense in one file: fine-tune the team while some senders say random things.

mrbench run --defense examples/noisy_training.py --attack learned --set defense.senders=1
"""

from marlrobust_bench import Defense, Section, TrainingContext
from marlrobust_bench.arena.threats import Forge
from marlrobust_bench.attacks.scripted import extreme_values


class NoisyTraining(Defense):
    class Settings(Section):
        senders: int = 2
        """Senders that say random things during training."""

    needs_messages = True

    def train(self, context: TrainingContext) -> None:
        context.train(context.team, context.steps_left, Forge(extreme_values, self.settings.senders))
