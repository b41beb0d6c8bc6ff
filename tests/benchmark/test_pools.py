import json
import shutil

import pytest
from support import CPU

from marlrobust_bench import UsageError, build_pool, run
from marlrobust_bench.benchmark import pool_job
from marlrobust_bench.benchmark.jobs import Workspace
from marlrobust_bench.benchmark.overrides import parse_seeds
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.benchmark.pools import SHIPPED, read_manifest
from marlrobust_bench.catalog import TRACKS
from marlrobust_bench.compute.files import load_tensors, save_tensors, weights_digest

SMOKE = {"task": "spread", "budget": "smoke", "device": "cpu"}
TINY = {"team.steps": 1280, "attack.restarts": 1, "score.episodes": 8}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pools")
    return build_pool(output=folder / "adversaries", out=folder / "runs", **SMOKE)


def test_shipped_pools_match_their_manifest_and_their_tasks(tmp_path):
    entries = read_manifest(SHIPPED)
    assert TRACKS["teammates"].task in [entry.task for entry in entries]
    assert sorted(entry.file for entry in entries) == sorted(file.name for file in SHIPPED.glob("*.safetensors"))
    for entry in entries:
        plan = make_plan(task=entry.task)
        held_out = pool_job.HeldOutPool(Workspace(tmp_path, CPU), plan)
        pool, used = pool_job.load_pool(held_out.file, plan, plan.task_maker(CPU).spec, CPU), held_out.origin
        assert (used.source, used.sha256, pool.policies) == ("shipped", entry.sha256, 6)
        assert entry.command.startswith(f"mrbench pool --task {entry.task} ")
        for team in entry.origin["reference_teams"]:
            with pytest.raises(UsageError, match="bad seed"):
                parse_seeds(team["seed"])


def test_a_task_without_a_pool_builds_the_same_one_for_every_defense_and_seed(built, tmp_path):
    first = run("none", "swap", set=TINY, out=tmp_path, **SMOKE)[0]
    second = run("rap", "switch", seeds=5, backbone="qmix", set=TINY | {"team.hidden": 8}, out=tmp_path, **SMOKE)[0]
    (entry,) = read_manifest(built.parent)
    assert first.pool.sha256 == second.pool.sha256 == entry.sha256
    assert entry.command == "mrbench pool --task spread --budget smoke"
    assert len(list(tmp_path.glob("pools/*"))) == 1
    members = load_tensors(built)[0]["network.weights.0"]
    assert len(members.unique(dim=0)) == 6


def test_the_pool_never_shapes_the_team(built, tmp_path):
    usual = run("rap", "swap", set=TINY | {"pool.file": str(built)}, out=tmp_path / "one", **SMOKE)[0]
    other = run("rap", "swap", set=TINY | {"pool.steps": 2560}, out=tmp_path / "two", **SMOKE)[0]
    assert (usual.pool.source, other.pool.source) == ("file", "built")
    assert usual.pool.sha256 != other.pool.sha256
    assert usual.team.sha256 == other.team.sha256


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("weights", "not the recorded"),
        ("weights and their own hash", "not the recorded"),
        ("task_version", "is a pool for task version 0, but this run has 1"),
        ("task", "is a pool for task tag, but this run has spread"),
        ("task_settings", "is a pool for task settings {'agents': 4}"),
        ("kind", "does not hold a pool"),
        ("manifest", "is not a manifest"),
    ],
)
@pytest.mark.parametrize("shipped", [False, True])
def test_a_faulty_pool_is_refused_before_any_training(built, tmp_path, monkeypatch, fault, reason, shipped):
    path = shutil.copytree(built.parent, tmp_path / "adversaries") / built.name
    tensors, description = load_tensors(path)
    if fault.startswith("weights"):
        tensors["network.biases.0"] += 1
    changes = {"task_version": 0, "task": "tag", "task_settings": {"agents": 4}, "kind": "team"}
    description |= {key: value for key, value in changes.items() if key == fault}
    if fault == "weights and their own hash":
        description["sha256"] = weights_digest(tensors)
    if fault == "manifest":
        (path.parent / "manifest.json").write_text("{")
    save_tensors(path, tensors, description)
    if shipped:
        monkeypatch.setattr(pool_job, "SHIPPED", path.parent)
    with pytest.raises(UsageError, match=reason):
        run("none", "swap", set={} if shipped else {"pool.file": str(path)}, out=tmp_path / "runs", **SMOKE)
    assert not (tmp_path / "runs").exists()


def test_a_second_pool_joins_a_manifest_that_an_editor_has_saved(built, tmp_path):
    folder = shutil.copytree(built.parent, tmp_path / "adversaries")
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()), indent=4), "utf-8-sig", newline="\r\n")
    second = build_pool(output=folder, out=tmp_path / "runs", set=["pool.steps=2560"], **SMOKE)
    assert [entry.file for entry in read_manifest(folder)] == [built.name, second.name]
    assert read_manifest(folder)[1].command.endswith("--set pool.steps=2560")
