"""DMAC (Ma et al. 2025, section 3.2): retrain the team against an adversary that cuts its critical links.

The adversary is in `attacks/masker.py`.
"""

from typing import Annotated

from pydantic import Field

from marlrobust_bench.arena.threats import Cut
from marlrobust_bench.attacks.masker import Masker
from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.settings import Count, CutTrainingSettings, MaskerSettings, Positive

PROBE_EPISODES = 32


class Dmac(Defense):
    class Settings(CutTrainingSettings):
        rounds: Count = 3
        """Times that the masker and then the team are trained."""
        masker_share: Annotated[float, Field(gt=0, lt=1)] = 0.4
        """Share of the steps after pre-training that go to the masker."""
        mask_cost: Positive = 0.01
        """Eq. 2's w2: the price of one cut, against w1 = 1 on the team's normalised reward."""
        masker: MaskerSettings = MaskerSettings()

    needs_messages = True
    settings: Settings

    def train(self, context: TrainingContext) -> None:
        settings = self.settings
        masker = Masker(context.spec, settings.masker.hidden, settings.cut_share, settings.mask_cost)
        masker_steps = int(context.steps_left * settings.masker_share)
        context.enrol(masker, settings.masker, masker_steps)
        always, mixed = Cut(masker, settings.cut_share), Cut(masker, settings.cut_share, settings.clean_share)

        for rounds_left in range(settings.rounds, 0, -1):
            context.train(masker, masker_steps // settings.rounds, always)
            probe = context.evaluate(always, PROBE_EPISODES)
            context.log(cut_links=probe.spent.cut_links, score_under_masker=probe.score)
            masker_steps_to_come = (rounds_left - 1) * (masker_steps // settings.rounds)
            context.train(context.team, (context.steps_left - masker_steps_to_come) // rounds_left, mixed)
