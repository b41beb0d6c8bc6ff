"""Whole runs on a real GPU. Its kernels and graphs are tested beside their stand-ins, in tests/compute."""

import pytest
import torch
from support import results

from marlrobust_bench import run
from marlrobust_bench.benchmark.jobs import Workspace
from marlrobust_bench.benchmark.stored import trial_of
from marlrobust_bench.catalog import DEFENSES
from marlrobust_bench.compute import graphs
from marlrobust_bench.errors import BenchError

pytestmark = pytest.mark.gpu

TEAMS = [
    (name, track, None, None)
    for name, entry in DEFENSES.entries.items()
    for track in ([entry.track] if entry.track else ["messages", "teammates"])
]
TEAMS += [("dmac", "messages", "i2c", "qmix"), ("ame", "messages", "tarmac", "maddpg")]


@pytest.mark.parametrize(("defense", "track", "comm", "backbone"), TEAMS)
def test_every_defense_meets_every_attack_in_graphs(defense, track, comm, backbone, monkeypatch, tmp_path):
    """A graph cannot be captured if anything in it waits for the host."""
    made, graphed = [], graphs._Graphed
    monkeypatch.setattr(graphs, "_Graphed", lambda function: made.append(graphed(function)) or made[-1])
    options = {"track": track, "comm": comm, "backbone": backbone, "set": {"attack.steps": 2560, "attack.restarts": 1}}
    records = run(defense, "all", budget="smoke", device="cuda", out=tmp_path, **options)
    assert len(records) == 5
    assert {record.hardware for record in records} == {torch.cuda.get_device_name()}
    assert sum(hasattr(each, "_result") for each in made) > sum(len(record.attempts) for record in records)


@pytest.mark.parametrize(("defense", "attack"), [("dmac", "learned"), ("daag-cape", "swap")])
def test_weights_from_a_gpu_score_the_same_on_a_cpu(defense, attack, tmp_path):
    brief = {"team.steps": 200_000, "attack.steps": 40_000, "attack.restarts": 1, "score.episodes": 500}
    (record,) = run(defense, attack, set=brief, device="cuda", out=tmp_path, workers=1)
    again = trial_of(record, Workspace(tmp_path, torch.device("cpu"))).measure()
    assert record.clean.score > 50
    assert again["clean"].score == pytest.approx(record.clean.score, abs=1)
    on_cpu, on_gpu = ([each.outcome.score for each in tried] for tried in (again["attempts"], record.attempts))
    assert on_cpu == pytest.approx(on_gpu, abs=1)


def test_jobs_that_share_a_gpu_give_what_they_give_alone(tmp_path):
    options = {"budget": "smoke", "seeds": "0,1,2", "device": "cuda", "set": {"attack.restarts": 1}}
    alone, together = (run("random", "swap", workers=n, out=tmp_path / str(n), **options) for n in (1, 4))
    assert list(map(results, together)) == list(map(results, alone))


def test_running_out_of_memory_names_the_setting_to_lower(tmp_path):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2e8 / torch.cuda.get_device_properties().total_memory)
    try:
        with pytest.raises(BenchError, match=r"ran out of memory .* lower ppo\.envs \(now 32768\)"):
            run(set={"ppo.envs": 32768, "team.steps": 2_000_000}, device="cuda", out=tmp_path)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
