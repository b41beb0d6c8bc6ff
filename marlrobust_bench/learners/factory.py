"""The kind of settings chooses the learner."""

from marlrobust_bench.learners.learner import Learner
from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.learners.qmix import Qmix
from marlrobust_bench.settings import PpoSettings, QmixSettings
from marlrobust_bench.tasks.contract import TaskMaker
from marlrobust_bench.teams.player import Player


def make_learner(player: Player, settings: PpoSettings | QmixSettings, make_task: TaskMaker) -> Learner:
    if isinstance(settings, QmixSettings):
        return Qmix(player, make_task.spec, settings, make_task.device)
    return Ppo(player, make_task.spec, settings, make_task.device)
