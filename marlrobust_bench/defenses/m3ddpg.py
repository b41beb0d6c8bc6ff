"""M3DDPG (Li et al. 2019): each agent learns as if its teammates acted slightly against it. No adversary plays.

The step is `worst_case` in `learners/maddpg.py`, and on QMIX `minimax_values` in `learners/qmix.py`.
"""

from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.settings.defenses import M3ddpgSettings


class M3ddpg(Defense):
    Settings = M3ddpgSettings
    settings: M3ddpgSettings

    def train(self, context: TrainingContext) -> None:
        context.assume_worst(self.settings.step)
        context.reschedule(self.settings.schedule_from)
        context.train(context.team, context.steps_left)
