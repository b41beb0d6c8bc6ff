"""PEERS [simulator] [training] [spread]: times mrbench and its peers one after the other. `ci/peers` calls it."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

from following import AS_JAXMARL, CLONE, command, follow, rate, training_rate

GOAL, GOAL_WINDOW, PATIENCE = -15.3, 50_000, 6  # a return; the steps that it is a mean of; times our seconds


def simulator():
    print("| Map | SMAX | mrbench | Ratio |")
    for name in ("3m", "2s3z", "3s5z"):
        outputs = (
            subprocess.check_output(command(side, "cpu", name, 100, 1024)) for side in ("jaxmarl_smax", "our_battle")
        )
        theirs, ours = (int(output.split()[-1]) for output in outputs)
        print(f"| {name} | {theirs:,} | {ours:,} | {ours / theirs:.1f} |", flush=True)


def training():
    theirs = training_rate(command("jaxmarl_mappo", CLONE, "smax"))
    print(f"| Settings | One run | Ratio | Two at once | Ratio |\n| JaxMARL's defaults | {theirs:,.0f} | | | |")
    for label, settings in (("mrbench's defaults", []), ("mrbench at JaxMARL's sizes", AS_JAXMARL)):
        runs = [command("our_mappo", "cpu", "quick", "battle-2s3z", seed, *settings) for seed in (0, 1)]
        with ThreadPoolExecutor(2) as both:
            one, two = training_rate(runs[0]), sum(both.map(training_rate, runs))
        print(f"| {label} | {one:,.0f} | {one / theirs:.1f} | {two:,.0f} | {two / theirs:.1f} |", flush=True)


def recent_return(updates):
    return fmean(value for _, steps, value in updates if steps > updates[-1][1] - GOAL_WINDOW)


def spread():
    print(f"| Library | First update, s | Steps a second | Stopped at, s | Steps | Return (goal {GOAL}) |")
    limit = float("inf")
    for script, *arguments in (
        ("our_mappo", "cpu", "quick", "spread", 0),
        ("jaxmarl_mappo", CLONE, "mpe"),
        ("benchmarl_mappo",),
    ):

        def done(updates, limit=limit):
            return updates[-1][0] > limit or (updates[-1][1] >= GOAL_WINDOW and recent_return(updates) >= GOAL)

        updates = follow(command(script, *arguments), done)
        seconds, steps, _ = updates[-1]
        limit = min(limit, PATIENCE * seconds)
        figures = (
            f"{updates[0][0]:.1f} | {rate(updates):,.0f} | {seconds:.0f} | {steps:,.0f} | {recent_return(updates):.1f}"
        )
        print(f"| {script} | {figures} |", flush=True)


PARTS = {"simulator": simulator, "training": training, "spread": spread}
for part in sys.argv[2:] or PARTS:
    PARTS[part]()
