"""Prints the steps a second of a battle under random legal actions: through the public `step`, then the rollout's path.

Choosing the actions is timed too, as it is for SMAX.
"""

import sys
import time

import numpy as np
import torch

from marlrobust_bench import make_task

name, envs, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
task, random = make_task(f"battle-{name}", envs), np.random.default_rng(0)


def rate(play):
    began = time.perf_counter()
    for _ in range(steps):
        legal = task.now.legal.numpy()
        draws = random.integers(1, 2**16, legal.shape, np.uint16)
        play(torch.from_numpy((draws * legal).argmax(-1)))
    return envs * steps / (time.perf_counter() - began)


print(*(round(max([rate(play) for _ in range(4)][1:])) for play in (task.step, task.advance)))
