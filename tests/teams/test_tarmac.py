import math

import pytest
import torch
from support import lively_team, maker

from marlrobust_bench.teams.channel import Forgery, Tampering
from marlrobust_bench.teams.tarmac import TarmacTeam, attention


@pytest.fixture
def team():
    return lively_team(maker("rendezvous").spec, TarmacTeam)


def test_attention_by_hand_over_open_links_only():
    query, keys = torch.ones(1, 4), torch.tensor([0.0, math.log(3) / 2, 9.0])[None, :, None].expand(1, 3, 4)
    weights = attention(query, keys, torch.tensor([[[1.0, 1, 0], [0, 0, 0]]]))[0]
    assert weights[0].tolist() == [pytest.approx(0.25), pytest.approx(0.75), 0]
    assert weights[1].tolist() == [0, 0, 0]


def test_neither_the_senders_order_nor_copying_a_broadcast_changes_anything(team):
    features, messages, links = (
        torch.randn(9, 8),
        torch.rand(1, 9, team.message_size),
        (torch.rand(9, 1, 9) < 0.6).float(),
    )
    verdict, order = team.weigh(features, messages, links), torch.randperm(9)
    torch.testing.assert_close(team.weigh(features, messages[:, order], links[..., order]), verdict)
    torch.testing.assert_close(team.weigh(features, messages.expand(9, -1, -1), links), verdict)


def test_a_receivers_choice_has_a_gradient_in_an_open_senders_key_and_value(team):
    messages, links = torch.rand(1, 9, team.message_size, requires_grad=True), (torch.arange(9) < 2).float()
    team.weigh(torch.randn(9, 8), messages, links.expand(9, 1, 9)).preferences[5, 0, 0].backward()
    assert messages.grad[0, :2].all()
    assert not messages.grad[0, 2:].any()


def test_a_forged_key_or_value_is_remembered_at_the_next_step(team):
    obs, alive, gates = torch.randn(1, 9, 6), torch.ones(1, 9).bool(), torch.ones(1, 9, 1).bool()

    def one_step_later(forged):
        forgery = Forgery(torch.tensor([[0]]), forged.expand(1, 9, 1, -1), gates)
        memory = team.step(obs, alive, torch.zeros(1, 9, team.memory_size), lambda *_: Tampering(forgery)).memory
        return team.step(obs, alive, memory).preferences

    in_key = (torch.arange(team.message_size) < team.key_size).float()
    for forged in (in_key, 1 - in_key):
        assert not torch.allclose(one_step_later(forged), one_step_later(0 * forged))
