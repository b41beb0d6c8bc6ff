import pytest
import torch
from support import maker

from marlrobust_bench import UsageError, make_task
from marlrobust_bench.catalog import TASKS

every_task = pytest.mark.parametrize("name", TASKS.entries)


def random_legal(step):
    return torch.rand(step.legal.shape).where(step.legal, 0).argmax(-1)


@every_task
def test_steps_have_the_declared_shapes_and_episodes_restart(name):
    task = make_task(name, envs=6, seed=1)
    spec, step, finished = task.spec, task.reset(), torch.zeros(6)
    for _ in range(2 * spec.horizon):
        before, step = step, task.step(random_legal(step))
        assert step.obs.shape == (6, spec.agents, spec.obs_size)
        assert step.state.shape == (6, spec.state_size)
        assert step.legal.shape == (6, spec.agents, spec.actions)
        assert step.legal.any(-1).all()
        assert all(field.isfinite().all() for field in step)
        assert not step.obs[~step.alive].any()
        assert not (step.won & ~step.finished).any()
        assert not (step.terminated & step.truncated).any()
        assert torch.equal(step.clock, (before.clock + 1) * ~step.finished)
        finished += step.finished
    assert (finished >= 2).all()
    assert spec.decoys.shape[1] == spec.obs_size


@every_task
def test_a_slot_plays_the_same_episodes_in_any_batch_and_others_with_another_seed(name):
    whole, part, other = maker(name)(6, 1), maker(name)(2, 1, first_slot=4), maker(name)(6, 2)
    seeds_differ = False
    for _ in range(whole.spec.horizon + 5):
        actions = random_legal(whole.now)
        for everyone, some in zip(whole.step(actions), part.step(actions[4:]), strict=True):
            assert torch.equal(everyone[4:], some)
        seeds_differ |= not torch.equal(other.step(random_legal(other.now)).state, whole.now.state)
    assert seeds_differ


def test_a_returned_step_is_not_overwritten():
    task = make_task("rendezvous")
    first = task.reset()
    obs = first.obs.clone()
    task.step([[1] * 9])
    assert torch.equal(first.obs, obs)


@pytest.mark.parametrize(
    ("actions", "complaint"),
    [([[0] * 8], "shape"), ([[0.5] * 9], "integers"), ([[0] * 8 + [5]], "action 5 .* agent 8"), ([[-1] * 9], "-1")],
)
def test_bad_actions_are_refused(actions, complaint):
    with pytest.raises(UsageError, match=complaint):
        make_task("rendezvous").step(actions)


@pytest.mark.parametrize("arguments", [{"envs": 0}, {"agents": 1}, {"agent": 5}, {"device": "gpu"}])
def test_bad_task_arguments_are_refused(arguments):
    with pytest.raises(UsageError, match=next(iter(arguments))):
        make_task("rendezvous", **arguments)
