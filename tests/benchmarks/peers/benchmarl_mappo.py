"""Runs BenchMARL's MAPPO on VMAS's spread, and prints the steps and the mean return on mpe2's scale.

The task gets mpe2's 25 steps, discrete actions and force, or the same return would be out of its reach.
"""

import tempfile
from functools import partialmethod

from benchmarl.algorithms import MappoConfig
from benchmarl.environments import VmasTask
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.experiment.callback import Callback
from benchmarl.models.mlp import MlpConfig
from vmas.simulator.core import Agent

HORIZON, FORCE = 25, 5.0
REWARD_SCALE = 6  # VMAS pays the whole reward once for each of three agents, and mpe2 half of it


class Printer(Callback):
    def on_batch_collected(self, batch):
        reward = batch["next", "agents", "reward"].mean().item()
        print(self.experiment.total_frames, HORIZON * reward / REWARD_SCALE, flush=True)


Agent.__init__ = partialmethod(Agent.__init__, u_multiplier=FORCE)
task, config = VmasTask.SIMPLE_SPREAD.get_from_yaml(), ExperimentConfig.get_from_yaml()
task.config["max_steps"] = HORIZON
config.prefer_continuous_actions = config.evaluation = config.render = config.create_json = False
with tempfile.TemporaryDirectory() as config.save_folder:
    config.loggers = []
    Experiment(task, MappoConfig.get_from_yaml(), MlpConfig.get_from_yaml(), 0, config, callbacks=[Printer()]).run()
