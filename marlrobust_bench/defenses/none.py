"""The undefended team."""

from marlrobust_bench.defenses.interface import Defense, TrainingContext


class Undefended(Defense):
    def train(self, context: TrainingContext) -> None:
        context.train(context.team, context.steps_left)
