"""Starting one side of a comparison, and timing the updates that it prints. The first argument is PEERS."""

import subprocess
import sys
import time
from pathlib import Path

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


def training_rate(command, seconds=15):
    return rate(follow(command, lambda updates: len(updates) > 3 and updates[-1][0] - updates[0][0] > seconds))
