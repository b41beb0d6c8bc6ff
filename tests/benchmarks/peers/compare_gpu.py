"""PEERS [simulator] [training] [runs]: times mrbench and JaxMARL on a GPU, one after the other. `ci/gpu` calls it."""

import json
import subprocess
import sys
import tempfile
import time
from statistics import fmean

from following import AS_JAXMARL, CLONE, command, follow, rate

BATCHES = 4096, 32_768, 262_144
TIMED_SECONDS, WARM_UP = 4, 3  # the updates left out, in which mrbench captures its graph
FIVE_SEEDS = "100,101,102,103,104"


def simulator():
    print(f"| Simulator | {' | '.join(f'{envs:,} environments' for envs in BATCHES)} |")
    best = []
    for side in ("jaxmarl_smax", "our_battle"):
        output = subprocess.check_output(command(side, "cuda", "2s3z", 100, *BATCHES))
        rates = [int(word) for word in output.split()[-len(BATCHES) :]]
        print(f"| {side} | {' | '.join(f'{each:,}' for each in rates)} |", flush=True)
        best.append(max(rates))
    print(f"Ratio of the best: {best[1] / best[0]:.1f}")


def training():
    def timed(*arguments):
        updates = follow(command(*arguments), lambda so: so[WARM_UP:] and so[-1][0] - so[WARM_UP][0] > TIMED_SECONDS)
        return updates[0][0], rate(updates[WARM_UP:])

    first, theirs = timed("jaxmarl_mappo", CLONE, "smax")
    print(f"| Settings | First update, s | Steps a second | Ratio |\n| JaxMARL's | {first:.0f} | {theirs:,.0f} | |")
    for label, budget, settings in (("full", "full", []), ("quick", "quick", []), ("equal", "full", AS_JAXMARL)):
        first, ours = timed("our_mappo", "cuda", budget, "battle-2s3z", 100, "team.steps=1000000000", *settings)
        print(f"| mrbench's, {label} | {first:.0f} | {ours:,.0f} | {ours / theirs:.1f} |", flush=True)


def runs():
    print("| Defense | Seeds | Training, s | Whole command, s | Wins |")
    for defense, seeds in (("none", "100"), ("daag-cape", "100"), ("none", FIVE_SEEDS)):
        options = (
            f"--task battle-2s3z --track teammates --budget full --device cuda --defense {defense} --seeds {seeds}"
        )
        with tempfile.TemporaryDirectory() as out:
            began = time.perf_counter()
            run = [sys.executable, "-m", "marlrobust_bench", "run", *options.split(), "--json", "--out", out]
            records = [json.loads(line) for line in subprocess.check_output(run).splitlines()]
            seconds = time.perf_counter() - began
        trained, wins = fmean(each["train_seconds"] for each in records), [each["score"] for each in records]
        print(f"| {defense} | {len(records)} | {trained:.1f} | {seconds:.1f} | {wins} |", flush=True)


PARTS = {"simulator": simulator, "training": training, "runs": runs}
for part in sys.argv[2:] or PARTS:
    PARTS[part]()
