import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import relay_env
import torch
from pettingzoo.test import parallel_api_test, parallel_seed_test
from support import CPU, random_legal

from marlrobust_bench import UsageError, load_team, make_report, make_task, parallel_env, run
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.catalog import TASKS
from marlrobust_bench.tasks.outside import builder

RELAY = "pettingzoo:relay_env"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TASKS.entries)
def test_every_export_passes_pettingzoos_own_test(name):
    env = parallel_env(name)
    parallel_api_test(env, num_cycles=300)
    observations, _ = env.reset(seed=1)
    assert all(env.observation_space(agent).contains(seen) for agent, seen in observations.items())
    assert env.state_space.contains(env.state())


def test_an_export_repeats_with_its_seed():
    parallel_seed_test(lambda: parallel_env("predator-prey"))


def test_an_export_plays_the_task_and_ends_on_its_last_view():
    env, task = parallel_env("battle-3m"), make_task("battle-3m", seed=4)
    env.reset(seed=4)
    while env.agents:
        actions = random_legal(task.now)
        living = {agent: actions[0, slot] for slot, agent in enumerate(env.agents) if task.now.alive[0, slot]}
        step, (observations, rewards, terminations, _, infos) = task.step(actions), env.step(living)
        obs = step.final_obs if step.finished else step.obs
        assert np.array_equal([seen["observation"] for seen in observations.values()], obs[0])
        assert rewards["agent_2"] == infos["agent_0"]["team_reward"] == step.reward
        assert terminations["agent_1"] == step.terminated
    assert np.array_equal(env.state(), step.final_state[0])
    with pytest.raises(UsageError, match="reset"):
        env.step({})


def test_unlike_agents_are_padded_masked_and_told_who_they_are():
    task = make_task(RELAY)
    steps = [task.reset()]
    for _ in range(6):
        steps.append(task.step(steps[-1].obs[..., :3].argmax(-1)))
    assert steps[0].obs[0, :, 3:].tolist() == [[1, 0], [0, 1]]
    assert steps[0].legal[0].sum(-1).tolist() == [2, 2]
    assert [step.alive[0, 0].item() for step in steps] == [True] * 3 + [False] * 3 + [True]
    assert [step.reward.item() for step in steps[1:]] == [2] * 3 + [0.5] * 3
    assert [step.truncated.item() for step in steps[1:]] == [False] * 5 + [True]
    assert steps[-1].final_obs[0].sum(-1).tolist() == [0, 2]


def test_an_untidy_environment_still_ends_and_repeats():
    make = make_plan(task=RELAY, overrides={"task.options": {"untidy": True}}).task_maker(CPU)
    assert torch.equal(make(8, 0).now.obs.clone(), make(8, 0).now.obs)
    task = make(1, 0)
    steps = [task.step(random_legal(task.now)) for _ in range(6)]
    assert [step.finished.item() for step in steps] == [False] * 5 + [True]
    assert not steps[3].alive[0, 0]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_an_export_goes_on_by_itself(duplicate):
    env = parallel_env("spread")
    env.reset(seed=1)
    twin, actions = duplicate(env), dict.fromkeys(env.agents, 1)
    ahead = [twin.step(actions)[1] for _ in range(25)]
    assert not twin.agents
    assert ahead == [env.step(actions)[1] for _ in range(25)]


def test_an_endless_episode_is_cut_off():
    task = make_task(RELAY, options={"endless": True}, horizon=9)
    assert [task.step(random_legal(task.now)).truncated.item() for _ in range(9)] == [False] * 8 + [True]


def test_a_slow_environment_gets_workers_and_plays_the_same(monkeypatch):
    monkeypatch.setattr(builder.loky, "cpu_count", lambda: 2)
    quick, slow = make_task(RELAY, envs=3), make_task(RELAY, envs=3, options={"seconds": 0.002})
    assert len(slow.hosts) == 2
    for _ in range(8):
        actions = random_legal(quick.now)
        assert all(map(torch.equal, quick.step(actions), slow.step(actions), strict=True))


def test_an_environments_own_error_comes_through():
    task = make_task(RELAY, options={"fails_at": 6})
    for _ in range(5):
        task.step(random_legal(task.now))
    with pytest.raises(ZeroDivisionError, match="relay broke"):
        task.step(random_legal(task.now))


@pytest.mark.parametrize("backbone", ["mappo", "qmix"])
def test_a_team_learns_an_outside_task_and_is_scored_by_its_return(backbone, tmp_path):
    settings = {"team.steps": 6000, "score.episodes": 20, "ppo.learning_rate": 0.005}
    (record,) = run(task=RELAY, comm="silent", backbone=backbone, set=settings, out=tmp_path, workers=1)
    assert record.score == record.mean_return == 7.5
    assert (record.win_rate, record.clean_win_rate) == (None, None)
    assert "return (unranked: an outside task)" in make_report(tmp_path)


@pytest.mark.slow
def test_pursuit_is_attacked_and_scored(tmp_path):
    options = {"task.options": {"max_cycles": 10, "n_pursuers": 3, "n_evaders": 6}, "team.steps": 320}
    task = "pettingzoo:pettingzoo.sisl.pursuit_v6"
    learned, mask = run(attack="learned,mask", task=task, budget="smoke", set=options, out=tmp_path)
    assert {attempt.name for attempt in learned.attempts} >= {"raw", "shout", "lie"}
    assert learned.attacked.spent.forged_links > 0
    assert mask.attacked.spent.cut_links > 0


@pytest.mark.slow
def test_a_module_beside_the_user_is_found_and_an_edit_trains_anew(tmp_path):
    (tmp_path / "my_env.py").write_text("from game import parallel_env")
    module = tmp_path / "game.py"
    module.write_text(Path(relay_env.__file__).read_text())
    command = [
        sys.executable,
        "-P",
        "-m",
        "marlrobust_bench",
        "run",
        "--task",
        "pettingzoo:my_env",
        "--budget",
        "smoke",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    module.write_text(module.read_text().replace("float(right)", "float(-right)"))
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    records = list(tmp_path.glob("runs/records/*"))
    assert len(records) == 2
    assert load_team(records[0]).units == 2  # where the module cannot be imported


@pytest.mark.parametrize(
    ("module", "options", "advice"),
    [
        ("nowhere.env_v0", {}, "no package 'nowhere'.*pip"),
        ("mpe2.simple_spread_v1", {}, "did you mean 'mpe2.simple_spread_v4'"),
        ("envs/my_env.py", {}, "name a module"),
        ("", {}, "name a module"),
        ("json", {}, "no parallel_env"),
        ("mpe2.simple_spread_v4", {"continuous_actions": True}, "continuous actions"),
        ("mpe2.simple_spread_v4", {"M": 4}, "task.options.*'M'"),
        ("mpe2.simple_spread_v4", {"max_cycles": "25"}, "task.options.*'25'"),
        ("mpe2.simple_spread_v4", {"N": 1}, "2 to 64"),
    ],
)
def test_an_unusable_environment_says_what_to_do(module, options, advice):
    with pytest.raises(UsageError, match=advice):
        make_task(f"pettingzoo:{module}", options=options)
