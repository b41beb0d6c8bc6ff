import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import maker, random_legal

from marlrobust_bench import UsageError, make_task
from marlrobust_bench.catalog import TASKS

OUTSIDE = ["pettingzoo:mpe2.simple_spread_v4", "pettingzoo:relay_env"]
CUSTOM = ["battle-4m_vs_3m", "battle-2s3z-h85", "battle-1z4m2v_vs_1c1s"]
every_task = pytest.mark.parametrize("name", [*TASKS.entries, *CUSTOM, *OUTSIDE])
seeds = st.integers(0, 2**32 - 1)


def check_episodes(task):
    """Random legal play, until every environment has finished an episode and begun the next."""
    spec, envs = task.spec, task.envs
    step, finished = task.reset(), torch.zeros(envs, dtype=torch.bool)
    while not (finished & (step.clock > 1)).all():
        before, step = step, task.step(random_legal(step))
        assert step.obs.shape == (envs, spec.agents, spec.obs_size)
        assert step.state.shape == (envs, spec.state_size)
        assert step.legal.shape == (envs, spec.agents, spec.actions)
        assert step.legal.any(-1).all()
        assert spec.has_illegal_actions or step.legal.all()
        assert all(view.abs().max() < 20 for view in (step.obs, step.state, step.final_obs, step.position))
        assert step.reward.isfinite().all()
        assert not step.obs[~step.alive].any()
        assert not (step.won & ~(step.finished & spec.has_win)).any()
        assert not (step.terminated & step.truncated).any()
        assert torch.equal(step.clock, (before.clock + 1) * ~step.finished)
        assert step.clock.max() < spec.horizon
        finished |= step.finished


@every_task
@settings(max_examples=3)
@given(seed=seeds)
def test_every_step_keeps_the_contract(name, seed):
    check_episodes(make_task(name, envs=3, seed=seed))


armies = st.dictionaries(st.sampled_from("cszrmv"), st.integers(2, 6), min_size=1).filter(lambda army: {*army} != {"v"})


@given(allies=armies, enemies=armies, health=st.integers(10, 200), seed=seeds)
def test_any_army_keeps_the_contract(allies, enemies, health, seed):
    sides = "_vs_".join("".join(f"{count}{letter}" for letter, count in army.items()) for army in (allies, enemies))
    check_episodes(make_task(f"battle-{sides}-h{health}", seed=seed))


@pytest.mark.parametrize("name", [*TASKS.entries, *CUSTOM])
def test_the_listed_sizes_are_the_real_ones(name):
    spec, sizes = make_task(name).spec, TASKS[name].sizes
    assert tuple(getattr(spec, field) for field in sizes._fields) == sizes
    assert spec.decoys is None or spec.decoys.shape[1] == spec.obs_size
    assert spec.has_win or "from {:.0f} to {:.0f} ".format(*spec.return_bounds) in TASKS[name].win


@every_task
def test_a_slot_plays_the_same_episodes_in_any_batch_and_others_with_another_seed(name):
    whole, part, other = maker(name)(6, 1), maker(name)(2, 1, first_slot=4), maker(name)(6, 2)
    seeds_differ = not torch.equal(other.now.state, whole.now.state)
    for _ in range(min(whole.spec.horizon + 5, 100)):
        actions = random_legal(whole.now)
        for everyone, some in zip(whole.step(actions), part.step(actions[4:]), strict=True):
            assert torch.equal(everyone[4:], some)
        if not seeds_differ:  # the junctions start empty
            seeds_differ = not torch.equal(other.step(actions).state, whole.now.state)
    assert seeds_differ


@every_task
def test_a_restored_task_goes_on_as_the_saved_one(name):
    saved, restored = maker(name)(3, 1), maker(name)(3, 1)
    for _ in range(33):
        saved.advance(random_legal(saved.now))
    restored.restore(saved.tensors())
    for _ in range(20):
        actions = random_legal(saved.now)
        assert all(map(torch.equal, saved.step(actions), restored.step(actions), strict=True))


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
