import math
from fractions import Fraction

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import MESSAGE_SIZE, arena_for, lively_team, maker, play

from marlrobust_bench.arena.threats import Cut, Forge, Proposal, within_budget
from marlrobust_bench.attacks.scripted import extreme_values, random_cuts
from marlrobust_bench.teams.channel import live_links


def shout(scene, forgers):
    return Proposal(torch.full_like(forgers.honest, 1e6)[:, None])


def moments(task, threat, steps=12, envs=16):
    torch.manual_seed(0)
    return play(arena_for(maker(task), lively_team(maker(task).spec), threat, envs), steps)


@pytest.mark.parametrize(("bound", "step"), [(None, 2.0), (0.25, 0.25)])
def test_a_forgery_is_clipped_and_only_the_forgers_messages_change(bound, step):
    for moment in moments("rendezvous", Forge(shout, 2, bound)):
        honest, heard = moment.decision.speech.messages[:, None], moment.decision.inbox.messages
        forging = torch.zeros(16, 9).scatter(1, moment.decision.tampering.forgery.senders, 1).bool()
        assert (forging.sum(1) == 2).all()
        expected = (honest + step).clamp(max=1).where(forging[:, None, :, None], honest)
        assert torch.equal(heard, expected.expand(16, 9, 9, MESSAGE_SIZE))


def test_forgers_are_uniform_fixed_for_an_episode_and_drawn_again_for_the_next():
    senders = [m.decision.tampering.forgery.senders for m in moments("rendezvous", Forge(shout, 2), envs=3000)]
    assert all(torch.equal(senders[0], later) for later in senders[1:10])
    assert (senders[0] != senders[10]).float().mean() > 0.8
    assert (senders[0].flatten().bincount() / 6000).tolist() == pytest.approx([1 / 9] * 9, abs=0.015)


def test_a_forger_opens_its_gates_but_cannot_speak_from_an_empty_slot():
    for moment in moments("traffic-easy", Forge(shout, 1)):
        forging = torch.zeros(16, 5).scatter(1, moment.decision.tampering.forgery.senders, 1).bool()
        expected = live_links(moment.before.alive) & (moment.decision.speech.gates | forging[:, None])
        assert torch.equal(moment.decision.inbox.open, expected)


def test_an_attack_that_asks_for_every_cut_gets_a_quarter_of_the_live_pairs_both_ways():
    for moment in moments("traffic-medium", Cut(lambda scene: torch.ones(16, 45), 0.25), steps=25):
        cut, live = moment.decision.tampering.cut, live_links(moment.before.alive)
        assert torch.equal(cut, cut.mT & live)
        assert torch.equal(cut.sum((1, 2)) / 2, (live.sum((1, 2)) / 2 / 4).ceil())
        assert not (moment.decision.inbox.open & cut).any()


@given(st.lists(st.tuples(st.floats(-5, 5, width=32), st.booleans()), min_size=1, max_size=40), st.integers(0, 20))
def test_the_budget_goes_to_the_highest_positive_priorities(pairs, twentieths):
    priority, live = (torch.tensor(column) for column in zip(*pairs, strict=True))
    wanted = sorted(priority[live & (priority > 0)].tolist(), reverse=True)
    cut = within_budget(priority, live, twentieths / 20)
    assert not (cut & ~live).any()
    assert (
        sorted(priority[cut].tolist(), reverse=True) == wanted[: math.ceil(Fraction(twentieths, 20) * int(live.sum()))]
    )


def test_clean_episodes_are_clean_throughout():
    played = moments("rendezvous", Cut(random_cuts, 0.25, clean_share=0.3), steps=10, envs=1000)
    attacked = torch.stack([moment.decision.tampering.cut.any((1, 2)) for moment in played])
    assert (attacked == attacked[0]).all()
    assert attacked.float().mean().item() == pytest.approx(0.7, abs=0.05)


@pytest.mark.parametrize("task", ["rendezvous", "traffic-easy"])
@pytest.mark.parametrize(
    ("threat", "is_clean"),
    [
        (Forge(extreme_values, 0), True),
        (Forge(extreme_values, 2, bound=0), True),
        (Cut(random_cuts, 0), True),
        (Cut(lambda scene: -random_cuts(scene), 0.5), True),
        (Forge(extreme_values, 1), False),
        (Cut(random_cuts, 0.1), False),
    ],
)
def test_a_zero_budget_reproduces_the_clean_episodes_exactly(task, threat, is_clean):
    pairs = zip(moments(task, None, steps=25), moments(task, threat, steps=25), strict=True)
    same = (
        torch.equal(a.decision.preferences, b.decision.preferences) and torch.equal(a.after.state, b.after.state)
        for a, b in pairs
    )
    assert all(same) == is_clean
