import pytest
import torch
from support import CPU, CUES, arena_for, collect, episodes, lively_team, maker, scrambled

from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.maddpg import JointCritic, Maddpg
from marlrobust_bench.learners.off_policy import Chunks
from marlrobust_bench.learners.qmix import minimax_values
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.settings.learners import MaddpgSettings, QmixSettings
from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.silent import SilentTeam


@pytest.mark.parametrize("agents", [3, 13])
def test_the_critics_slopes_are_those_of_equation_16_on_the_joint_action(agents):
    spec = TaskSpec(agents=agents, obs_size=1, state_size=6, actions=4, horizon=1)
    critic, state = scrambled(JointCritic(spec, 0, 16)).double(), torch.randn(2, 5, 6).double()
    taken, change = torch.rand(2, 2, 5, agents, 4).double()
    own = torch.eye(agents, dtype=torch.bool)[:, None, None, :].expand(-1, 2, 5, -1)
    teammates = ~own & (torch.rand(2, 5, agents) < 0.8)

    def slopes(joint):
        joint = joint.detach().requires_grad_()
        return torch.autograd.grad(critic(critic.drive(state, joint)).sum(), joint)[0]

    assumed = taken + change * own[..., None]
    worst = assumed - 0.1 * torch.nn.functional.normalize(slopes(assumed), dim=-1) * teammates[..., None]
    torch.testing.assert_close(
        critic.worst_case(critic.drive(state, assumed), teammates, 0.1), critic.drive(state, worst)
    )
    own_slopes = critic.own_slopes(critic.drive(state, taken), change, teammates, 0.1)
    torch.testing.assert_close(own_slopes, slopes(worst).diagonal(0, 0, -2).mT)
    assert critic(critic.drive(state, worst)).mean() < critic(critic.drive(state, assumed)).mean()


def test_minimax_values_by_hand():
    chosen, worst = torch.tensor([4.0, 6, 8]), torch.tensor([0.0, 2, -4])
    assert minimax_values(chosen, worst, torch.tensor([False, True, False]), 0.25).tolist() == [3, 6, 5]


def losses_and_gradients(settings, steps):
    make_task = maker("battle-3m")
    team = lively_team(make_task.spec, SilentTeam)
    learner = make_learner(team, settings, make_task)
    scrambled(learner.critic)
    learner.follow(1.0)
    turn, before, after, _ = collect(arena_for(make_task, team, envs=settings.batch), learner, 12)
    draws = learner.random.counters.clone()
    for step in steps:
        learner.minimax = step
        learner.random.counters.copy_(draws)
        loss = learner.loss(Chunks(turn, before.state, after.reward, after.terminated, after.truncated))
        yield loss.item(), torch.autograd.grad(loss, team.head.weight)[0]


@pytest.mark.parametrize("settings", [MaddpgSettings(), QmixSettings()], ids=["maddpg", "qmix"])
def test_a_vanishing_step_is_the_backbone_and_a_real_one_changes_the_actors_gradient(settings):
    plain, vanishing, real = losses_and_gradients(settings, [0, 1e-12, 0.3])
    torch.testing.assert_close(vanishing, plain)
    assert real[0] != pytest.approx(plain[0], rel=1e-3)
    assert not torch.allclose(real[1], plain[1], rtol=1e-2)


def test_maddpg_learns_to_remember_a_cue():
    team = SilentTeam(CUES.spec, TeamSettings(hidden=16))
    settings = MaddpgSettings(envs=32, length=8, discount=0.5, learning_rate=3e-3, critic_hidden=32)
    Trainer(CUES, seed=0).train(Maddpg(team, CUES.spec, settings, CPU), team, None, 20_000, (0, 1))
    tallies = episodes(CUES).play(team)
    assert torch.equal(tallies["return"], 1 + 3 * tallies["won"])
