import pytest
import torch

from marlrobust_bench import make_task
from marlrobust_bench.tasks.rendezvous import DOWN, LEFT, RIGHT, STAY, UP


def walk_to(task, corner):
    """Every agent walks to its own idea of the exit, [env, agent]."""
    for time in range(10):
        vertical, horizontal = torch.where(corner // 2 == 1, DOWN, UP), torch.where(corner % 2 == 1, RIGHT, LEFT)
        step = task.step(vertical if time % 2 else horizontal)
    return step


def test_readings_are_the_signal_plus_standard_noise_and_agents_start_in_the_middle():
    step = make_task("rendezvous", envs=4000).reset()
    noise = step.obs[..., :4] - 1.25 * step.state[:, None, :4]
    assert (noise.mean().item(), noise.std().item()) == pytest.approx((0, 1), abs=0.01)
    assert step.state[:, :4].mean(0).tolist() == pytest.approx([0.25] * 4, abs=0.03)
    assert step.obs[..., 4:].unique().tolist() == [-0.5, 0, 0.5]


def test_rewards_pay_progress_and_arrival_and_walls_block():
    task = make_task("rendezvous", agents=4)
    task.world.exit[0] = 1  # row 0, column 4
    task.world.cell[0] = torch.tensor([[1, 4], [2, 2], [0, 4], [2, 2]])
    step = task.step([[UP, DOWN, RIGHT, STAY]])
    assert step.agent_reward[0].tolist() == pytest.approx([0.25 + 0.1, -0.25, 0.1, 0])
    assert step.reward.item() == pytest.approx(0.2)


def test_a_win_needs_everyone_and_the_last_view_survives_the_restart():
    task = make_task("rendezvous", envs=2)
    corner = task.world.exit[:, None].repeat(1, 9)
    corner[1, 0] = (corner[1, 0] + 1) % 4
    step = walk_to(task, corner)
    assert step.terminated.all()
    assert step.won.tolist() == [True, False]
    assert (step.final_obs[..., 4:].abs() == 1).all()
    assert (step.obs[..., 4:].abs() < 1).all()


def test_pooled_readings_win_and_private_ones_do_not():
    pooled, private = make_task("rendezvous", envs=2000), make_task("rendezvous", envs=2000)
    readings = pooled.now.obs[..., :4].clone()
    assert walk_to(pooled, readings.sum(1).argmax(-1)[:, None].expand(-1, 9)).won.float().mean() > 0.98
    assert walk_to(private, readings.argmax(-1)).won.float().mean() < 0.07
