"""CLONE smax|mpe: runs JaxMARL's own MAPPO with its own settings, and prints the steps and an agent's mean return."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
from omegaconf import OmegaConf

folder, name = Path(sys.argv[1], "baselines", "MAPPO"), sys.argv[2]
config = OmegaConf.to_container(OmegaConf.load(folder / "config" / f"mappo_homogenous_rnn_{name}.yaml"))
SPREAD_AGENTS = 3  # its log multiplies a return by the team's size


def log(metrics):
    steps = int(metrics["env_step"]) + config["NUM_ENVS"] * config["NUM_STEPS"]
    print(steps, float(metrics["returns"]) / SPREAD_AGENTS, flush=True)


sys.modules["wandb"] = SimpleNamespace(log=log)
make_train = runpy.run_path(str(folder / f"mappo_rnn_{name}.py"))["make_train"]
jax.block_until_ready(jax.jit(make_train(config))(jax.random.PRNGKey(config["SEED"])))
