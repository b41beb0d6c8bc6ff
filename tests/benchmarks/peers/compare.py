"""PEERS [simulator] [training] [spread]: times mrbench and its peers one after the other. `ci/peers` calls it."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

PEERS, HERE = Path(sys.argv[1]), Path(__file__).parent
CLONE = PEERS / "JaxMARL"
AS_JAXMARL = [
    "team.hidden=128",
    "ppo.critic_hidden=128",
    "ppo.envs=128",
    "ppo.length=128",
    "ppo.epochs=4",
    "ppo.minibatches=4",
]
TIMED_SECONDS = 15
GOAL, GOAL_WINDOW, PATIENCE = -15.3, 50_000, 6  # a return; the steps that it is a mean of; times our seconds


def command(script, *arguments):
    owner = script.partition("_")[0]
    python = sys.executable if owner == "our" else PEERS / owner / "bin" / "python"
    return [python, HERE / f"{script}.py", *map(str, arguments)]


def follow(command, done):
    """(seconds since the launch, steps, return) for each update, until `done` says so."""
    updates, began = [], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            if line[0].isdigit():
                updates.append((time.perf_counter() - began, *map(float, line.split())))
                if done(updates):
                    process.kill()
                    return updates
    raise SystemExit(f"{command[1].name} ended early, with status {process.returncode}")


def rate(updates):
    """Start-up and the first update are left out."""
    return (updates[-1][1] - updates[0][1]) / (updates[-1][0] - updates[0][0])


def training_rate(command):
    return rate(follow(command, lambda updates: len(updates) > 3 and updates[-1][0] - updates[0][0] > TIMED_SECONDS))


def simulator():
    print("| Map | SMAX | mrbench | Ratio |")
    for name in ("3m", "2s3z", "3s5z"):
        outputs = (subprocess.check_output(command(side, name, 1024, 100)) for side in ("jaxmarl_smax", "our_battle"))
        theirs, ours = (int(output.split()[-1]) for output in outputs)
        print(f"| {name} | {theirs:,} | {ours:,} | {ours / theirs:.1f} |", flush=True)


def training():
    theirs = training_rate(command("jaxmarl_mappo", CLONE, "smax"))
    print(f"| Settings | One run | Ratio | Two at once | Ratio |\n| JaxMARL's defaults | {theirs:,.0f} | | | |")
    for label, settings in (("mrbench's defaults", []), ("mrbench at JaxMARL's sizes", AS_JAXMARL)):
        runs = [command("our_mappo", "battle-2s3z", seed, *settings) for seed in (0, 1)]
        with ThreadPoolExecutor(2) as both:
            one, two = training_rate(runs[0]), sum(both.map(training_rate, runs))
        print(f"| {label} | {one:,.0f} | {one / theirs:.1f} | {two:,.0f} | {two / theirs:.1f} |", flush=True)


def recent_return(updates):
    return fmean(value for _, steps, value in updates if steps > updates[-1][1] - GOAL_WINDOW)


def spread():
    print(f"| Library | First update, s | Steps a second | Stopped at, s | Steps | Return (goal {GOAL}) |")
    limit = float("inf")
    for script, *arguments in (("our_mappo", "spread", 0), ("jaxmarl_mappo", CLONE, "mpe"), ("benchmarl_mappo",)):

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
