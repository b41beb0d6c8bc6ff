"""The kind of settings chooses the learner."""

from marlrobust_bench.learners.influence import InfluenceStudent
from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.maddpg import Maddpg
from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.learners.qmix import Qmix
from marlrobust_bench.settings.learners import LearnerSettings, MaddpgSettings, PpoSettings, QmixSettings
from marlrobust_bench.tasks.contract import TaskMaker
from marlrobust_bench.teams.i2c import I2cTeam
from marlrobust_bench.teams.player import Player


def make_learner(player: Player, settings: LearnerSettings, make_task: TaskMaker) -> Learner:
    learner = _backbone(player, settings, make_task)
    if isinstance(player, I2cTeam):
        learner.tutors.append(InfluenceStudent(player, settings, make_task.device))
    return learner


def _backbone(player: Player, settings: LearnerSettings, make_task: TaskMaker) -> Learner:
    if isinstance(settings, QmixSettings):
        return Qmix(player, make_task.spec, settings, make_task.device)
    if isinstance(settings, MaddpgSettings):
        return Maddpg(player, make_task.spec, settings, make_task.device)
    assert isinstance(settings, PpoSettings), f"no learner takes {type(settings).__name__}"
    return Ppo(player, make_task.spec, settings, make_task.device)
