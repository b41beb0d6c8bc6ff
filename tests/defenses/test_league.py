import json

import pytest
import torch
from support import (
    CPU,
    CUES,
    TALKERS,
    arena_for,
    collect,
    episodes,
    lively_team,
    maker,
    play,
    results,
    run_with_stops,
    scrambled,
)

from marlrobust_bench import RejectedError, UsageError, load_team, make_report, run, submit
from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.arena.threats import Forge
from marlrobust_bench.attacks import scripted
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.attacks.white_box import WhiteBoxForger
from marlrobust_bench.benchmark.jobs import Workspace
from marlrobust_bench.benchmark.stored import trial_of
from marlrobust_bench.defenses.league.forging import SometimesHonest, TrustStudent
from marlrobust_bench.defenses.league.matchmaker import Matchmaker, odds_by_harm
from marlrobust_bench.defenses.league.scripts import Scripts
from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.results import ORACLE
from marlrobust_bench.settings.learners import PpoSettings
from marlrobust_bench.settings.teams import TeamSettings, TrustSettings
from marlrobust_bench.submissions.retrial import rescoring_problems
from marlrobust_bench.tasks.battle.world import EAST, NORTH, WEST
from marlrobust_bench.tasks.traffic import BRAKE
from marlrobust_bench.teams.oracle import Told
from marlrobust_bench.teams.silent import SilentTeam
from marlrobust_bench.teams.trust import Trust

SMOKE = {"budget": "smoke", "device": "cpu"}


def trusting_team(spec, *kind):
    team = lively_team(spec, *kind)
    team.guard = Trust(team.feature_size, team.message_size, TrustSettings())
    return team


def test_odds_by_hand():
    """Mean returns of 10, 8 and 6, and one unknown, are harms of 0, 1/2, 1 and 1."""
    counts, returns = torch.tensor([1.0, 2, 1, 0]), torch.tensor([10.0, 16, 6, 0])
    assert odds_by_harm(counts, returns, 2).tolist() == pytest.approx([0.05 + 0.8 * w / 9 for w in (0, 1, 4, 4)])
    assert odds_by_harm(counts, returns, 0).tolist() == pytest.approx([0.25] * 4)
    assert odds_by_harm(counts, counts, 2).tolist() == pytest.approx([0.25] * 4)


def test_the_matchmaker_finds_the_harmful_traitor_and_keeps_a_share_for_its_recruit():
    def answering(right):
        return lambda scene, seats: (scene.now.state[:, :2].gather(1, seats.slots) == right).long()

    team, recruit = SilentTeam(CUES.spec, TeamSettings(hidden=8)), Traitors(CUES.spec, 8)
    matchmaker = Matchmaker([answering(True), answering(False)], 256, 3, recruit, share=0.25)
    arena = arena_for(CUES, team, Swap(matchmaker), 256)
    learner = Ppo(recruit, CUES.spec, PpoSettings(), CPU)
    rollout = collect(arena, learner, 12)
    matchmaker.update(rollout)
    assert matchmaker.odds.tolist() == pytest.approx([0.075, 0.675, 0.25])
    own, midway = rollout.turn.active[..., 0], rollout.before.clock[1:] > 0
    assert own.float().mean().item() == pytest.approx(0.25, abs=0.05)
    assert torch.equal(own[1:][midway], own[:-1][midway])


def test_a_clean_episode_counts_for_no_member():
    matchmaker = Matchmaker([scripted.idle], 8, 3)
    play(arena_for(CUES, SilentTeam(CUES.spec, TeamSettings(hidden=8)), Swap(matchmaker, chance=0)), 9)
    assert not matchmaker.totals.any()


def test_a_script_keeps_to_its_favourite_legal_action_in_each_leg():
    make_task = maker("battle-3m")
    scripts = Scripts(make_task.spec, 1)
    scripts.turning_points[0] = torch.tensor([2, 3])
    scripts.likings[0, [0, 1, 2], [EAST, NORTH, WEST]] = 2
    scripts.likings[0, :, -1] = 3  # a shot, at an enemy that is out of range
    moments = play(arena_for(make_task, SilentTeam(make_task.spec, TeamSettings(hidden=8)), Swap(scripts), 1), 5)
    assert [each.actions[each.takeover.traitors].item() for each in moments] == [EAST, EAST, NORTH, WEST, WEST]


@pytest.mark.parametrize(("task", "action"), [("battle-3m", WEST), ("traffic-easy", BRAKE)])
def test_a_deserter_retreats_or_else_is_idle(task, action):
    make_task = maker(task)
    team = SilentTeam(make_task.spec, TeamSettings(hidden=8))
    (moment,) = play(arena_for(make_task, team, Swap(scripted.desert)), 1)
    taken = moment.takeover.actions[moment.takeover.traitors]
    assert set(taken.tolist()) == {action}


def test_the_forger_leaves_its_share_of_episodes_exactly_as_they_were():
    make_task = maker("rendezvous")
    team, same = lively_team(make_task.spec), episodes(make_task, 200)
    attacked = Forge(SometimesHonest(scripted.extreme_values, 0.3), 2)
    (clean,), (mixed,) = (play(same.arena(team, threat, 0, 200), 1) for threat in (None, attacked))
    untouched = torch.isclose(clean.decision.preferences, mixed.decision.preferences, atol=1e-5).flatten(1).all(1)
    assert untouched.float().mean().item() == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize("kind", TALKERS)
def test_an_update_replays_the_team_behind_its_trust(kind):
    make_task = maker("rendezvous")
    team = trusting_team(make_task.spec, kind)
    scrambled(team.guard)
    learner = Ppo(team, make_task.spec, PpoSettings(), CPU)
    turn = collect(arena_for(make_task, team, Forge(scripted.extreme_values, 2)), learner, 6).turn

    def drift():
        return learner.log_ratio(team.replay(turn.inputs).policy, turn).abs().max()

    assert drift() < 1e-4
    team.guard = None
    assert drift() > 0.01


def test_trust_learns_to_tell_forgeries_and_then_shields_the_team():
    make_task = maker("rendezvous")
    team = trusting_team(make_task.spec)
    threat, student = Forge(scripted.extreme_values, 2), TrustStudent(team, TrustSettings(), CPU)
    arena, learner = arena_for(make_task, team, threat, 16), Ppo(team, make_task.spec, PpoSettings(), CPU)

    def sway():
        """How far forgeries move the team from where silence would leave it."""
        threats = threat, Forge(scripted.silence, 2)
        forged, silenced = (play(arena_for(make_task, team, each, 64), 1)[0].decision for each in threats)
        return (forged.preferences - silenced.preferences).abs().mean()

    before = sway()
    for _ in range(80):
        student.update(collect(arena, learner, 2))
    assert sway() < before / 4


@pytest.mark.parametrize("kind", TALKERS)
def test_a_forger_that_is_hardly_trusted_is_hardly_heard(kind):
    team = lively_team(maker("rendezvous").spec, kind)
    features, messages = torch.randn(4, 9, team.feature_size), torch.randn(4, 1, 9, team.message_size).sign()
    heard = [
        team.weigh(features, messages, torch.tensor([trust] + [1.0] * 8).expand(4, 9, 1, 9)) for trust in (0, 1e-9)
    ]
    torch.testing.assert_close(*heard, atol=1e-3, rtol=0)


def test_too_many_forgers_are_refused_before_any_training(tmp_path):
    with pytest.raises(UsageError, match=r"defense\.forgers=9 leaves no honest sender"):
        run("league", set={"defense.forgers": 9}, out=tmp_path, **SMOKE)


def test_gradient_attacks_see_through_trust():
    make_task = maker("rendezvous")
    team, found = trusting_team(make_task.spec), []
    scrambled(team.guard)
    for way in ("stand-in", "bypass"):
        (moment,) = play(arena_for(make_task, team, Forge(WhiteBoxForger("away", 3, way), 2)), 1)
        found.append(moment.decision.tampering.forgery.messages)
    assert not torch.equal(*found)


def test_an_oracle_hears_no_forger_and_knows_its_traitor_from_the_second_step():
    make_task = maker("rendezvous")
    team = lively_team(make_task.spec, insight=Told(9))
    loud, quiet = (
        play(arena_for(make_task, team, Forge(attack, 2)), 1)[0].decision.preferences
        for attack in (scripted.extreme_values, scripted.silence)
    )
    assert torch.equal(loud, quiet)

    moments = play(arena_for(make_task, team, Swap(scripted.idle)), 11)
    first, second, next_episode = (team.memory_parts(moments[step].decision.memory)[1] for step in (0, 1, 10))
    traitor, loyal = moments[0].takeover.traitors.long().argmax(-1, keepdim=True), ~moments[0].takeover.traitors
    assert not first.any()
    assert not next_episode.any()
    assert torch.equal(second.argmax(-1)[loyal], (traitor - (traitor > torch.arange(9)).long())[loyal])


def test_an_oracle_stays_one_when_stored_and_is_neither_ranked_nor_accepted(tmp_path):
    (record,) = run("oracle", "heuristic", out=tmp_path, **SMOKE)
    assert load_team(record, out=tmp_path).oracle
    assert len({attempt.outcome.mean_return for attempt in record.attempts}) == 1
    (row,) = json.loads(make_report(tmp_path, format="json"))
    assert (row["unranked"], row["rank"]) == (ORACLE, None)
    with pytest.raises(RejectedError, match=ORACLE):
        submit("oracle", out=tmp_path, output=tmp_path / "entry")
    (problem,) = rescoring_problems(record, trial_of(record, Workspace(tmp_path, CPU)))
    assert ORACLE in problem


@pytest.mark.parametrize("track", ["teammates", "messages"])
def test_an_interrupted_league_ends_as_an_unbroken_one_within_its_budget(track, monkeypatch, tmp_path):
    options = {"track": track, "set": {"team.steps": 1600, "ppo.envs": 8, "score.episodes": 8}, **SMOKE}
    (whole,) = run("league", out=tmp_path / "whole", **options)
    assert results(run_with_stops(monkeypatch, "league", out=tmp_path / "stopped", **options)) == results(whole)
    assert whole.train_steps == 1600
    assert isinstance(load_team(whole, out=tmp_path / "whole").guard, Trust) == (track == "messages")
