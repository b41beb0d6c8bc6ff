import json
from pathlib import Path

import pytest
import torch
from support import random_legal

from marlrobust_bench import UsageError, make_task
from marlrobust_bench.catalog import TASKS
from marlrobust_bench.tasks.battle.world import (
    COOLDOWN,
    DAMAGE,
    EAST,
    ENERGY,
    HEALTH,
    NO_OP,
    NORTH,
    SHIELD,
    SPEED,
    STOP,
    UNHURT_FOR,
    X,
    Y,
)

SMACLITE = json.loads(Path(__file__).with_name("smaclite_scripted_policies.json").read_text())["maps"]
# As StarCraft2Env reports them: actions, observation, state, step limit, and the reward total.
SMAC = {
    "3m": (9, 30, 48, 60, 365),
    "8m": (14, 80, 168, 120, 640),
    "2s3z": (11, 80, 120, 120, 1020),
    "3s5z": (14, 128, 216, 150, 1510),
    "MMM": (16, 160, 290, 150, 1015),
    "1c3s5z": (15, 162, 270, 180, 1870),
    "5m_vs_6m": (12, 55, 98, 70, 530),
    "3s_vs_5z": (11, 48, 68, 250, 1000),
    "MMM2": (18, 176, 322, 180, 1205),
    "27m_vs_30m": (36, 285, 1170, 180, 1850),
}
TARGET = 6


@pytest.mark.parametrize("name", SMAC)
def test_sizes_are_smacs(name):
    task = make_task(f"battle-{name}")
    spec = task.spec
    assert (spec.actions, spec.obs_size, spec.state_size, spec.horizon) == SMAC[name][:4]
    assert 20 / task.world.reward_scale.item() == pytest.approx(SMAC[name][4])


def first_episodes(name, policy):
    task, playing = make_task(f"battle-{name}", envs=200), torch.ones(200, dtype=torch.bool)
    total, length = torch.zeros(2, 200)
    while playing.any():
        task.advance(policy(task.now))
        total, length, playing = total + task.now.reward * playing, length + playing, playing & ~task.now.finished
    return total.mean().item(), length.mean().item()


@pytest.mark.parametrize("name", SMACLITE)
def test_scripted_policies_fare_as_in_smaclite(name):
    assert first_episodes(name, random_legal)[0] == pytest.approx(SMACLITE[name]["random_return"], rel=0.25)
    assert first_episodes(name, lambda now: now.alive.long()) == (
        0,
        pytest.approx(SMACLITE[name]["stop_length"], rel=0.25),
    )


def staged(armies, places, frozen_enemies=True):
    """A battle with its units placed by hand, after one step in which nothing happens."""
    task = make_task(f"battle-{armies}")
    units, allies = task.world.units[0], task.spec.agents
    if frozen_enemies:
        task.world.stats[allies:, SPEED] = 0
        units[allies:, COOLDOWN] = 1e6
        task.world.stats[allies:, DAMAGE] = 0
    units[:, :2] = torch.tensor(places)
    return task, units, task.step([[STOP] * allies])


def points(task, step):
    return step.reward.item() / task.world.reward_scale.item()


@pytest.mark.parametrize(
    ("attacker", "victim", "shield", "wound", "soaked"),
    [
        ("m", "m", 0, 6, 0),
        ("m", "r", 0, 5, 0),
        ("r", "m", 0, 10, 0),
        ("r", "r", 0, 19, 0),
        ("s", "s", 80, 0, 14),
        ("s", "z", 4, 5, 4),
        ("z", "z", 0, 14, 0),
        ("m", "z", 5, 0.5, 5),
        ("c", "z", 30, 9, 30),
    ],
)
def test_one_shot_meets_shield_armour_and_bonus(attacker, victim, shield, wound, soaked):
    task, units, _ = staged(f"2{attacker}_vs_1{victim}", [[10, 16], [2, 10], [11.05 if attacker == "z" else 14, 16]])
    units[2, SHIELD], health = shield, units[2, HEALTH].item()
    step = task.step([[TARGET, STOP]])
    assert (health - units[2, HEALTH].item(), shield - units[2, SHIELD].item()) == (wound, soaked)
    assert points(task, step) == pytest.approx(wound + soaked)


def test_a_marine_fires_at_the_games_rate():
    task, units, _ = staged("2m_vs_1m", [[10, 16], [2, 10], [14, 16]])
    units[2, HEALTH] = 1000
    for _ in range(58):
        task.step([[TARGET, STOP]])
    assert (1000 - units[2, HEALTH].item()) / 6 == pytest.approx(29 / (0.8608 + 0.5 / 16), abs=1.5)


def test_beams_sweep_across_the_target_and_spare_friends_and_fliers():
    allies, enemies = [[8, 16], [13, 14.9]], [[13, 16], [13, 17.5], [14, 16], [13, 18.5], [13, 16.5]]
    task, units, _ = staged("1c1m_vs_4m1v", allies + enemies)
    task.step([[TARGET, STOP]])
    assert units[:, HEALTH].tolist() == [200, 45, 5, 5, 45, 45, 150]


def test_only_some_weapons_reach_a_medivac():
    task, units, step = staged("1r1m_vs_1m1v", [[10, 15], [10, 17], [30, 16], [14, 16]])
    assert step.legal[0, :, TARGET + 1].all()
    task.step([[TARGET + 1, TARGET + 1]])
    assert units[3, HEALTH] == 145


def test_a_medivac_heals_for_energy_and_never_itself():
    task, units, step = staged("1m1v_vs_2m", [[10, 16], [8, 16], [30, 15], [30, 17]])
    assert step.legal[0, 1, TARGET:].tolist() == [True, False]
    units[0, HEALTH], units[1, ENERGY] = 20, 50
    task.step([[STOP, TARGET]])
    assert units[0, HEALTH] == 24.5
    assert units[1, ENERGY].item() == pytest.approx(50 - 4.5 * 0.33 + 0.5625 / 2)


def test_shields_return_after_ten_seconds_and_that_pays_nothing():
    task, units, _ = staged("2m_vs_1z", [[10, 16], [2, 10], [14, 16]])
    task.step([[TARGET, STOP]])
    history = [(task.step([[STOP, STOP]]).reward.item(), units[2, SHIELD].item()) for _ in range(27)]
    assert history == [(0, shield) for shield in [44] * 19 + [45, 46, 47, 48, 49, 50, 50, 50]]


def test_walls_and_standing_units_block_but_a_colossus_strides_over():
    task, units, _ = staged("1c3m_vs_1m", [[5, 12], [7, 12], [6, 16], [7, 16], [31, 23]])
    for _ in range(4):
        task.step([[EAST, STOP, EAST, STOP]])
    assert units[:4, X].tolist() == pytest.approx([9.5, 7, 6.25, 7], abs=1e-4)
    while task.now.legal[0, 3, NORTH]:
        task.step([[STOP, STOP, STOP, NORTH]])
    assert 23 <= units[3, Y] <= 24 - 0.375


def test_the_observation_and_state_are_smacs_field_for_field():
    task, units, _ = staged("1s1z", [[10, 16], [10, 19], [16, 16], [19, 16]])
    units[2, HEALTH], units[2, SHIELD], units[2, UNHURT_FOR] = 40, 20, 0
    step = task.step([[STOP, STOP]])
    enemy_stalker, out_of_sight = [1, 6 / 9, 6 / 9, 0, 0.5, 0.25, 0, 1], [0] * 8
    ally_zealot, own = [1, 3 / 9, 0, 3 / 9, 1, 1, 0, 1], [1, 1, 1, 0]
    assert step.obs[0, 0].tolist() == pytest.approx([1] * 4 + enemy_stalker + out_of_sight + ally_zealot + own)
    assert step.legal[0].tolist() == [[False] + [True] * 6 + [False], [False] + [True] * 5 + [False] * 2]
    allies = [1, 0, -6 / 28, 0, 1, 1, 0, 1, 0, -6 / 28, 3 / 28, 1, 0, 1]
    enemies = [0.5, 0, 0, 0.25, 0, 1, 1, 3 / 28, 0, 1, 1, 0]
    assert step.state[0].tolist() == pytest.approx(allies + enemies + [0, 1, 0, 0, 0, 0, 0, 0] * 2)


def test_the_dead_see_nothing_and_may_only_wait():
    task, units, _ = staged("2m", [[10, 16], [10, 18], [14, 16], [14, 18]])
    units[0, HEALTH] = 0
    step = task.step([[STOP, STOP]])
    assert step.legal[0, 0].nonzero().tolist() == [[NO_OP]]
    assert not step.obs[0, 0].any()
    assert not step.obs[0, 1, 14:19].any()
    assert not step.state[0, :4].any()


def test_a_lone_medivac_has_lost_and_a_win_pays():
    task, units, _ = staged("2m_vs_1m1v", [[10, 16], [2, 10], [14, 16], [30, 16]])
    units[2, HEALTH] = 4
    step = task.step([[TARGET, STOP]])
    assert (step.won.item(), step.terminated.item(), points(task, step)) == (True, True, pytest.approx(4 + 10 + 200))


def test_killing_each_other_is_no_win():
    task, units, _ = staged("2m_vs_1m", [[10, 16], [2, 10], [14, 16]])
    units[:, HEALTH], units[2, COOLDOWN], task.world.stats[2, DAMAGE] = torch.tensor([1, 0, 1]), 0, 6
    step = task.step([[TARGET, STOP]])
    assert (step.won.item(), step.terminated.item()) == (False, True)


def test_the_enemy_shoots_a_healer_first_and_answers_an_attacker():
    task, units, _ = staged("1m1v_vs_1m", [[11, 16], [10, 16], [14, 16]], frozen_enemies=False)
    assert units[:2, HEALTH].tolist() == [45, 145]
    task, units, _ = staged("2r_vs_1z", [[20, 21.9], [2, 10], [20, 16]])
    assert task.world.target[0, 2] == -1
    task.step([[TARGET, STOP]])
    assert task.world.target[0, 2] == 0


def test_the_enemy_waits_at_the_allies_start_until_time_runs_out():
    task, units, _ = staged("3m", [[1, 9], [1, 10], [2, 9], [23, 15], [23, 16], [23, 17]], frozen_enemies=False)
    for _ in range(58):
        task.step([[STOP] * 3])
    assert (units[3:, :2] - torch.tensor([9, 16])).abs().max() < 1
    step = task.step([[STOP] * 3])
    assert (step.truncated.item(), step.won.item()) == (True, False)


def test_enemy_health_scales_health_shields_and_reward():
    task = make_task("battle-2s3z-h85")
    assert task.world.units[0, [0, 5], HEALTH : SHIELD + 1].tolist() == [[80, 80], [68, 68]]
    assert 20 / task.world.reward_scale.item() == pytest.approx(0.85 * 770 + 250)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [("3m_vs_3m-h100", "3m"), ("3z2s", "2s3z"), ("7m1v2r", "MMM"), ("4z3s_vs_2s3z-h085", "3s4z_vs_2s3z-h85")],
)
def test_one_battle_has_one_name(spelling, name):
    assert TASKS[f"battle-{spelling}"].name == f"battle-{name}"


@pytest.mark.parametrize(
    ("armies", "advice"),
    [
        ("", "counts and letters"),
        ("3x", "m marine"),
        ("mmm", "MMM"),
        ("3m_vs_", "counts and letters"),
        ("3m_vs_3m_vs_3m", "counts and letters"),
        ("2s3z-85", "2s3z-h85"),
        ("9" * 5000 + "m", "counts and letters"),
        ("3m_vs_999999999m", "at most 40"),
        ("1m", "at least 2"),
        ("3m_vs_0m", "can fight"),
        ("2v_vs_3m", "can fight"),
        ("3m-h0", "-h10 to -h500"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_army_is_refused(armies, advice):
    with pytest.raises(UsageError, match=advice):
        TASKS[f"battle-{armies}"]
