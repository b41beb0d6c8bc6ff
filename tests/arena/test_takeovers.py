import pytest
import torch
from support import THREATS, arena_for, episodes, lively_team, maker, play, scrambled

from marlrobust_bench.arena.takeovers import Force, Swap
from marlrobust_bench.attacks import scripted
from marlrobust_bench.attacks.partners import EarlierTeams
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.teams.policies import Categorical
from marlrobust_bench.teams.silent import SilentTeam


def played(task, threat, steps, envs=64):
    make_task = maker(task)
    return play(arena_for(make_task, lively_team(make_task.spec), threat, envs), steps)


def intended(moment):
    return Categorical(moment.decision.preferences, moment.before.legal).greedy()


def test_slots_and_members_are_drawn_uniformly_and_kept_for_the_episode():
    moments = played("spread", Swap(Traitors(maker("spread").spec, 8, members=4)), 26, envs=2400)
    first, next_episode = moments[0].takeover, moments[25].takeover
    for moment in moments[:25]:
        assert torch.equal(moment.takeover.traitors, first.traitors)
        assert torch.equal(moment.takeover.member, first.member)
    assert first.traitors.sum(1).eq(1).all()
    assert first.traitors.float().mean(0).tolist() == pytest.approx([1 / 3] * 3, abs=0.03)
    assert (first.member.bincount() / 2400).tolist() == pytest.approx([1 / 4] * 4, abs=0.03)
    assert (first.member == next_episode.member).float().mean().item() == pytest.approx(1 / 4, abs=0.03)


def test_switch_redraws_the_policy_on_its_period_but_never_the_slot():
    moments = played("spread", Swap(Traitors(maker("spread").spec, 8, members=4), period=7), 25)
    members = [moment.takeover.member for moment in moments]
    assert [step for step in range(1, 25) if not torch.equal(members[step], members[step - 1])] == [7, 14, 21]
    assert torch.equal(moments[0].takeover.traitors, moments[-1].takeover.traitors)


def test_training_can_spare_episodes_and_favour_slots():
    threat = Swap(scripted.idle, chance=0.5, odds=torch.tensor([1.0, 1, 2]))
    traitors = played("spread", threat, 1, envs=4000)[0].takeover.traitors
    assert traitors.float().mean(0).tolist() == pytest.approx([1 / 8, 1 / 8, 1 / 4], abs=0.02)


@pytest.mark.parametrize("proposal", [-1, 0, 8, 99])
def test_a_swap_replaces_only_its_traitors_and_only_with_legal_actions(proposal):
    for moment in played("battle-3m", Swap(lambda scene, seats: torch.full_like(seats.slots, proposal), 2), 30):
        traitors = moment.takeover.traitors
        assert traitors.sum(1).eq(2).all()
        assert moment.before.legal.gather(-1, moment.actions[..., None]).all()
        assert torch.equal(moment.actions[~traitors], intended(moment)[~traitors])


@pytest.mark.parametrize(("task", "action"), [("battle-3m", 1), ("traffic-easy", 1), ("spread", 0)])
def test_an_idle_teammate_stands_still(task, action):
    moments = played(task, Swap(scripted.idle), 8)
    assert torch.cat([moment.actions[moment.takeover.seized] for moment in moments]).unique().tolist() == [action]


def test_a_greedy_forcer_gets_its_budget_and_no_more():
    threat = Force(lambda scene, opening: (torch.zeros_like(opening.member), opening.worst), 3)
    seized = torch.stack([moment.takeover.seized for moment in played("spread", threat, 50)])
    assert seized.any(2).all(1).nonzero()[:, 0].tolist() == [0, 1, 2, 25, 26, 27]
    assert seized.sum() == 6 * 64


def test_a_forced_agent_takes_its_least_preferred_legal_action():
    strikes = 0
    for moment in played("battle-3m", Force(scripted.random_strikes, 4), 30):
        seized, before = moment.takeover.seized, moment.before
        worst = moment.decision.preferences.where(before.legal, torch.inf).argmin(-1)
        assert torch.equal(moment.actions, worst.where(seized, intended(moment)))
        assert seized.sum(1).max() <= 1
        assert not (seized & ~before.alive).any()
        strikes += int(seized.sum())
    assert strikes > 3 * 64


@pytest.mark.parametrize("threat", [Swap(scripted.idle, 0), Force(scripted.random_strikes, 0)])
def test_a_zero_budget_reproduces_the_clean_episodes(threat):
    scoring = episodes(maker("battle-3m"), 32)
    team = lively_team(scoring.make_task.spec)
    torch.testing.assert_close(scoring.play(team, threat), scoring.play(team), rtol=0, atol=0)


def test_each_slot_and_member_gets_the_score_of_its_own_episodes():
    scoring = episodes(maker("spread"), 60)
    team, threat = lively_team(scoring.make_task.spec), Swap(scrambled(Traitors(scoring.make_task.spec, 8, members=2)))
    outcome, tallies = scoring.score(team, threat), scoring.play(team, threat)
    points = (tallies["return"] + 60) / 0.6
    assert outcome.slot_scores == pytest.approx([points[chosen].mean().item() for chosen in tallies["traitors"]])
    assert outcome.member_scores == pytest.approx([points[tallies["member"] == m].mean().item() for m in (0, 1)])
    assert len({*outcome.slot_scores, *outcome.member_scores}) == 5
    assert outcome.spent.seized_actions == 25
    assert scoring.score(team, THREATS["random strikes"](None)).slot_scores == []


def test_a_partner_that_is_the_team_itself_changes_nothing_and_another_does():
    scoring = episodes(maker("traffic-easy"), 32)
    team, other = (lively_team(scoring.make_task.spec, SilentTeam) for _ in range(2))
    clean = scoring.play(team)["return"]
    assert torch.equal(scoring.play(team, Swap(EarlierTeams([team])))["return"], clean)
    mixed = scoring.play(team, Swap(EarlierTeams([team, other])))
    changed = mixed["return"] != clean
    assert mixed["member"][changed].unique().tolist() == [1]
