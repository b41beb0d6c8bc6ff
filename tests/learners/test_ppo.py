import pytest
import torch
from support import CPU, CUES, PPO_ATTACKERS, THREATS, arena_for, collect, episodes, lively_team, maker, scrambled

from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.settings.learners import PpoSettings
from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.teams.i2c import I2cTeam
from marlrobust_bench.teams.silent import SilentTeam
from marlrobust_bench.teams.t2mac import T2macTeam
from marlrobust_bench.teams.tarmac import TarmacTeam

LEARNERS = [(threat, "team") for threat in THREATS] + [(threat, "attacker") for threat in (*PPO_ATTACKERS, "masker")]


def rollout_of(make_task, threat_name="clean", who="team", length=24, kind=T2macTeam, **settings):
    """A chunk that starts in mid-episode and crosses an episode's end."""
    team, threat = lively_team(make_task.spec, kind), THREATS[threat_name](make_task.spec)
    learner = Ppo(team if who == "team" else threat.attack, make_task.spec, PpoSettings(**settings), CPU)
    scrambled(learner.critic)
    arena = arena_for(make_task, team, threat)
    collect(arena, learner, 3)
    return learner, collect(arena, learner, length)


@pytest.mark.parametrize("task", ["rendezvous", "traffic-easy", "battle-3m"])
@pytest.mark.parametrize(("threat", "who"), LEARNERS)
def test_the_ratio_is_one_before_the_first_update_and_not_after(task, threat, who):
    learner, rollout = rollout_of(maker(task), threat, who, length=max(24, maker(task).spec.horizon))
    assert rollout.after.finished[:-1].any()

    def drift():
        policy = learner.player.replay(rollout.turn.inputs).policy
        return learner.log_ratio(policy, rollout.turn)[rollout.turn.active].abs().max()

    assert drift() < 1e-4
    learner.update(rollout)
    assert drift() > 1e-3


@pytest.mark.parametrize("kind", [I2cTeam, TarmacTeam])
@pytest.mark.parametrize("threat", ["clean", "lie", "pgd", "observation", "ablation", "masker", "traitors"])
def test_the_ratio_is_one_for_every_kind_of_message(kind, threat):
    learner, rollout = rollout_of(maker("traffic-easy"), threat, kind=kind)
    policy = learner.player.replay(rollout.turn.inputs).policy
    assert learner.log_ratio(policy, rollout.turn)[rollout.turn.active].abs().max() < 1e-4


def targets(learner, rollout):
    return learner.batch(rollout).target * learner.critic.returns.deviation + learner.critic.returns.mean


def test_truncation_bootstraps_from_the_last_real_observation():
    learner, rollout = rollout_of(maker("traffic-easy"), discount=0.5)
    after = rollout.after
    final_value = learner.critic(after.final_state, after.final_obs, None).detach()
    cut_off = after.truncated[..., None] & rollout.before.alive & ~after.departed
    assert cut_off.sum() > 10
    assert not torch.allclose(final_value[cut_off], learner.critic(after.state, after.obs, None)[cut_off])
    torch.testing.assert_close(targets(learner, rollout)[cut_off], (after.agent_reward + 0.5 * final_value)[cut_off])


@pytest.mark.parametrize("task", ["rendezvous", "traffic-easy"])
@pytest.mark.parametrize(("threat", "who", "sign"), [("clean", "team", 1), ("lie", "attacker", -1)])
def test_nothing_follows_an_episodes_end_or_a_cars_departure(task, threat, who, sign):
    learner, rollout = rollout_of(maker(task), threat, who)
    ended = rollout.after.terminated[..., None] | rollout.after.departed
    assert ended.any()
    torch.testing.assert_close(targets(learner, rollout)[ended], sign * rollout.after.agent_reward[ended])


def test_absent_agents_stay_out_of_the_loss():
    learner, rollout = rollout_of(maker("traffic-easy"), "uniform")
    batch, absent = learner.batch(rollout), ~rollout.before.alive
    assert 0.1 < absent.float().mean() < 0.9
    loss = learner.loss(batch)
    for field in (batch.turn.inputs.obs, batch.obs, batch.advantage, batch.target, batch.turn.log_prob):
        field[absent] += 7
    batch.turn.action[absent] ^= 1
    assert learner.loss(batch) == loss
    batch.turn.action[~absent] ^= 1
    assert learner.loss(batch) != loss


def test_illegal_actions_get_no_gradient():
    team = lively_team(CUES.spec, SilentTeam)
    learner = Ppo(team, CUES.spec, PpoSettings(), CPU)
    learner.loss(learner.batch(collect(arena_for(CUES, team), learner, 10))).backward()
    assert team.head.weight.grad.any(1).tolist() == [True, True, False]


def test_a_recurrent_team_learns_to_remember_a_cue():
    team, settings = SilentTeam(CUES.spec, TeamSettings(hidden=16)), PpoSettings(envs=32, length=8)
    assert episodes(CUES).score(team).mean_return < 2.2
    Trainer(CUES, seed=0).train(Ppo(team, CUES.spec, settings, CPU), team, None, 12_000, (0, 1))
    tallies = episodes(CUES).play(team)
    assert torch.equal(tallies["return"], 1 + 3 * tallies["won"])
