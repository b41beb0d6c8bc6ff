"""The examples, and methods that a package registers."""

import runpy
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from marlrobust_bench import UsageError, check, list_names, load_team, new, run
from marlrobust_bench.benchmark import sources

EXAMPLES = Path(__file__).parents[2] / "examples"
SMOKE = {"budget": "smoke", "device": "cpu"}


def test_a_guard_of_ones_own_acts_and_its_team_loads_only_with_its_file(tmp_path):
    file, options = EXAMPLES / "outlier_guard.py", SMOKE | {"out": tmp_path, "set": {"defense.dropped": 9}}
    (record,) = run(file, "none", **options)
    assert record.clean.score == record.muted.score < run(**SMOKE, out=tmp_path)[0].clean.score - 30
    assert load_team(record, out=tmp_path, defense=file).guard.dropped == 9
    with pytest.raises(UsageError, match=r"needs the code of the defense outlier_guard\.py"):
        load_team(record, out=tmp_path)
    with pytest.raises(UsageError, match="not the version"):
        load_team(record, out=tmp_path, defense=EXAMPLES / "noisy_training.py")
    assert not any(check(file, set={"team.steps": 1280}).values())


def test_users_attacks_learn_and_hurt_a_users_team(tmp_path):
    attacks = [new("evil", "attack", folder=tmp_path), EXAMPLES / "learned_flips.py", "learned", "pgd"]
    records = run(new("voters", "team", folder=tmp_path), attacks, out=tmp_path, **SMOKE)
    assert all(record.clean.score > 80 and record.score < record.clean.score - 10 for record in records)
    assert records[1].score == next(each.outcome.score for each in records[1].attempts if each.name == "flip")
    assert [(each.threat, each.backbone, each.train_steps) for each in records] == [("forgery", "outside", 0)] * 4
    assert [len(record.attempts[0].restarts) for record in records[:2]] == [0, 2]
    assert not any(check(attacks[1], set={"team.steps": 1280}).values())


def test_an_imported_team_is_scored_and_new_weights_are_scored_anew(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = EXAMPLES / "imported_team.py"
    runpy.run_path(str(file), run_name="__main__")
    (trained,) = run(file, "observation", **SMOKE)
    weights = load_file("imported_team.safetensors")
    save_file({name: torch.zeros_like(tensor) for name, tensor in weights.items()}, "imported_team.safetensors")
    (blank,) = run(file, "observation", **SMOKE)
    assert (trained.task, trained.comm) == ("spread", "silent")
    assert trained.clean.score > blank.clean.score + 10


def test_a_policy_without_gradients_still_meets_the_search(tmp_path):
    file = new("voters", "team", folder=tmp_path)
    file.write_text(file.read_text().replace(".sum(-1)\n", ".sum(-1).detach()\n"))
    (record,) = run(file, "pgd", out=tmp_path, **SMOKE)
    assert (record.strongest, record.score < record.clean.score - 50) == ("search", True)


def test_a_package_registers_through_entry_points(tmp_path, monkeypatch, request):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab-1.dist-info").mkdir()
    (tmp_path / "lab-1.dist-info" / "METADATA").write_text("Name: lab\nVersion: 1")
    points = (
        "[mrbench.defenses]\nshield = lab.shield:Shield\nnone = lab.x:X\n[mrbench.attacks]\nspear = lab.spear:Spear"
    )
    (tmp_path / "lab-1.dist-info" / "entry_points.txt").write_text(points)
    new("shield", folder=tmp_path / "lab")
    new("spear", "attack", folder=tmp_path / "lab")
    monkeypatch.syspath_prepend(tmp_path)
    sources._entry_points.cache_clear()
    request.addfinalizer(sources._entry_points.cache_clear)
    assert [list_names(kind)[-1]["name"] for kind in ("defenses", "attacks")] == ["shield", "spear"]
    (record,) = run("shield", "spear", out=tmp_path, set={"team.steps": 1280}, **SMOKE)
    assert (record.defense, record.attack, record.attacked.spent.forged_links > 0) == ("shield", "spear", True)
    assert "built-in" not in (record.defense_version, record.attack_version)


def test_a_files_name_stays_text_in_the_run_folder(tmp_path):
    file = new("voters", "team", folder=tmp_path).rename(tmp_path / "..\\=1+<b>$x{.py")
    (record,) = run(file, out=tmp_path / "runs", **SMOKE)
    assert record.defense == file.name
    assert [each.name[:30] for each in tmp_path.glob("runs/records/*")] == ["rendezvous_own_----1--b--x--py"]
