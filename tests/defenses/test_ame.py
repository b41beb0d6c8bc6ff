from itertools import combinations, product

import pytest
import torch
from support import TALKERS, arena_for, episodes, lively_team, maker, play

from marlrobust_bench import UsageError
from marlrobust_bench.arena.threats import Cut, Deceive, Forge
from marlrobust_bench.attacks.scripted import extreme_values, noisy_observations, random_cuts
from marlrobust_bench.defenses.ame import Ablation
from marlrobust_bench.settings.teams import EnsembleSettings, TeamSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.channel import Inbox, live_links
from marlrobust_bench.teams.ensemble import Ensemble, subset_size
from marlrobust_bench.teams.guard import Guarding, Verdict
from marlrobust_bench.teams.i2c import I2cTeam
from marlrobust_bench.teams.t2mac import T2macTeam
from marlrobust_bench.teams.tarmac import TarmacTeam


def voting_team(kind=T2macTeam, **settings):
    team = lively_team(maker("rendezvous").spec, kind)
    team.guard = Ensemble(9, EnsembleSettings(**{"forgers": 2} | settings))
    return team


def test_nine_agents_and_two_forgers_make_28_pairs_certified_from_14_votes():
    ensemble = Ensemble(9, EnsembleSettings(forgers=2))
    assert ensemble.subsets.shape == (9, 28, 9)
    assert ensemble.subsets.sum(1).tolist() == (7 - 7 * torch.eye(9)).tolist()
    # In environment v, v subsets vote for one action and the others scatter.
    votes, links = torch.arange(29)[:, None, None], live_links(torch.ones(29, 9, dtype=torch.bool))
    preferences = torch.eye(29)[(1 + torch.arange(28)) * (torch.arange(28) >= votes)].expand(29, 9, 28, 29)
    verdict = ensemble(lambda *_: Verdict(preferences), None, Inbox(None, links, links), Guarding(), soft=False)
    assert verdict.certified[:, 0].tolist() == [False] * 14 + [True] * 15


@pytest.mark.parametrize(("agents", "sizes"), {5: [1], 7: [2, 1], 8: [3, 1, 1], 9: [3, 2, 1], 10: [4, 2, 1]}.items())
def test_the_default_subset_is_the_largest_with_a_clean_majority(agents, sizes):
    assert [subset_size(agents, EnsembleSettings(forgers=c + 1)) for c in range(len(sizes))] == sizes
    with pytest.raises(UsageError, match="most messages to be honest"):
        subset_size(agents, EnsembleSettings(forgers=agents // 2))


@pytest.mark.parametrize("samples", [None, 6])
def test_no_forgery_moves_a_certified_step_outside_the_clean_subsets_actions(samples):
    """Each sender in turn tries a grid of messages, and silence. The clean subsets are worked out without the guard."""
    agents, cases = 7, 12
    spec = TaskSpec(agents=agents, obs_size=1, state_size=1, actions=4, horizon=1)
    team, features = T2macTeam(spec, TeamSettings(hidden=4, message_size=2)), torch.randn(cases, agents, 4)
    torch.nn.init.normal_(team.reader.weight, std=2)
    team.guard, links = (
        Ensemble(agents, EnsembleSettings(samples=samples)),
        live_links(torch.ones(cases, agents, dtype=torch.bool)),
    )
    honest, legal = 2 * torch.rand(cases, 1, agents, 2) - 1, (torch.arange(4) > 0).expand(cases, agents, 4)
    broken = {True: 0, False: 0}
    certified_steps = 0
    for forger in range(agents):
        backed = torch.zeros(cases, agents, 4, dtype=torch.bool)
        for pair in combinations(set(range(agents)) - {forger}, 2):
            heard = links & torch.isin(torch.arange(agents), torch.tensor(pair))
            action = team.decide(features, Inbox(honest, heard, links)).preferences[..., 1:].argmax(-1) + 1
            backed |= (action[..., None] == torch.arange(4)) & (heard.sum(-1, keepdim=True) == 2)
        is_forger = torch.arange(agents) == forger
        for *said, speaks in product([-50.0, -1, 0, 1, 50], [-50.0, -1, 0, 1, 50], [True, False]):
            inbox = Inbox(honest.where(~is_forger[:, None], torch.tensor(said)), links & (~is_forger | speaks), links)
            verdict = team.decide(features, inbox, Guarding(legal, torch.rand(cases, 15)))
            action = verdict.preferences.where(legal, -9).argmax(-1, keepdim=True)
            outside, certified = ~backed.gather(-1, action)[..., 0], verdict.certified
            certified_steps += certified.sum()
            for kind in broken:
                broken[kind] += (outside & (certified == kind)).sum()
    assert certified_steps > 10_000
    assert broken[True] == 0 < broken[False]


@pytest.mark.parametrize("kind", TALKERS)
def test_a_subset_of_every_message_is_the_base_policy(kind):
    team = voting_team(kind, subset=8)
    voted = play(arena_for(maker("rendezvous"), team), 10)
    team.guard = None
    assert all(
        torch.equal(a.actions, b.actions)
        for a, b in zip(voted, play(arena_for(maker("rendezvous"), team), 10), strict=True)
    )


def test_training_hears_exactly_k_slots_and_each_equally_often():
    moments = play(arena_for(maker("rendezvous"), voting_team(), Ablation(2), envs=500), 4)
    heard = torch.cat([moment.decision.inbox.reachable for moment in moments])
    assert (heard.sum(-1) == 2).all()
    torch.testing.assert_close(heard.float().mean(0), (1 - torch.eye(9)) / 4, atol=0.04, rtol=0)
    assert moments[0].decision.verdict.certified is None


def test_a_partial_vote_draws_distinct_subsets_uniformly():
    ensemble, seen = Ensemble(9, EnsembleSettings(forgers=2, samples=5)), []

    def weigh(messages, links):
        seen.append(links)
        return Verdict(links)

    links = live_links(torch.ones(2000, 9, dtype=torch.bool))
    verdict = ensemble(weigh, None, Inbox(None, links, links), Guarding(lots=torch.rand(2000, 28)), soft=False)
    names = (seen[0][:, 0] @ 2.0 ** torch.arange(9)).long()
    assert (names.sort().values.diff() > 0).all()
    assert (names.unique(return_counts=True)[1] / 2000).tolist() == pytest.approx([5 / 28] * 28, abs=0.035)
    assert verdict.preferences.round().sum(-1).unique().tolist() == [5]
    with pytest.raises(UsageError, match="draws lots"):
        ensemble(weigh, None, Inbox(None, links, links), Guarding(), soft=False)


@pytest.mark.parametrize(
    ("kind", "threat", "claimed"),
    [
        (T2macTeam, None, True),
        (I2cTeam, Forge(extreme_values, 2), True),
        (T2macTeam, Forge(extreme_values, 3), False),
        (T2macTeam, Cut(random_cuts, 0.25), False),
        (T2macTeam, Deceive(noisy_observations, 0.1), False),
        (TarmacTeam, None, False),
    ],
)
def test_no_certificate_is_claimed_where_its_assumptions_fail(kind, threat, claimed):
    certified = episodes(maker("rendezvous"), 20).score(voting_team(kind), threat).certified
    assert 0 < certified < 1 if claimed else certified is None


def test_a_team_that_draws_lots_meets_the_same_forgers_as_one_that_does_not():
    def forgers(team):
        moments = play(arena_for(maker("rendezvous"), team, Forge(extreme_values, 2)), 12)
        return torch.stack([moment.decision.tampering.forgery.senders for moment in moments])

    assert torch.equal(forgers(voting_team(samples=5)), forgers(voting_team()))
