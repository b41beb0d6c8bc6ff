"""Whole commands, through the command line and through Python."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack

import pytest

from marlrobust_bench import make_report, run
from marlrobust_bench.results import RECORD_SUFFIX, write_record

FIRST_UPDATE = """
import sys, marlrobust_bench
from marlrobust_bench.benchmark.watcher import Watcher

class Stop(Watcher):
    def advanced(self, label, steps):
        if steps:
            sys.exit()

marlrobust_bench.run("dmac", "learned", out=sys.argv[1], watcher=Stop())
"""
both_ways = pytest.mark.parametrize("way", ["command", "python"])


def python(*arguments):
    """The peak memory of its largest process."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0
    return usage.ru_maxrss


def mrbench(*arguments):
    return python("-m", "marlrobust_bench", *arguments)


def test_list(measure):
    measure(lambda: mrbench("list"))


def test_first_update(measure, tmp_path):
    measure(lambda: python("-c", FIRST_UPDATE, tempfile.mkdtemp(dir=tmp_path)))


@both_ways
@pytest.mark.parametrize("task", ["traffic-easy", "traffic-hard"], ids=["small", "large"])
def test_smoke_run(measure, task, way, tmp_path):
    options = {"defense": "dmac", "attack": "heuristic,learned", "task": task, "budget": "smoke", "out": tmp_path}
    words = [f"--{name}={value}" for name, value in options.items()]
    measure(lambda: mrbench("run", *words) if way == "command" else run(**options), rounds=1, warmup=0)


@pytest.mark.parametrize("busy", [0, 1])
def test_run_beside_busy_processes(measure, busy, tmp_path):
    words = ["--attack=learned", "--set=team.steps=25600", "--set=attack.steps=12800", "--set=score.episodes=200"]
    with ExitStack() as stack:
        for _ in range(busy):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        measure(lambda: mrbench("run", *words, "--out", tmp_path), rounds=1, warmup=0)


# 10,000 records in this process would swell the peak memory of every later benchmark.
@pytest.mark.parametrize(("count", "way"), [(1000, "python"), (1000, "command"), (10_000, "command")])
def test_report(measure, count, way, smoke_run, tmp_path):
    for index in range(count):
        changes = {"seed": index % 5, "defense": f"defense {index // 5}"}
        write_record(tmp_path / f"{index}{RECORD_SUFFIX}", smoke_run[1][2].model_copy(update=changes))
    measure(lambda: mrbench("report", tmp_path) if way == "command" else make_report(tmp_path), rounds=1, warmup=0)


def test_main_job(measure, tmp_path):
    measure(lambda: mrbench("run", "--defense=dmac", "--attack=learned", "--out", tmp_path), rounds=1, warmup=0)
