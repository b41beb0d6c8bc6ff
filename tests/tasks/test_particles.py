import numpy as np
import pytest
import torch
from mpe2 import simple_spread_v4, simple_tag_v4
from support import random_legal

from marlrobust_bench import make_task
from marlrobust_bench.tasks.particles.physics import DOWN, IDLE, LEFT, RIGHT, UP


def towards(offsets):
    across, along = torch.where(offsets[..., 0] > 0, RIGHT, LEFT), torch.where(offsets[..., 1] > 0, UP, DOWN)
    return across.where(offsets[..., 0].abs() > offsets[..., 1].abs(), along)


@pytest.mark.parametrize(
    ("name", "settings", "original"),
    [
        ("tag", {}, simple_tag_v4.parallel_env),
        ("spread", {}, simple_spread_v4.parallel_env),
        ("spread", {"agents": 5}, lambda: simple_spread_v4.parallel_env(N=5)),
    ],
)
def test_whole_episodes_match_mpe2_from_the_same_state(name, settings, original):
    task, env, touches = make_task(name, **settings), original(), 0
    team = task.spec.agents
    for episode in range(24):
        env.reset(seed=episode)
        world = env.unwrapped.world
        for body, place in zip(world.agents + world.landmarks, task.world.position[0].numpy(), strict=True):
            body.state.p_pos = place.copy()
        while env.agents:
            names, places = list(env.agents), task.world.position[0]
            actions = towards(places[team] - places[:team])[None] if episode % 2 else random_legal(task.now)
            step = task.step(actions)
            prey = task.world.prey_action.tolist() if name == "tag" else []
            obs, rewards, _, truncated, _ = env.step(dict(zip(names, actions[0].tolist() + prey, strict=True)))
            ours, state = (step.final_obs, step.final_state) if step.finished else (step.obs, step.state)
            np.testing.assert_allclose(ours[0], [obs[agent] for agent in names[:team]], atol=1e-5)
            np.testing.assert_allclose(state[0], env.state(), atol=1e-5)
            np.testing.assert_allclose(step.agent_reward[0], [rewards[agent] for agent in names[:team]], atol=1e-5)
            assert step.reward.item() == pytest.approx(step.agent_reward.mean().item())
            assert step.truncated.item() == truncated[names[0]]
            touches += step.reward.item() > 0 or step.agent_reward.std().item() > 0
    assert touches > 5


def test_the_prey_is_hard_to_catch_and_stays_on_the_map():
    returns = []
    for policy in (random_legal, lambda now: towards(now.obs[..., 12:14])):
        task = make_task("tag", envs=500)
        steps = [task.step(policy(task.now)) for _ in range(25)]
        returns.append(sum(step.reward.mean() for step in steps))
        assert steps[-1].final_state[:, 50:52].abs().max() < 1.5
    assert returns[0] < 3
    assert returns[0] * 2 < returns[1] < 60


def arranged(name, places, **settings):
    task = make_task(name, **settings)
    task.world.position[0] = torch.tensor(places)
    return task


ROW = [[0.3 * index - 0.9, 0.0] for index in range(7)]


@pytest.mark.parametrize(("miss", "won"), [(0.9, True), (1.1, False)])
def test_navigation_is_won_when_every_landmark_is_covered(miss, won):
    radius = make_task("navigation").world.cover_radius.item()
    task = arranged("navigation", [[-0.9, miss * radius], *ROW[1:], *ROW])
    steps = [task.step([[IDLE] * 7]) for _ in range(task.spec.horizon)]
    assert [step.won.item() for step in steps] == [False] * (len(steps) - 1) + [won]
    assert steps[0].reward.item() == pytest.approx(-miss * radius)
    nearest = [0, -miss * radius, 0.3, -miss * radius, 0.6, -miss * radius]
    assert steps[0].obs[0, 0, 4:10].tolist() == pytest.approx(nearest)


@pytest.mark.parametrize("strict", [False, True])
def test_an_early_touch_loses_only_the_strict_navigation(strict):
    task = arranged("navigation", [[-0.62, 0.0], *ROW[1:], *ROW], strict=strict)
    assert task.step([[IDLE] * 7]).reward.item() == pytest.approx(-0.28 - 1)
    task.world.position[0], task.world.velocity[0] = torch.tensor(ROW * 2), 0
    assert [task.step([[IDLE] * 7]) for _ in range(task.spec.horizon - 1)][-1].won.item() is not strict


def test_navigation_starts_apart():
    for group in make_task("navigation", envs=300).world.position.split(7, 1):
        assert (torch.cdist(group, group) + torch.eye(7)).min() > 0.22


FAR = [[0.9, 0.2 * index - 0.9] for index in range(5)]


@pytest.mark.parametrize(("third", "caught"), [(0.95, True), (1.05, False)])
def test_it_takes_three_predators_to_catch_a_prey(third, caught):
    radius = make_task("predator-prey").world.capture_radius.item()
    hunters = [[0.1, 0.0], [0.0, 0.15], [-third * radius, 0.0]]
    task = arranged("predator-prey", [*hunters, *FAR, [0.0, 0.0], [-0.7, 0.7], [-0.7, -0.7]])
    step = task.step([[IDLE] * 8])
    assert step.obs[0, 0, 4:10].tolist() == pytest.approx([1, -0.1, 0, 0 if caught else -0.7, 0, int(caught)])
    assert not step.obs[0, 0, 10:22].any()
    assert (step.reward > 0).item() is caught
    assert not step.finished


def test_catching_the_last_prey_wins():
    task = arranged("predator-prey", [[0.1, 0.0], [0.0, 0.1], [-0.1, 0.0], *FAR, [0.0, 0.0], [0.0, 0.05], [0.05, 0.0]])
    step = task.step([[IDLE] * 8])
    assert (step.won.item(), step.terminated.item(), step.reward.item()) == (True, True, 30)
