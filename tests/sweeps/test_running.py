import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import results

from marlrobust_bench import sweep
from marlrobust_bench.benchmark.watcher import Watcher
from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import read_record
from marlrobust_bench.sweeps import time_limit

NODES = {"head": "127.0.0.2", "worker": "127.0.0.3"}  # Ray would turn 127.0.0.1 into the machine's outer address


def unordered(records):
    return [results(each) for each in sorted(records, key=lambda each: (each.defense, each.attack, each.seed))]


def stored(folder):
    return unordered(map(read_record, folder.glob("records/*.json")))


def launch(file, *options, **named):
    command = [Path(sys.executable).with_name("mrbench"), "sweep", file, "--device=cpu", "--out", file.parent, *options]
    return subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, **named)


def kill_after_a_record(process, folder):
    """The finished records, with the times at which they were written."""
    with process:
        while not list(folder.glob("records/*.json")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        process.kill()
    return {file: file.stat().st_mtime_ns for file in folder.glob("records/*.json")}


def succeeds(process):
    log = process.communicate(timeout=300)[1]
    assert process.returncode == 0, log
    return log


class Log(Watcher):
    def estimated(self, *figures):
        self.estimate = figures

    def planned(self, steps):
        self.jobs = list(steps)


def test_shards_share_out_the_same_records_and_teams_are_trained_once(sweep_file, reference, tmp_path):
    logs = [Log(), Log(), Log()]
    shards = [
        sweep(sweep_file, shard=f"{index}/3", out=tmp_path / str(index), device="cpu", watcher=log).records
        for index, log in enumerate(logs, 1)
    ]
    assert len(reference) == 12
    assert unordered(record for shard in shards for record in shard) == unordered(reference)
    assert [len(log.jobs) for log in logs] == [1 + 2 + 4] * 3
    assert all(log.estimate[:2] == (4, 0) and log.estimate[2] > 0 for log in logs)
    again = sweep(sweep_file, shard="0/3", out=tmp_path / "3", device="cpu", watcher=logs[0])
    assert (again.records, logs[0].jobs, logs[0].estimate[:3]) == (shards[2], [], (4, 4, 0))


def test_killed_drivers_and_workers_lose_nothing_and_two_sweeps_share_a_folder(sweep_file, reference, tmp_path):
    finished = kill_after_a_record(launch(sweep_file, "--workers=1"), tmp_path)
    assert len(finished) < 12
    (tmp_path / "fuse").touch()
    (tmp_path / "loky.py").write_text("raise SystemExit('a file in the working folder was run')")
    for process in [launch(sweep_file, "--workers=2", cwd=tmp_path) for _ in range(2)]:
        assert "12 done, 0 skipped, 0 failed" in succeeds(process)
    assert not (tmp_path / "fuse").exists()
    assert stored(tmp_path) == unordered(reference)
    assert {file: file.stat().st_mtime_ns for file in finished} == finished


@pytest.mark.parametrize("workers", [1, 2])
def test_a_sweep_stops_at_its_time_limit_and_resumes_in_a_moved_folder(
    workers, sweep_file, reference, tmp_path, monkeypatch
):
    here, there = tmp_path / "here", tmp_path / "there"
    clock = SimpleNamespace(monotonic=lambda: 30 * len(list(here.glob("records/*.json"))))
    monkeypatch.setattr(time_limit, "time", clock)
    first = sweep(sweep_file, shard="1/3", time_limit=0.5, out=here, device="cpu", workers=workers)
    assert unordered(first.records) == stored(here)
    assert (first.failed, len(first.records) + first.unfinished) == ([], 4)
    assert 0 < first.unfinished < 4
    second = sweep(sweep_file, shard="1/3", out=here.rename(there), device="cpu", workers=1)
    assert (len(second.records), second.unfinished) == (4, 0)
    assert all(record in second.records for record in first.records)
    assert all(record in unordered(reference) for record in stored(there))


@pytest.mark.parametrize("minutes", [0, -1, float("nan")])
def test_a_time_limit_is_positive(minutes, sweep_file):
    with pytest.raises(UsageError, match="time limit is in minutes"):
        sweep(sweep_file, time_limit=minutes)


@pytest.fixture
def cluster(tmp_path):
    """The address of two nodes on loopback, and the environment in which to reach them."""
    with socket.socket() as probe:
        probe.bind((NODES["head"], 0))
        address = "{}:{}".format(*probe.getsockname())
    # Without this file, Ray asks the metadata services of cloud providers where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    env = os.environ | {"HOME": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "0"}
    env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    start = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1"]
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))  # short, for its sockets
        head = ["--head", f"--port={address.split(':')[1]}", "--include-dashboard=false", f"--temp-dir={folder}"]
        for name, options in (("head", head), ("worker", [f"--address={address}"])):
            node = subprocess.Popen(
                [*start, *options, f"--node-ip-address={NODES[name]}", "--object-store-memory=80000000"],
                env=env | {"NODE": name, "PYTHONUNBUFFERED": "1"},
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
            stack.enter_context(node)
            stack.callback(os.killpg, node.pid, signal.SIGKILL)  # `ray stop` would end other clusters too
            assert any(b"Ray runtime started" in line for line in node.stdout)
        yield address, env


@pytest.mark.slow
def test_a_ray_cluster_makes_the_same_records_though_its_driver_and_a_worker_die(sweep_file, reference, cluster):
    (address, env), folder = cluster, sweep_file.parent
    finished = kill_after_a_record(launch(sweep_file, "--ray", address, "--shard=1/3", env=env), folder)
    (folder / "fuse").touch()
    assert "with 2 at once" in succeeds(launch(sweep_file, "--ray", address, env=env))
    assert not (folder / "fuse").exists()
    assert set((folder / "nodes").read_text().split()) <= NODES.keys()
    assert stored(folder) == unordered(reference)
    assert {file: file.stat().st_mtime_ns for file in finished} == finished


def test_a_failed_cell_is_listed_and_the_others_go_on(sweep_file, tmp_path):
    text = (tmp_path / "mine.py").read_text().replace("context.train(context.team, context.steps_left // 2)", "1 / 0")
    (tmp_path / "mine.py").write_text(text)
    sweep_file.write_text(sweep_file.read_text().replace("[0, 1, 2]", "[4]") + 'comms = ["silent"]')
    records, skipped, failed = sweep(sweep_file, out=tmp_path, device="cpu")
    assert [(record.defense, record.attack) for record in records] == [("none", "none")]
    assert ["a silent team sends none" in reason for _, reason in skipped] == [True, True]
    ((command, reason),) = failed
    assert reason == "ZeroDivisionError: division by zero"
    assert f"--defense {tmp_path / 'mine.py'} --attack none --budget smoke --seeds 4 --set team.steps=1920" in command
