"""The kind of settings chooses the learner."""

from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.maddpg import Maddpg
from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.learners.qmix import Qmix
from marlrobust_bench.settings.learners import LearnerSettings, MaddpgSettings, PpoSettings, QmixSettings
from marlrobust_bench.tasks.contract import TaskMaker
from marlrobust_bench.teams.player import Player


def make_learner(player: Player, settings: LearnerSettings, make_task: TaskMaker) -> Learner:
    if isinstance(settings, QmixSettings):
        return Qmix(player, make_task.spec, settings, make_task.device)
    if isinstance(settings, MaddpgSettings):
        return Maddpg(player, make_task.spec, settings, make_task.device)
    assert isinstance(settings, PpoSettings), f"no learner takes {type(settings).__name__}"
    return Ppo(player, make_task.spec, settings, make_task.device)
