import json
import math
from itertools import pairwise
from pathlib import Path

import pytest
import torch

from marlrobust_bench import make_task
from marlrobust_bench.tasks import roads
from marlrobust_bench.tasks.traffic import BRAKE, GAS

REFERENCE = json.loads(Path(__file__).with_name("ic3net_scripted_policies.json").read_text())
EPISODES, REFERENCE_EPISODES = 4000, 1000


@pytest.mark.parametrize("level", ["easy", "medium", "hard"])
@pytest.mark.parametrize(("policy", "braking"), [("always_gas", 0), ("always_brake", 1), ("random", 0.5)])
def test_scripted_policies_match_the_original_within_three_standard_errors(level, policy, braking):
    task, expected = make_task(f"traffic-{level}", envs=EPISODES), REFERENCE[level][policy]
    returns, cars = torch.zeros(2, EPISODES)
    for _ in range(task.spec.horizon):
        task.advance(torch.rand(EPISODES, task.spec.agents) < braking)
        returns += task.now.reward
        cars += task.now.throughput
    margin = 3 * math.sqrt(1 / EPISODES + 1 / REFERENCE_EPISODES)
    for name, values in (
        ("success_rate", task.now.won.float()),
        ("mean_team_return", returns),
        ("mean_cars_completed", cars),
    ):
        assert values.mean().item() == pytest.approx(expected[name], abs=margin * values.std().item()), name
    assert returns.std().item() == pytest.approx(expected["sd_team_return"], rel=0.1)


@pytest.mark.parametrize(
    ("level", "road_map", "obs_size", "routes", "lengths"),
    [
        ("easy", roads.EASY, 17, 2, (7, 7)),
        ("medium", roads.MEDIUM, 61, 12, (13, 15)),
        ("hard", roads.HARD, 149, 56, (9, 27)),
    ],
)
def test_maps_have_the_originals_sizes(level, road_map, obs_size, routes, lengths):
    found = road_map.routes()
    assert make_task(f"traffic-{level}").spec.obs_size == obs_size
    assert len({tuple(route) for route in found}) == routes
    assert (min(map(len, found)), max(map(len, found))) == lengths
    assert all(math.dist(*cells) == 1 for route in found for cells in pairwise(route))


def test_choices_are_straight_right_left():
    assert [route[-1] for route in roads.MEDIUM.routes()[:3]] == [(13, 6), (6, 0), (7, 13)]


def test_cars_started_on_an_occupied_cell_collide_and_all_pay():
    task = make_task("traffic-easy", arrival=1)
    assert not task.reset().alive.any()
    first, second = task.step([[BRAKE] * 5]), task.step([[BRAKE] * 5])
    assert (first.alive.sum(), first.reward) == (2, 0)
    # Two cars on each entry: four collisions, and two cars of age 1.
    assert second.reward.item() == pytest.approx(-40.02)
    assert second.agent_reward.sum().item() == pytest.approx(-20.02)
    assert second.obs[0, second.alive[0], -1].tolist() == [2] * 4


def test_a_car_departs_after_its_last_cell_and_the_limit_truncates():
    task = make_task("traffic-easy", arrival=1)
    steps = [task.step([[GAS] * 5]) for _ in range(20)]
    assert [int(step.departed.sum()) for step in steps[:8]] == [0] * 7 + [2]
    assert steps[7].alive.all()  # the freed slots were taken in the same step
    assert steps[-1].truncated.item()
    assert not steps[-1].terminated.item()
    assert steps[-1].final_obs.any()
    assert not steps[-1].obs.any()
