"""DEVICE MAP STEPS ENVS...: prints the steps a second of a battle's public `step`, for each batch.

Choosing random legal actions is timed too, and is compiled, as it is for SMAX.
"""

import sys
import time

import numba
import numpy as np
import torch

from marlrobust_bench import make_task

device, name, steps, batches = sys.argv[1], sys.argv[2], int(sys.argv[3]), map(int, sys.argv[4:])
random = np.random.default_rng(0)


@numba.njit
def random_legal(legal, uniform):
    actions = np.zeros(legal.shape[:2], np.int64)
    for env, agent in np.ndindex(actions.shape):
        rank, seen = int(uniform[env, agent] * legal[env, agent].sum()), 0
        for allowed in legal[env, agent]:
            seen += allowed
            actions[env, agent] += seen <= rank
    return actions


def choose(step):
    if device == "cpu":
        return random_legal(step.legal.numpy(), random.random(step.alive.shape))
    return torch.rand(step.legal.shape, device=device).where(step.legal, -1).argmax(-1)


def rate(task):
    step, began = task.snapshot(), time.perf_counter()
    for _ in range(steps):
        step = task.step(choose(step))
    step.reward.sum().item()  # waits for a GPU
    return task.envs * steps / (time.perf_counter() - began)


for envs in batches:
    task = make_task(f"battle-{name}", envs, device=device)
    print(round(max([rate(task) for _ in range(4)][1:])))
