import os
import subprocess
import sys

import pytest
import torch
from smac import env as double
from smac.env import ATTACK, NO_OP, STOP
from support import CPU, arena_for, lively_team, play

from marlrobust_bench import BenchError, UsageError, make_report, make_task, run
from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.teams.silent import SilentTeam


@pytest.fixture(autouse=True)
def games():
    double.games.clear()
    return double.games


def smac_maker(**options):
    return make_plan(task="smac:3m", overrides={"task.options": options}).task_maker(CPU)


def attackers(spec):
    team = SilentTeam(spec, TeamSettings())
    with torch.no_grad():
        team.head.bias[ATTACK] = 10
    return team


def test_resetting_twice_neither_launches_twice_nor_shrinks_rewards(games):
    task = make_task("smac:3m", envs=2)
    task.reset()
    task.reset()
    first, last = task.step([[ATTACK, ATTACK]] * 2), task.step([[ATTACK, STOP]] * 2)
    assert (first.reward + last.reward).tolist() == pytest.approx([20, 20])
    assert (last.won & last.terminated).all()
    assert [game.launches for game in games] == [1, 1]


def test_a_timeout_is_a_truncation_with_its_last_view_and_the_dead_are_absent():
    task = make_task("smac:3m")
    steps = [task.step([[STOP, STOP if time < 2 else NO_OP]]) for time in range(5)]
    assert steps[1].alive.tolist() == [[True, False]]
    assert (steps[-1].truncated.item(), steps[-1].terminated.item(), steps[-1].won.item()) == (True, False, False)
    assert (steps[-1].final_state.tolist(), steps[-1].state.tolist()) == ([[3, 5]], [[3, 0]])


def test_a_dropped_connection_is_counted_and_is_not_a_loss(games):
    make = smac_maker(drops=[7, 10])
    outcome = Episodes(make, seed=0, count=6, batch=1).score(attackers(make.spec))
    assert (outcome.win_rate, outcome.discarded) == (1, 2)
    assert outcome.mean_return == pytest.approx(20)
    assert len(games) == 1


def test_a_drop_in_the_first_episode_does_not_shrink_rewards(games, monkeypatch):
    drops = iter([[1]])
    construct = double.StarCraft2Env
    monkeypatch.setattr(double, "StarCraft2Env", lambda **options: construct(**options, drops=next(drops, [])))
    make = smac_maker()
    assert Episodes(make, 0, 2, 1).score(attackers(make.spec)).mean_return == pytest.approx(20)
    assert [game.closed for game in games] == [True, False]


def test_a_drop_during_a_reset_is_not_a_loss():
    make = smac_maker(failed_resets=list(range(2, 60, 2)))
    assert Episodes(make, 0, 5, 1).score(attackers(make.spec)).win_rate == 1


def test_training_bootstraps_across_a_drop():
    make = smac_maker(drops=[7])
    moments = play(arena_for(make, attackers(make.spec), envs=1), 2)
    after = moments[1].after
    assert (after.discarded.item(), after.truncated.item(), after.reward.item()) == (True, True, 0)
    assert torch.equal(after.final_obs, moments[1].before.obs)


def test_a_game_that_keeps_dropping_stops_the_run():
    make = smac_maker(drops=list(range(6, 100)))
    with pytest.raises(BenchError, match="10 episodes in a row"):
        Episodes(make, 0, 1, 1).score(attackers(make.spec))


def test_a_checkpoint_that_cannot_be_replayed_begins_anew_with_a_clean_memory():
    make = smac_maker()
    team = lively_team(make.spec)
    saved, restored = arena_for(make, team, envs=2), arena_for(make, team, envs=2)
    play(saved, 1)
    state = {name: tensor.clone() for name, tensor in saved.state().items()}
    state["task.obs"][0] += 1
    restored.restore(state)
    assert restored.task.now.clock.tolist() == [0, 1]
    assert restored.memory.tensors["team"].flatten(1).any(1).tolist() == [False, True]


def test_a_whole_run_records_the_game_and_closes_it(games, tmp_path):
    (record,) = run("dmac", "learned", task="smac:3m", budget="smoke", out=tmp_path)
    assert (record.engine, record.score_unit) == ("StarCraft II build 75689", "win %")
    assert "smac:3m" in make_report(tmp_path)
    assert games
    assert all(game.closed and game.launches == 1 for game in games)


@pytest.mark.parametrize(
    ("name", "options", "advice"),
    [("smac:3x", {}, "no map '3x'"), ("smac:3m", {"installed": False}, "SC2PATH"), ("smac:3m", {"mul": 1}, "'mul'")],
)
def test_a_game_that_cannot_start_says_why(name, options, advice):
    with pytest.raises(UsageError, match=advice):
        make_task(name, options=options)


@pytest.mark.parametrize(("automl", "advice"), [(False, "need StarCraft II and SMAC"), (True, "pip uninstall smac")])
def test_a_missing_or_wrong_smac_says_what_to_install(tmp_path, automl, advice):
    if automl:
        (tmp_path / "smac").mkdir()
        (tmp_path / "smac" / "__init__.py").write_text("class Scenario: ...")
    command = [sys.executable, "-m", "marlrobust_bench", "run", "--task", "smac:3m"]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""}, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert advice in result.stderr
    assert "github.com/oxwhirl/smac" in result.stderr
