import pytest
import torch
from support import CPU

from marlrobust_bench.compute.random import RandomStream, seeded_weights


def test_uniform_numbers_are_flat_and_unrelated_across_slots_and_draws():
    numbers = RandomStream(0, 2000, CPU).uniform(100)
    assert 0 < numbers.min() < numbers.max() < 1
    assert torch.histc(numbers, 10, 0, 1).tolist() == pytest.approx([20_000] * 10, rel=0.03)
    for first, second in ((numbers[1:], numbers[:-1]), (numbers[:, 1:], numbers[:, :-1])):
        assert abs(torch.corrcoef(torch.stack([first.flatten(), second.flatten()]))[0, 1]) < 0.01


def test_normal_numbers_are_standard():
    numbers = RandomStream(0, 2000, CPU).normal(100)
    assert (numbers.mean().item(), numbers.std().item()) == pytest.approx((0, 1), abs=0.01)


def test_a_slot_draws_the_same_in_any_batch_and_differently_with_another_seed():
    whole = RandomStream(3, 10, CPU).uniform(5)
    assert torch.equal(whole[6:], RandomStream(3, 4, CPU, first_slot=6).uniform(5))
    assert not torch.equal(whole, RandomStream(4, 10, CPU).uniform(5))


def test_a_draw_is_not_overwritten_by_the_next():
    stream = RandomStream(0, 2, CPU)
    assert not torch.equal(stream.uniform(3), stream.uniform(3))


def test_seeding_weights_leaves_the_callers_generator_alone():
    before = torch.get_rng_state()
    with seeded_weights(5):
        torch.rand(3)
    assert torch.equal(before, torch.get_rng_state())
