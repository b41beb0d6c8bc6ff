import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import lively_team, maker

from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.teams.channel import Forgery, Speech, Tampering, deliver, live_links
from marlrobust_bench.teams.t2mac import T2macTeam, fuse, link_values, uncertainty


def weights(evidence):
    evidence = torch.as_tensor(evidence, dtype=torch.float64)
    return (evidence / evidence.shape[-1]).log1p()


def fused_evidence(own, received):
    fused = fuse(weights(own), weights(received), torch.ones(1, len(received)))[0]
    return fused.expm1() * len(own), uncertainty(fused)


def dempster(first, second):
    """The paper's combination of two opinions, step by step."""
    actions = len(first)
    (b1, u1), (b2, u2) = ((e / (e.sum() + actions), actions / (e.sum() + actions)) for e in (first, second))
    agreement = 1 - (torch.outer(b1, b2).sum() - (b1 * b2).sum())
    return actions * ((b1 * b2 + b1 * u2 + b2 * u1) / agreement) / (u1 * u2 / agreement)


@pytest.mark.parametrize(
    ("other", "evidence", "doubt"), [([0, 2], [2, 2], 1 / 3), ([2, 0], [6, 0], 1 / 4), ([0, 0], [2, 0], 1 / 2)]
)
def test_fusion_by_hand(other, evidence, doubt):
    fused, u = fused_evidence([2, 0], [other])
    assert (fused.tolist(), u.item()) == (pytest.approx(evidence), pytest.approx(doubt))


@given(st.lists(st.lists(st.floats(0, 20), min_size=3, max_size=3), min_size=2, max_size=5))
def test_adding_weights_is_dempsters_rule_in_any_order(sources):
    folded = torch.zeros(3, dtype=torch.float64)
    for source in reversed(sources):
        folded = dempster(folded, torch.tensor(source, dtype=torch.float64))
    torch.testing.assert_close(fused_evidence(sources[0], sources[1:])[0], folded)


def test_an_empty_message_is_labelled_closed_and_a_confident_one_open():
    reachable = torch.tensor([True, True, False])
    values = link_values(weights([0, 0]), weights([[0, 0], [6, 0], [9, 9]]), reachable)
    assert values.tolist() == pytest.approx([0, 1 - 2 / 8, 0])  # the cut link is no part of the full set
    team = T2macTeam(maker("rendezvous").spec, TeamSettings(gate_threshold=0.1))
    assert team.gate_labels(values, reachable).tolist() == [False, True, False]


def test_the_quantile_counts_reachable_links_only():
    team = T2macTeam(maker("rendezvous").spec, TeamSettings(gate_quantile=0.3))
    values = torch.arange(22.0)
    assert team.gate_labels(values, values >= 11)[11:].tolist() == [False] * 3 + [True] * 8


def test_gates_are_open_during_the_warm_up_and_close_after_it():
    spec = maker("rendezvous").spec
    team, features = lively_team(spec), torch.randn(20, 9, 8)
    assert 0.1 < team.speak(features).gates.float().mean() < 0.9
    team.schedule(0.1)
    assert team.speak(features).gates.all()


def test_the_selector_learns_its_labels_and_moves_nothing_else():
    team, features, alive = lively_team(maker("rendezvous").spec), torch.randn(1, 2, 9, 8), torch.ones(1, 2, 9).bool()
    optimiser, losses = torch.optim.Adam(team.parameters(), 0.02), []
    for _ in range(200):
        optimiser.zero_grad()
        losses.append(team.selector_loss(features, deliver(team.speak(features), alive, Tampering())))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.3 < losses[0]
    assert {name.split(".")[0] for name, weight in team.named_parameters() if weight.grad is not None} == {"selector"}


@pytest.mark.parametrize("closed_by", ["gate", "cut", "absence", None])
def test_nothing_crosses_a_closed_link(closed_by):
    """Agent 0's observation changes; agent 1 may notice only over an open link."""
    team, link = lively_team(maker("rendezvous").spec), torch.zeros(1, 9, 9, dtype=torch.bool)
    link[0, 1, 0] = True
    alive = torch.arange(9)[None] >= (closed_by == "absence")

    def preferences_of_agent_1(obs):
        features, _ = team.encode(obs, torch.zeros(1, 9, 8))
        speech = Speech(team.message(features), ~link if closed_by == "gate" else torch.ones_like(link))
        return team.decide(
            features, deliver(speech, alive, Tampering(cut=link if closed_by == "cut" else None))
        ).preferences[0, 1]

    obs = torch.randn(1, 9, 6)
    changed = obs + 3 * (torch.arange(9) == 0)[:, None]
    assert torch.equal(preferences_of_agent_1(obs), preferences_of_agent_1(changed)) == (closed_by is not None)


def test_a_sender_never_reads_another_agents_observation():
    team, obs, alive = lively_team(maker("rendezvous").spec), torch.randn(1, 9, 6), torch.ones(1, 9, dtype=torch.bool)
    changed = obs + 3 * (torch.arange(9) != 0)[:, None]
    first, second = (team.step(view, alive, torch.zeros(1, 9, 8)).speech for view in (obs, changed))
    assert torch.equal(first.messages[:, 0], second.messages[:, 0])
    assert torch.equal(first.gates[..., 0], second.gates[..., 0])


def test_forging_the_honest_message_changes_nothing():
    team, features, alive = lively_team(maker("rendezvous").spec), torch.randn(3, 9, 8), torch.ones(3, 9).bool()
    speech = team.speak(features)
    same = Forgery(
        torch.tensor([[2, 5]] * 3), speech.messages[:, None, [2, 5]].expand(-1, 9, -1, -1), speech.gates[..., [2, 5]]
    )
    clean, forged = (deliver(speech, alive, tampering) for tampering in (Tampering(), Tampering(same)))
    assert torch.equal(forged.open, speech.gates & live_links(alive))
    torch.testing.assert_close(*(team.decide(features, inbox).preferences for inbox in (forged, clean)))
