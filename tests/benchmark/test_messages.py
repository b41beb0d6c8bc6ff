"""The message track from end to end, at the smoke budget."""

import json

import pytest
import torch
from support import results, run_with_stops

from marlrobust_bench import experiment, load_team, make_report, run
from marlrobust_bench.benchmark.weights import read_checkpoints
from marlrobust_bench.experiments.links import gini, spread

TINY = {"team.steps": 7680, "attack.restarts": 1, "score.episodes": 16}
SMOKE = {"budget": "smoke", "device": "cpu", "task": "traffic-easy"}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("messages")


@pytest.mark.parametrize("backbone", ["mappo", "qmix"])
@pytest.mark.parametrize("comm", ["t2mac", "i2c", "tarmac"])
@pytest.mark.parametrize("defense", ["random", "dmac", "ame", "r-macrl"])
def test_every_defense_works_on_every_kind_of_message_within_its_budget(defense, comm, backbone, out):
    (record,) = run(defense, "pgd", comm=comm, backbone=backbone, set=TINY, out=out, **SMOKE)
    assert 0.8 * 7680 < record.train_steps <= 7680
    assert record.attacked.spent.forged_links > 0
    assert ("bypass" in [attempt.name for attempt in record.attempts]) == (defense in ("ame", "r-macrl"))
    assert (record.attacked.certified is not None) == (defense == "ame" and comm != "tarmac")
    assert (record.clean.false_alarms is not None) == (defense == "r-macrl")


def test_r_macrl_fits_the_smoke_budget_where_episodes_are_long(out):
    (record,) = run("r-macrl", task="battle-3s_vs_5z", budget="smoke", set={"score.episodes": 2}, device="cpu", out=out)
    assert record.train_steps <= 12_800


@pytest.mark.slow
def test_the_papers_table_has_every_row_with_its_controls_and_certificates(out):
    records, text = experiment("forgery", set=TINY, out=out, **SMOKE)
    teams = [(comm, defense) for comm in ("t2mac", "i2c") for defense in ("none", "ame", "r-macrl", "dmac")]
    cells = [(*team, attack) for team in teams for attack in ("heuristic", "learned", "pgd")]
    assert [(each.comm, each.defense, each.attack) for each in records] == [*cells, ("silent", "none", "none")]
    assert f"{records[3].attacked.certified:.1%}" in text
    assert {"muted", "links", "certified", "alarms"} <= set(text.split())
    rows = json.loads(make_report(out, format="json"))
    assert {row["defense"] for row in rows if row["certified"] is not None} == {"ame"}


def test_link_frequencies_are_drawn_and_gate_only_retraining_moves_nothing_else(out):
    records, text = experiment("links", set=TINY, out=out, **SMOKE)
    assert (out / text.splitlines()[-1].removeprefix("Figure: ")).read_bytes()[:4] == b"\x89PNG"
    for record, gates in ((records[2], {"selector"}), (records[5], {"prior", "critic"})):
        halfway = read_checkpoints(out / record.team.path, torch.device("cpu"))[3840].state_dict()
        final = load_team(record, out=out).state_dict()
        assert {name.split(".")[0] for name in final if not torch.equal(final[name], halfway[name])} == gates
    mean = next(float(line.split()[4]) for line in text.splitlines() if line.startswith("i2c, none"))
    assert mean == pytest.approx(100 * records[3].clean.open_links, abs=8)


def test_the_spread_of_link_frequencies_by_hand():
    assert gini(torch.tensor([0.0, 0, 0, 8])) == 0.75
    assert gini(torch.ones(5)) == gini(torch.zeros(5)) == 0
    assert spread(torch.tensor([[torch.nan, 30], [10, torch.nan]])) == (30, 10, 20, 10, 0.25)


@pytest.mark.parametrize(("defense", "comm"), [("r-macrl", "i2c"), ("ame", "tarmac")])
def test_a_defense_stopped_again_and_again_resumes_to_the_same_result(defense, comm, out, tmp_path, monkeypatch):
    options = {"comm": comm, "set": TINY, **SMOKE}
    resumed = run_with_stops(monkeypatch, defense, out=tmp_path, **options)
    assert results(resumed) == results(run(defense, out=out, **options)[0])
