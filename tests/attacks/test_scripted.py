import pytest
import torch
from support import arena_for, lively_team, maker, play

from marlrobust_bench.arena.pairs import to_pairs
from marlrobust_bench.arena.threats import Cut, Forge
from marlrobust_bench.attacks import scripted


def forged_and_honest(attack):
    make_task = maker("rendezvous")
    decisions = [
        moment.decision for moment in play(arena_for(make_task, lively_team(make_task.spec), Forge(attack, 1), 64), 4)
    ]
    honest = [
        decision.speech.messages[torch.arange(64), decision.tampering.forgery.senders[:, 0]] for decision in decisions
    ]
    return torch.stack([decision.tampering.forgery.messages[:, :, 0] for decision in decisions]), torch.stack(honest)[
        :, :, None
    ]


def test_noise_fills_the_range_and_extremes_sit_at_its_ends():
    noise, extremes = forged_and_honest(scripted.uniform_noise)[0], forged_and_honest(scripted.extreme_values)[0]
    assert (noise.mean().item(), noise.var().item()) == pytest.approx((0, 1 / 3), abs=0.02)
    assert extremes.unique().tolist() == [-1, 1]
    assert abs(extremes.mean()) < 0.04


def test_flip_negates_and_replay_repeats_the_first_message():
    forged, honest = forged_and_honest(scripted.sign_flip)
    assert (forged == -honest).all()
    forged, honest = forged_and_honest(scripted.replay_old)
    assert (forged == honest[0]).all()
    assert (honest[1:] != honest[0]).any()


def test_busiest_first_cuts_the_pairs_that_have_sent_most():
    make_task, sent = maker("rendezvous"), 0
    for moment in play(arena_for(make_task, lively_team(make_task.spec), Cut(scripted.busiest_first, 0.25)), 6):
        gates, cut = moment.decision.speech.gates.float(), to_pairs(moment.decision.tampering.cut)
        sent = sent + to_pairs(gates + gates.mT)
        assert (sent.where(cut, torch.inf).amin(1) >= sent.where(~cut, 0).amax(1)).all()
        assert (sent.amax(1) > sent.amin(1)).any()
