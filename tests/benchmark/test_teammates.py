"""The teammate track from end to end, at the smoke budget."""

import json

import pytest
import torch
from support import results, run_with_stops

from marlrobust_bench import experiment, load_team, make_report, run
from marlrobust_bench.benchmark.weights import read_checkpoints
from marlrobust_bench.catalog import DEFENSES
from marlrobust_bench.experiments.grids import EXPERIMENTS

TINY = {"team.steps": 7680, "attack.restarts": 1, "score.episodes": 16}
SMOKE = {"budget": "smoke", "device": "cpu"}
TEAMMATE_DEFENSES = [name for name, entry in DEFENSES.entries.items() if entry.track != "messages" and name != "oracle"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("teammates")


@pytest.mark.parametrize(
    ("defense", "task"), [*((name, None) for name in TEAMMATE_DEFENSES), ("daag-cape", "spread"), ("romance", "spread")]
)
def test_every_defense_meets_every_threat_within_its_budget(defense, task, out):
    records = run(defense, "all", task=task, track="teammates", set=TINY, out=out, **SMOKE)
    assert {record.attack: [attempt.name for attempt in record.attempts if attempt.counted] for record in records} == {
        "none": [],
        "swap": ["traitor", "pool", "idle", "random"],
        "switch": ["fresh-pool", "pool"],
        "multi": ["traitors", "pool", "idle", "random"],
        "forced": ["worst", "chosen", "random"],
        "observation": ["away", "worst", "uniform", "extreme"],
    }
    _, swap, _, multi, forced, _ = records
    assert 7680 - 320 < swap.train_steps <= 7680
    assert swap.pool.source == ("built" if task else "shipped")
    assert len(swap.attacked.slot_scores) == load_team(swap, out=out).units
    assert swap.pool_curve[-1].steps == swap.train_steps
    assert len(swap.pool_curve) >= 8
    assert multi.attacked.spent.seized_actions > swap.attacked.spent.seized_actions or not task
    assert 0 < forced.attacked.spent.seized_actions <= forced.settings["threat"]["forced"]


def test_the_first_attack_or_else_the_defense_chooses_the_track_and_the_defense_its_backbone(out):
    def chosen(*names, **options):
        record = run(*names, set=TINY, out=out, **options, **SMOKE)[0]
        return record.track, record.comm, record.backbone

    assert chosen("none", "none,partners,heuristic", comm="t2mac") == ("teammates", "t2mac", "mappo")
    assert chosen("m3ddpg") == ("teammates", "silent", "maddpg")
    assert chosen("daag-cape", "heuristic") == ("messages", "t2mac", "mappo")
    assert chosen("dmac", "swap", comm="t2mac") == ("teammates", "t2mac", "mappo")


def test_a_zero_budget_scores_as_clean(out):
    nothing = TINY | {"threat.traitors": 0, "threat.forced": 0, "threat.observation_radius": 0}
    for record in run("none", "all", task="spread", track="teammates", set=nothing, out=out, **SMOKE):
        assert record.attacked == record.clean


@pytest.mark.parametrize("backbone", ["maddpg", "qmix"])
def test_m3ddpg_with_a_zero_step_is_its_backbone(backbone, out):
    def weights(defense, **settings):
        options = {"track": "teammates", "backbone": backbone, "set": TINY | settings}
        return run(defense, out=out, **options, **SMOKE)[0].team.sha256

    assert (
        weights("m3ddpg", **{"defense.step": 0, "defense.schedule_from": 0.5}) == weights("none") != weights("m3ddpg")
    )


def test_a_team_with_an_encoder_starts_as_the_undefended_team_and_its_encoder_learns(out):
    plain, defended = (run(name, track="teammates", set=TINY, out=out, **SMOKE)[0] for name in ("none", "daag-cape"))
    teams = [read_checkpoints(out / record.team.path, torch.device("cpu")) for record in (plain, defended)]
    obs, alive = torch.randn(5, 3, teams[0][3840].embed[0].in_features), torch.ones(5, 3, dtype=torch.bool)

    def preferences(team):
        return team.step(obs, alive, torch.zeros(5, 3, team.memory_size)).preferences

    # The generator's first stage leaves the team as it inherited it.
    inherited = teams[1][min(steps for steps in teams[1] if steps > 3840)]
    assert not torch.allclose(preferences(inherited), preferences(load_team(defended, out=out)))
    torch.testing.assert_close(preferences(teams[1][3840]), preferences(teams[0][3840]))
    assert not torch.equal(inherited.insight.token[0].weight, load_team(defended, out=out).insight.token[0].weight)


@pytest.mark.parametrize("defense", ["daag-cape", "romance", "eir-mappo"])
def test_a_defense_stopped_again_and_again_resumes_to_the_same_result(defense, out, tmp_path, monkeypatch):
    expected = run(defense, "partners", set=TINY, out=out, **SMOKE)[0]
    resumed = run_with_stops(monkeypatch, defense, "partners", set=TINY, out=tmp_path, **SMOKE)
    assert results(resumed) == results(expected)
    assert expected.unranked


def test_a_report_shows_the_controls_and_the_slots(out, tmp_path):
    (record,) = run("none", "swap", task="spread", set=TINY, out=tmp_path, **SMOKE)
    (row,) = json.loads(make_report(tmp_path, format="json"))
    scores = {attempt.name: attempt.outcome.score for attempt in record.attempts}
    assert (row["idle_score"], row["pool_score"]) == (scores["idle"], scores["pool"])
    assert row["slot_scores"] == record.attacked.slot_scores
    assert f"| {scores['idle']:.1f} | {scores['pool']:.1f} |" in make_report(tmp_path, format="markdown")


# The tests of the command line run `styles`.
@pytest.mark.parametrize(
    "name", [n for n, each in EXPERIMENTS.entries.items() if each.track == "teammates" and n != "styles"]
)
@pytest.mark.slow
def test_every_experiment_runs_and_its_rows_are_different_teams(name, out):
    # Distillation needs living agents in its memory, and an untrained team is dead after a few usual rollouts.
    early = {"ppo.envs": 80, "ppo.length": 4} if name == "ablations" else {}
    records, text = experiment(name, set=TINY | early, out=out, **SMOKE)
    assert len({record.team.sha256 for record in records}) == len(EXPERIMENTS[name].cells)
    figures = [line.removeprefix("Figure: ") for line in text.splitlines() if line.startswith("Figure: ")]
    assert [(out / figure).read_bytes()[:4] for figure in figures] == [b"\x89PNG"] * (
        name in ("swap", "qmix", "embeddings")
    )
    assert ("style predictor" in text) == (name == "parts")
