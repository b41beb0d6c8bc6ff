"""What a GPU's crew does on the host. tests/gpu has it on a real one."""

import itertools
import threading
from types import SimpleNamespace

import pytest
import torch
from support import results

from marlrobust_bench import run
from marlrobust_bench.benchmark import gpu_crew, running
from marlrobust_bench.compute.lanes import giving_way
from marlrobust_bench.errors import BenchError, UsageError
from marlrobust_bench.learners import trainer

BRIEF = {"budget": "smoke", "device": "cpu", "set": {"team.steps": 7680, "score.episodes": 8}}


def test_jobs_that_take_turns_give_what_they_give_alone(monkeypatch, tmp_path):
    alone, turns = run("dmac", seeds="0,1", out=tmp_path / "alone", **BRIEF), []

    def graphed(function, device):
        def replay():
            turns.append(threading.get_ident())
            with giving_way():
                threading.Event().wait(0.002)
            return function()

        return replay

    monkeypatch.setattr(trainer, "graphed", graphed)
    monkeypatch.setattr(gpu_crew, "open_lane", lambda index: None)
    monkeypatch.setattr(running, "local_crew", lambda space, size, advanced, first: gpu_crew.Lanes(2, advanced))
    together = run("dmac", seeds="0,1", out=tmp_path / "together", **BRIEF)
    assert list(map(results, together)) == list(map(results, alone))
    assert sum(one != other for one, other in itertools.pairwise(turns)) > 8


def test_every_gpu_gets_as_many_lanes_as_the_smallest_has_room_for(monkeypatch):
    gigabytes = [80, 16]
    monkeypatch.setattr(torch.cuda, "device_count", gigabytes.__len__)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda i: SimpleNamespace(total_memory=gigabytes[i] * 1e9))
    assert (gpu_crew.count_lanes(None), gpu_crew.count_lanes(64)) == (2 * 3, 64)
    with pytest.raises(UsageError, match="use at most 64; got 65"):
        gpu_crew.count_lanes(65)


def test_a_full_gpu_names_the_settings_of_the_job_that_filled_it(monkeypatch, tmp_path):
    def train(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(trainer.Trainer, "train", train)
    with pytest.raises(BenchError, match=r"lower qmix\.envs \(now 32\), qmix\.buffer_megabytes \(now 700\)$"):
        run(backbone="qmix", out=tmp_path, **BRIEF)
