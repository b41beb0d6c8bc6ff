import json
import shutil

import pytest
from support import episodes, maker

from marlrobust_bench import UsageError, list_names, load_team, make_report, replay, run, submit, sweep
from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.arena.threats import Cut
from marlrobust_bench.attacks.isolator import Isolator
from marlrobust_bench.attacks.scripted import idle
from marlrobust_bench.benchmark import zoo as zoo_job
from marlrobust_bench.benchmark.weights import description_of
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.results import write_record
from marlrobust_bench.shipped import LEADERBOARDS, zoo

DMAC = "zoo:rendezvous/dmac/t2mac/mappo/quick/1"
SEED_0 = [name for name in zoo() if name.endswith("/0")]
HERE = {"zoo": True, "device": "cpu", "workers": 1}
MUTE = """from marlrobust_bench import Attack
from marlrobust_bench.attacks.scripted import silence

class Mute(Attack):
    threat = "forgery"

    def forward(self, scene, forgers):
        return silence(scene, forgers)
"""


def standing(defense, *folders):
    rows = json.loads(make_report(*folders, leaderboards=True, format="json"))
    return [row for row in rows if (row["task"], row["comm"], row["defense"]) == ("rendezvous", "t2mac", defense)]


def test_every_team_matches_its_hash_and_the_zoo_is_small():
    for record in zoo().values():
        assert description_of(record.team, LEADERBOARDS, "team")["recipe"]["seed"] == record.seed
    files = list(LEADERBOARDS.glob("teams/*"))
    assert len(files) == len(zoo()) == len(list_names("zoo"))
    assert sum(file.stat().st_size for file in files) < 30e6


@pytest.mark.parametrize("name", SEED_0)
def test_a_team_loads_by_name_and_plays_as_recorded(name):
    score = episodes(maker(zoo()[name].task), 200).score(load_team(name)).score
    assert score == pytest.approx(zoo()[name].clean.score, abs=10)


# On the junction it takes a trained masker, so there only the records show the floor.
@pytest.mark.parametrize("name", [name for name in SEED_0 if "traffic" not in name])
def test_a_threat_without_room_floors_every_team_even_untrained(name):
    make_task = maker(zoo()[name].task)
    threat = Swap(idle, 2) if zoo()[name].track == "teammates" else Cut(Isolator(make_task.spec, 8), 0.25)
    assert episodes(make_task, 200).score(load_team(name), threat).score < 10


def test_a_new_attack_trains_no_team_and_stands_beside_the_shipped_row(tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "train", None)
    (tmp_path / "mute.py").write_text(MUTE)
    (tmp_path / "sweep.toml").write_text('defense = "dmac"\nattack = "mute.py"\nseeds = [0, 1, 2, 3]')
    records, (skipped,), _ = sweep(tmp_path / "sweep.toml", out=tmp_path, **HERE)
    assert "unknown team 'zoo:rendezvous/dmac/t2mac/mappo/quick/3'" in skipped.reason
    assert records[1].team.sha256 == zoo()[DMAC].team.sha256
    own = records[0].model_copy(update={"team": records[0].team.model_copy(update={"path": "teams/own.safetensors"})})
    shutil.copy(tmp_path / records[0].team.path, tmp_path / own.team.path)
    write_record(tmp_path / "records/without-the-zoo.record.json", own)
    assert len(list(submit(tmp_path / "mute.py", out=tmp_path, output=tmp_path / "entry").glob("teams/zoo-*"))) == 3
    rows = standing("dmac", tmp_path / "records")
    assert "mute.py" in [row["attack"] for row in rows]
    assert {(row["rank"], row["overall"]) for row in rows} == {(r["rank"], r["overall"]) for r in standing("dmac")}


def test_a_built_in_attack_on_a_zoo_team_gives_the_shipped_score(tmp_path):
    few = {"attack.steps": 10_240, "attack.restarts": 1}
    (record,) = run("rap", "swap", seeds=2, set=few, out=tmp_path, **HERE)
    shipped = json.loads(next(LEADERBOARDS.glob("records/battle-3m-h65_*_rap_swap_seed2*")).read_text())
    scores = {attempt["name"]: attempt["outcome"]["score"] for attempt in shipped["attempts"]}
    for attempt in record.attempts[1:]:
        assert attempt.outcome.score == pytest.approx(scores[attempt.name], abs=1)


@pytest.mark.parametrize("changes", [{}, {"attack": "none"}, {"seed": 100}], ids=str)
def test_a_users_own_rerun_does_not_unseat_a_shipped_row(tmp_path, changes):
    record = zoo()[DMAC]
    other = {"team": record.team.model_copy(update={"sha256": "0"}), "created": record.created.replace(year=2999)}
    write_record(tmp_path / "mine.record.json", record.model_copy(update=other | changes))
    rows = standing("dmac", tmp_path)
    assert [(row["seeds"], row["rank"]) for row in rows if not row["status"]] == [(1, None)]
    assert [row for row in rows if row["status"]] == standing("dmac")


def test_a_shipped_record_replays_unless_its_attacker_was_trained(tmp_path):
    scripted, trained = (
        next(LEADERBOARDS.glob(f"records/*_t2mac_*_dmac_{a}_seed0*")) for a in ("heuristic", "learned")
    )
    assert replay(scripted, output=tmp_path / "worst.gif").read_bytes()[:3] == b"GIF"
    with pytest.raises(UsageError, match="run --zoo"):
        replay(trained, output=tmp_path / "worst.gif")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"set": {"ppo.entropy": 0.3}}, r"trained with another ppo\.entropy"),
        ({"budget": "smoke"}, "mrbench list zoo"),
        ({"attack": "partners"}, "the zoo has none"),
    ],
)
def test_a_team_that_the_zoo_lacks_is_refused_before_any_work(tmp_path, options, complaint):
    with pytest.raises(UsageError, match=complaint):
        run("dmac", out=tmp_path, **HERE, **options)
    assert not list(tmp_path.iterdir())


def test_other_weights_under_a_zoo_teams_name_are_refused(tmp_path, monkeypatch):
    (tmp_path / "teams").mkdir()
    shutil.copy(LEADERBOARDS / zoo()[DMAC[:-1] + "2"].team.path, tmp_path / zoo()[DMAC].team.path)
    monkeypatch.setattr(zoo_job, "LEADERBOARDS", tmp_path)
    with pytest.raises(UsageError, match="does not hold the weights"):
        run("dmac", seeds=1, out=tmp_path / "runs", **HERE)
