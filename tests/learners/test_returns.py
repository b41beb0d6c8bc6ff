import pytest
import torch

from marlrobust_bench.learners.moments import RunningMoments
from marlrobust_bench.learners.returns import clipped_policy_loss, lambda_returns, standardised

REWARD, NEXT_VALUE = torch.tensor([1.0, 2.0, 4.0]), torch.tensor([10.0, 20.0, 40.0])
NEVER, MIDDLE = torch.tensor([False] * 3), torch.tensor([False, True, False])


@pytest.mark.parametrize(
    ("terminal", "last", "trace", "expected"),
    [
        (NEVER, NEVER, 0, [1 + 5, 2 + 10, 4 + 20]),
        (NEVER, NEVER, 1, [1 + 7, 2 + 12, 4 + 20]),
        (NEVER, NEVER, 0.5, [1 + (10 + 13) / 4, 2 + (20 + 24) / 4, 24]),
        (MIDDLE, MIDDLE, 1, [1 + 1, 2, 24]),  # terminated: nothing follows
        (NEVER, MIDDLE, 1, [1 + 6, 2 + 10, 24]),  # truncated: its own last value, not the next episode
    ],
)
def test_lambda_returns_by_hand(terminal, last, trace, expected):
    assert lambda_returns(REWARD, NEXT_VALUE, terminal, last, 0.5, trace).tolist() == expected


def test_the_policy_loss_caps_gains_keeps_penalties_and_skips_the_absent():
    ratio, advantage = torch.tensor([1.5, 1.5, 0.5, torch.inf]), torch.tensor([2.0, -1.0, -2.0, 5.0])
    loss = clipped_policy_loss(ratio.log(), advantage, torch.tensor([True, True, True, False]), clip=0.2)
    assert loss.item() == pytest.approx(-(2.4 - 1.5 - 1.6) / 3)


def test_statistics_skip_the_absent():
    values, present = torch.tensor([1.0, 5.0, 900.0]), torch.tensor([True, True, False])
    assert standardised(values, present)[:2].tolist() == pytest.approx([-1, 1])
    moments = RunningMoments()
    moments.observe(values, present)
    assert (moments.mean.item(), moments.deviation.item()) == pytest.approx((3, 2), rel=1e-3)
