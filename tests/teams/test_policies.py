import pytest
import torch
from support import CPU

from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.teams.policies import Bernoulli, Categorical, Gaussian


def test_an_illegal_action_is_never_chosen_and_takes_no_probability():
    preferences, legal = torch.tensor([1.0, 3.0, 50.0]).log().expand(8000, 1, 3), torch.tensor([True, True, False])
    policy, random = Categorical(preferences, legal), RandomStream(0, 8000, CPU)

    def shares(actions):
        return (actions.flatten().bincount(minlength=3) / 8000).tolist()

    assert shares(policy.greedy()) == [0, 1, 0]
    for actions, first in ((policy.sample(random), 0.25), (policy.explore(torch.tensor(0.2), random), 0.1)):
        assert shares(actions) == [pytest.approx(first, abs=0.02), pytest.approx(1 - first, abs=0.02), 0]
    expected = torch.distributions.Categorical(torch.tensor([0.25, 0.75]))
    torch.testing.assert_close(policy.entropy()[0, 0], expected.entropy())
    torch.testing.assert_close(policy.log_prob(policy.greedy())[0, 0].exp().item(), 0.75)


def test_the_gaussian_matches_torchs():
    mean, log_deviation = torch.randn(4000, 2, 3), torch.tensor(-0.5)
    policy, expected = Gaussian(mean, log_deviation), torch.distributions.Normal(mean, log_deviation.exp())
    action = policy.sample(RandomStream(0, 4000, CPU))
    assert (action - mean).std().item() == pytest.approx(log_deviation.exp().item(), rel=0.02)
    torch.testing.assert_close(policy.log_prob(action), expected.log_prob(action))
    torch.testing.assert_close(policy.entropy(), expected.entropy())


def test_the_bernoulli_matches_torchs():
    logits = torch.tensor([-2.0, 0.5]).expand(8000, 2)
    policy, expected = Bernoulli(logits), torch.distributions.Bernoulli(logits=logits)
    action = policy.sample(RandomStream(0, 8000, CPU))
    torch.testing.assert_close(action.mean(0), expected.probs[0], atol=0.02, rtol=0)
    torch.testing.assert_close(policy.log_prob(action), expected.log_prob(action))
    torch.testing.assert_close(policy.entropy(), expected.entropy())
    assert policy.greedy()[0].tolist() == [0, 1]
