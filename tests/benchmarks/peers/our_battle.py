"""Prints the steps a second of a battle's public `step` under random legal actions.

Choosing the actions is timed too, and is compiled, as it is for SMAX.
"""

import sys
import time

import numba
import numpy as np

from marlrobust_bench import make_task

name, envs, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
task, random = make_task(f"battle-{name}", envs), np.random.default_rng(0)


@numba.njit
def random_legal(legal, uniform):
    actions = np.zeros(legal.shape[:2], np.int64)
    for env, agent in np.ndindex(actions.shape):
        rank, seen = int(uniform[env, agent] * legal[env, agent].sum()), 0
        for allowed in legal[env, agent]:
            seen += allowed
            actions[env, agent] += seen <= rank
    return actions


def rate():
    step, began = task.snapshot(), time.perf_counter()
    for _ in range(steps):
        step = task.step(random_legal(step.legal.numpy(), random.random(step.alive.shape)))
    return envs * steps / (time.perf_counter() - began)


print(round(max([rate() for _ in range(4)][1:])))
