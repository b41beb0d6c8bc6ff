"""A defense: fine-tune the team while some senders say random things.

mrbench check FILE
mrbench run --defense FILE --attack all --budget smoke
"""

from marlrobust_bench import Defense, Section, TrainingContext
from marlrobust_bench.arena.threats import Forge
from marlrobust_bench.attacks.scripted import uniform_noise


class Method(Defense):
    class Settings(Section):
        senders: int = 1
        """Senders that say random things during training. Change it with --set defense.senders=2."""

    default_track = "messages"
    needs_messages = True

    def train(self, context: TrainingContext) -> None:
        # The team arrives half trained. Every step taken from here on is counted against the budget.
        threat = Forge(uniform_noise, self.settings.senders)
        context.train(context.team, context.steps_left, threat)
